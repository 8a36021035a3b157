"""The door's main loop. Its one thread makes every decision."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any

from edgeface_runtime.access.attempt import Attempt, AttemptOptions
from edgeface_runtime.access.hands_free import HandsFree
from edgeface_runtime.access.record import Occasion
from edgeface_runtime.common import clock, names
from edgeface_runtime.common.errors import (
    CameraError,
    CameraStartingError,
    EdgefaceError,
    StoreError,
    UnknownPersonError,
    describe,
)
from edgeface_runtime.door import events
from edgeface_runtime.door.config import DoorConfig
from edgeface_runtime.door.health import Health
from edgeface_runtime.door.inputs.brake import Brake
from edgeface_runtime.door.inputs.claims import STALE_SECONDS, Claim, Claims
from edgeface_runtime.door.inputs.listener import Request
from edgeface_runtime.door.inputs.viewers import Viewers
from edgeface_runtime.door.journal import Journal
from edgeface_runtime.door.outputs.mailbox import Outputs
from edgeface_runtime.door.systemd import Notifier
from edgeface_runtime.media.frames import Frame, Source
from edgeface_runtime.verifier import Verifier
from edgeface_runtime.vision.tracker import Sighting, Tracker

#: With no frame to look at, the door waits this long for a claim before it tries the camera again.
_IDLE_SECONDS = 0.25
#: What a stop needs beyond the outputs' own time.
_STOP_SECONDS = 20
#: A hands-free prompt stands this long. One of an attempt stands until the next, or until the decision.
_PROMPT_SECONDS = 4.0


class _Stop(BaseException):
    """Unwinds whatever the door is doing."""


class Door:
    def __init__(
        self,
        config: DoorConfig,
        verifier: Verifier,
        camera: Source,
        claims: Claims,
        viewers: Viewers,
        outputs: Outputs,
        journal: Journal,
    ) -> None:
        self._config, self._verifier, self._camera = config, verifier, camera
        self._claims, self._viewers, self._outputs, self._journal = claims, viewers, outputs, journal
        self._notifier, self._brake = Notifier(), Brake()
        self._health = Health(config.mode, verifier, camera.identity, journal, outputs, self._notifier)
        self._options = AttemptOptions(config.liveness, config.timeout, self._prompt, config.mirrored)
        self._hands_free = HandsFree(verifier.model, lambda prompt: self._prompt(prompt, _PROMPT_SECONDS))
        self._tracker = Tracker(verifier.detector)
        #: The frames that the door looks at between claims.
        self._idle_frames: Iterator[Frame] | None = None
        self._stopping = False
        #: What the person at the camera is asked to do, and until when.
        self._asked: tuple[str | None, float] = (None, math.inf)

    def stop(self) -> None:
        """Safe to call from a signal handler."""
        self._stopping = True

    def status(self) -> dict[str, Any]:
        """Any thread may call it."""
        prompt, until = self._asked
        own = {"door": self._config.id, "clock": clock.facts(), "prompt": prompt if time.monotonic() < until else None}
        return own | self._health.status() | self._outputs.status()

    def run(self) -> None:
        self._notifier.send("READY=1")  # For systemd this means started. A door with no camera must stay up too.
        try:
            with suppress(_Stop):
                while True:
                    self._step()
        finally:
            self._outputs.secure()
            self._notifier.send("STOPPING=1")
            self._notifier.send(f"EXTEND_TIMEOUT_USEC={(self._outputs.parting_seconds + _STOP_SECONDS) * 1e6:.0f}")
            self._outputs.publish(events.Stopped())

    def _step(self) -> None:
        self._heartbeat()
        self._health.upkeep()
        request = self._claims.next()
        if request is None and not self._watch():
            request = self._claims.next(wait=_IDLE_SECONDS)
        if request:
            self._answer(request)

    def _watch(self) -> bool:
        """Take one frame, which also notices a lost camera. False if the door should now wait for a claim."""
        try:
            self._idle_frames = self._idle_frames or self._frames()
            frame = next(self._idle_frames, None)
            if frame is None or self._config.mode == "claims":
                return False
            if self._viewers.guiding:  # That person's head turn is for the command, and must not open the door.
                self._hands_free.spend_visit()
            elif start := self._hands_free.observe(self._tracker.see(frame)):
                until_guided = takewhile(lambda _: not self._viewers.guiding, self._idle_frames)
                self._publish(self._attempt(None, self._occasion("hands-free"), until_guided, start))
        except CameraError as error:
            self._lose_camera(error)
            return False
        except Exception as error:  # Whatever it is, the door locks and keeps running.
            self._idle_frames = None
            self._publish(self._failure(None, self._occasion("hands-free"), error))
            return False
        return True

    def _answer(self, request: Request[Claim]) -> None:
        if time.monotonic() - request.received > STALE_SECONDS:
            self._journal.refused("busy")
            request.answer(events.refusal("busy", "the door was busy; claim again"))
            return
        outcome = self._claim(request.body)
        answer = outcome.to_json(self._config.id)
        if _is_instant(outcome) and self._brake.is_flood():  # The outputs hear nothing, and the journal waits.
            self._brake.answer_slowly(request, answer)
            return
        self._publish(outcome)
        with suppress(StoreError):  # The next upkeep says so.
            self._journal.write(self._verifier.store)
        request.answer(answer)

    def _may_be_a_guess(self, claim: Claim) -> bool:
        """While unknown badges flood in, no badge opens alone, or trying them all would find one that does."""
        if claim.badge is None or not self._brake.is_engaged:
            return False
        people = self._verifier.store.people
        with suppress(EdgefaceError):
            return people.is_faceless(people.badge_holder(claim.badge))
        return False

    def _claim(self, claim: Claim) -> events.Event:
        if self._may_be_a_guess(claim):  # It is answered as a wrong guess is, or the answer would give it away.
            self._journal.refused("busy")
            return events.UnknownPerson()
        store, name = self._verifier.store, claim.name
        occasion = self._occasion("claim", claim.badge and names.badge_id(claim.badge))
        try:
            store.require_file()
            if claim.badge is not None:
                name = store.people.badge_holder(claim.badge)
            name = self._verifier.matcher.claim(name)
        except Exception as error:
            return self._failure(name, occasion, error)
        self._tracker = Tracker(self._verifier.detector)  # Nothing from before the claim counts.
        return self._attempt(name, occasion, self._frames())

    def _attempt(
        self, name: str | None, occasion: Occasion, frames: Iterable[Frame], already_seen: Sequence[Sighting] = ()
    ) -> events.Event:
        matcher, store = self._verifier.matcher, self._verifier.store
        attempt = None
        try:
            with Attempt(matcher, store, self._tracker, name, occasion, self._options) as attempt:
                attempt.catch_up(already_seen)
                decision = attempt.run(frames)
        except _Stop:
            self._journal.note(occasion.fault(name, EdgefaceError("the door was stopped")))
            raise
        except Exception as error:  # Whatever it is, it rejects, and the door keeps running.
            return self._failure(name, occasion, error)
        finally:
            self._asked = (None, math.inf)
            self._hands_free.spend_visit(attempt.judged_face if attempt else None)
        self._heartbeat()
        return events.Accepted(decision) if decision.accepted else events.Rejected(decision)

    def _occasion(self, source: str, badge: str | None = None) -> Occasion:
        return Occasion(source, self._camera.identity, self._config.id, badge)

    def _failure(self, name: str | None, occasion: Occasion, error: Exception) -> events.Event:
        self._journal.note(occasion.fault(name, error))
        if isinstance(error, UnknownPersonError):
            return events.UnknownPerson()
        self._outputs.secure()
        if isinstance(error, CameraError):
            self._lose_camera(error)
            return events.CameraFailed(describe(error))
        return events.Failed(describe(error))

    def _lose_camera(self, error: CameraError) -> None:
        self._idle_frames = None
        # Only at the outage's start, since a badge alone still opens during it.
        if not (isinstance(error, CameraStartingError) or self._health.is_camera_lost):
            self._outputs.secure()
            self._health.camera_failed(str(error))

    def _frames(self) -> Iterator[Frame]:
        """The camera's frames from now on. Each one shows that the door and the camera are alive."""
        return map(self._note_frame, self._camera.frames())

    def _note_frame(self, frame: Frame) -> Frame:
        self._heartbeat()
        self._health.frame_came()
        return frame

    def _heartbeat(self) -> None:
        if self._stopping:
            raise _Stop
        self._health.beat()
        self._notifier.feed_watchdog()

    def _prompt(self, prompt: str, seconds: float = math.inf) -> None:
        self._asked = (prompt, time.monotonic() + seconds)
        self._outputs.publish(events.Prompt(prompt))

    def _publish(self, outcome: events.Event) -> None:
        if not isinstance(outcome, events.CameraFailed):
            self._outputs.publish(outcome)


def _is_instant(outcome: events.Event) -> bool:
    """A refusal that takes no time, so that a client could have thousands a second."""
    if not isinstance(outcome, events.Decided):
        return True
    return outcome.decision.reason in ("locked_out", "not_allowed") and outcome.decision.score is None
