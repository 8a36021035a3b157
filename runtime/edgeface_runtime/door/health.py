"""Whether a door could decide on the next person, and saying so when that changes."""

from __future__ import annotations

import logging
import math
import time
from typing import Any

from edgeface_runtime.common.errors import StaleTemplateError, StoreError, UnknownPersonError, describe
from edgeface_runtime.door.events import CameraBack, CameraLost, NotReady, Ready
from edgeface_runtime.door.journal import Journal
from edgeface_runtime.door.outputs.mailbox import Outputs
from edgeface_runtime.door.systemd import Notifier
from edgeface_runtime.matching.decision import REASONS, RULES
from edgeface_runtime.verifier import Verifier

log = logging.getLogger("edgeface")
#: How often the journal is written and the store is looked at.
_UPKEEP_SECONDS = 1.0
#: Neither a silent camera nor a busy store holds the door's loop up for this long.
_HUNG_SECONDS = 20


class Health:
    def __init__(
        self, mode: str, verifier: Verifier, camera: str | None, journal: Journal, outputs: Outputs, notifier: Notifier
    ) -> None:
        self._mode, self._verifier, self._camera = mode, verifier, camera
        self._journal, self._outputs, self._notifier = journal, outputs, notifier
        self._camera_seen = False
        self._camera_fault: str | None = None
        self._announced: Ready | NotReady | None = None
        self._next_upkeep = -math.inf
        self._last_beat = time.monotonic()

    def beat(self) -> None:
        """The door's loop is alive."""
        self._last_beat = time.monotonic()

    @property
    def is_camera_lost(self) -> bool:
        return self._camera_fault is not None

    def status(self) -> dict[str, Any]:
        """Any thread may call it."""
        announced, problem = self._announced, None
        if time.monotonic() - self._last_beat > _HUNG_SECONDS:
            problem = "the door's loop has hung"
        elif not isinstance(announced, Ready):
            problem = announced.error if announced else "the camera has given no frame yet"
        camera = {"name": self._camera, "working": self._camera_seen and not self.is_camera_lost}
        return {"can_decide": problem is None, "problem": problem, "mode": self._mode, "camera": camera}

    def frame_came(self) -> None:
        was_lost = self._camera_fault is not None
        if was_lost:
            self._journal.happened(CameraBack.kind, "camera_fault")
            self._outputs.publish(CameraBack())
        if was_lost or not self._camera_seen:
            self._camera_fault, self._camera_seen = None, True
            self._look()

    def camera_failed(self, cause: str) -> None:
        if self._camera_fault is None:
            self._camera_fault = cause
            self._journal.happened(CameraLost.kind, "camera_fault", cause)
            self._outputs.publish(CameraLost(cause))
            self._look()

    def upkeep(self) -> None:
        """Call it often. It acts once a second."""
        if time.monotonic() >= self._next_upkeep:
            self._look()

    def _look(self) -> None:
        self._next_upkeep = time.monotonic() + _UPKEEP_SECONDS
        try:
            self._journal.write(self._verifier.store)
            self._journal.expire(self._verifier.store)
            problem = self._store_problem()
        except Exception as error:  # Whatever it is, the door cannot decide, and keeps running.
            problem = NotReady("store_fault", describe(error))
        if self._camera_fault is not None:
            problem = NotReady("camera_fault", self._camera_fault)
        if problem:
            self._announce_problem(problem)
        elif self._camera_seen and not isinstance(self._announced, Ready):
            self._announce_ready()

    def _store_problem(self) -> NotReady | None:
        store, matcher = self._verifier.store, self._verifier.matcher
        store.require_file()
        try:
            matcher.claim(None)
        except StaleTemplateError:  # Its own message has names, and the broker retains this one.
            is_follower = store.roster.role() == "follower"
            remedy = "copy the source's model here" if is_follower else StaleTemplateError.REMEDY
            return NotReady("stale_templates", f"everyone is enrolled with another model; {remedy}")
        except UnknownPersonError:  # A door at which nobody is enrolled yet is in order.
            pass
        if not store.is_writable():
            raise StoreError(f"{store.path}: the store is read-only, so no acceptance can be put on record")
        if not matcher.thresholds().exist_at(self._camera):
            return NotReady("not_calibrated", REASONS["not_calibrated"].message)
        if (roster := store.roster.state()) and roster.is_too_old:
            return NotReady("roster_too_old", RULES["roster_too_old"])
        return None

    def _announce_problem(self, problem: NotReady) -> None:
        if isinstance(self._announced, NotReady) and self._announced.reason == problem.reason:
            return
        self._announced = problem
        log.warning("the door cannot decide: %s", problem.error)
        self._notifier.send(f"STATUS=cannot decide: {' '.join(problem.error.split())}")
        self._journal.happened(problem.kind, problem.reason, problem.error)
        self._outputs.publish(problem)

    def _announce_ready(self) -> None:
        if self._announced:
            self._notifier.send("STATUS=")
        self._announced = Ready(self._mode)
        self._outputs.publish(self._announced)
