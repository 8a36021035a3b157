"""The door's main loop. One thread owns the model, the store and every decision."""

from __future__ import annotations

import logging
import queue
import signal
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from itertools import chain
from pathlib import Path
from typing import Any

from edgeface_runtime.door.config import DoorConfig
from edgeface_runtime.door.events import Event, event
from edgeface_runtime.door.outputs import Mailbox, open_outputs
from edgeface_runtime.door.sockets import Claim, Listener, Loan, Request, refusal
from edgeface_runtime.door.systemd import Notifier
from edgeface_runtime.door.watch import Watch
from edgeface_runtime.errors import CameraError, EdgefaceError, UnknownPersonError
from edgeface_runtime.live.session import Sighting, sightings
from edgeface_runtime.redaction import redact
from edgeface_runtime.sources import Frame, Source, is_still, open_source
from edgeface_runtime.sources.borrowed import lend, socket_beside
from edgeface_runtime.store import audit, people
from edgeface_runtime.verifier import Verifier

log = logging.getLogger("edgeface")
#: A claim that had to wait longer is refused: whoever made it may have left.
_STALE_SECONDS = 3.0
_LONGEST_LOAN, _LOAN_SILENCE, _IDLE_SECONDS = 620.0, 15.0, 0.25


class _Stop(BaseException):
    """Unwinds whatever the door is doing."""


class Door:
    def __init__(self, config: DoorConfig, verifier: Verifier, camera: Source, outputs: list[Mailbox]) -> None:
        self._config, self._verifier, self._camera, self._outputs = config, verifier, camera, outputs
        self.inbox: queue.Queue[Request] = queue.Queue(8)
        self._notifier = Notifier()
        self._tracker = verifier.tracker()
        self._watch = Watch(self._prompt)
        self._stream: Iterator[Frame] | None = None
        self._camera_lost = self._stopping = False

    def stop(self) -> None:
        self._stopping = True

    def run(self) -> None:
        self._notifier.send("READY=1")
        self._emit("ready", mode=self._config.mode)
        try:
            with suppress(_Stop):
                while True:
                    self._step()
        finally:
            self._secure()
            self._notifier.send("STOPPING=1")
            self._emit("stopped")

    def _step(self) -> None:
        self._pulse()
        try:
            request = self.inbox.get_nowait()
        except queue.Empty:
            if self._idle():
                return
            try:
                request = self.inbox.get(timeout=_IDLE_SECONDS)
            except queue.Empty:
                return
        with request.connection:
            if isinstance(request.body, Loan):
                self._lend(request, request.body)
            elif time.monotonic() - request.received > _STALE_SECONDS:
                request.answer(refusal("busy", "the door was busy; claim again"))
            else:
                request.answer(self._claim(request.body))
        self._watch.spend()

    def _idle(self) -> bool:
        """Take one frame, which also notices a lost camera. False if the door should now wait for a request."""
        try:
            self._stream = self._stream or self._alive(self._camera.frames())
            frame = next(self._stream, None)
            if frame is None or self._config.mode == "claims":
                return False
            if start := self._watch.see(next(sightings(self._tracker, [frame]))):
                self._attempt(None, chain(start, sightings(self._tracker, self._stream)))
                self._watch.spend()
        except Exception as error:
            self._stream = None
            self._fail(error)
            return False
        return True

    def _claim(self, claim: Claim) -> Event:
        try:
            name = claim.name if claim.badge is None else people.badge_holder(self._verifier.database, claim.badge)
        except Exception as error:
            return self._fail(error)
        self._tracker = self._verifier.tracker()
        return self._attempt(name, sightings(self._tracker, self._alive(self._camera.frames())))

    def _attempt(self, name: str | None, seen: Iterable[Sighting]) -> Event:
        config = self._config
        try:
            decision = self._verifier.attempt_on(
                name,
                self._tracker,
                seen,
                liveness=config.liveness,
                timeout=config.timeout,
                on_prompt=self._prompt,
                door=config.id,
            )
        except Exception as error:  # Whatever it is, it rejects, and the door keeps running.
            self._stream = None if isinstance(error, CameraError) else self._stream
            return self._fail(error)
        self._pulse()
        return self._emit("accepted" if decision.accepted else "rejected", **decision.to_json())

    def _fail(self, error: Exception) -> Event:
        message = redact(str(error) if isinstance(error, EdgefaceError) else f"{type(error).__name__}: {error}")
        if isinstance(error, UnknownPersonError):
            with suppress(EdgefaceError):
                audit.record(self._verifier.database, "rejected", reason="unknown_person", door=self._config.id)
            return self._emit(
                "rejected", **refusal("unknown_person", "nobody is enrolled under that name or badge"), name=None
            )
        self._secure()
        if not isinstance(error, CameraError):
            return self._emit("error", **refusal("error", message))
        if not self._camera_lost:
            self._camera_lost = True
            self._emit("camera_lost", error=message)
        return event(self._config.id, "error", **refusal("camera_fault", message))

    def _lend(self, request: Request, loan: Loan) -> None:
        """While the camera is lent the door decides nothing, so a borrower cannot open it."""
        if loan.source not in (None, self._config.camera):
            request.answer({"lent": False})
            return
        end = time.monotonic() + _LONGEST_LOAN
        request.connection.settimeout(_LOAN_SILENCE)
        with suppress(OSError):
            for _ in lend(request.connection, self._camera):
                self._pulse()
                with suppress(queue.Empty):
                    self.inbox.get_nowait().answer(refusal("busy", "the door's camera is lent out"))
                if time.monotonic() > end:
                    break

    def _alive(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        for frame in frames:
            self._pulse()
            if self._camera_lost:
                self._camera_lost = False
                self._emit("camera_back")
            yield frame

    def _pulse(self) -> None:
        if self._stopping:
            raise _Stop
        self._notifier.feed_watchdog()

    def _secure(self) -> None:
        for mailbox in self._outputs:
            mailbox.output.secure()

    def _prompt(self, prompt: str) -> None:
        self._emit("prompt", prompt=prompt)

    def _emit(self, kind: str, **details: Any) -> Event:
        happened = event(self._config.id, kind, **details)
        for mailbox in self._outputs:
            mailbox.post(happened)
        return happened


def serve(config: DoorConfig) -> None:
    """Run until a signal asks to stop."""
    with ExitStack() as cleanup:
        outputs = open_outputs(config, cleanup)
        verifier = cleanup.enter_context(Verifier(config.model, config.store, config.threads, config.provider))
        with verifier.database.writing():  # A door that cannot write cannot count mismatches, so it must not start.
            verifier.gallery.refresh()
        verifier.gallery.warn_of_stale()
        if is_still(config.camera):
            raise CameraError(f"camera names a still picture: {config.camera}")
        door = Door(config, verifier, cleanup.enter_context(closing(open_source(config.camera))), outputs)
        assert config.socket.path
        cleanup.enter_context(closing(Listener(socket_beside(config.store), 0o600, None, Loan, door.inbox)))
        cleanup.enter_context(
            closing(Listener(Path(config.socket.path), 0o660, config.socket.group, Claim, door.inbox))
        )
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2):
            signal.signal(number, lambda *_: door.stop())
        door.run()
