"""An attempt that a program feeds with its own frames."""

from __future__ import annotations

import logging
import threading
import weakref
from dataclasses import dataclass

from edgeface_runtime.access.attempt import Attempt
from edgeface_runtime.common.errors import StoreError
from edgeface_runtime.matching.decision import Decision
from edgeface_runtime.media.images import ImageLike
from edgeface_runtime.media.own_frames import Intake
from edgeface_runtime.vision.outline import Box, Landmarks, outline

log = logging.getLogger("edgeface")


@dataclass(frozen=True)
class Progress:
    """What to show after a frame."""

    #: What the person should do now, if anything.
    prompt: str | None
    box: Box | None
    landmarks: Landmarks | None
    decision: Decision | None


def _end(attempt: Attempt, lock: threading.RLock) -> None:
    try:
        with lock:
            attempt.finish()
    except StoreError as error:
        log.warning("an attempt that was left early is not in the audit trail: %s", error)


class FedAttempt:
    """However it is left, it ends with a decision that counts towards the lockout and is in the audit trail."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt, self._intake, self._lock = attempt, Intake(), threading.RLock()
        #: Also runs when the program drops this object, or exits.
        self.leave = weakref.finalize(self, _end, attempt, self._lock)

    def __enter__(self) -> FedAttempt:
        return self

    def __exit__(self, *exception: object) -> None:
        self.leave()

    def feed(self, frame: ImageLike, time: float | None = None) -> Progress:
        """`time` is when the frame was taken, in seconds. By default it is now."""
        with self._lock:
            taken = self._intake.frame(frame, time)
            step = self._attempt.feed(taken)
        return Progress(step.prompt, *outline(step.face), step.decision)

    def finish(self) -> Decision:
        """The decision, or the rejection that a time-out would give."""
        with self._lock:
            return self._attempt.finish()
