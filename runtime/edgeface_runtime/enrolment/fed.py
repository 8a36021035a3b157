"""A guided enrolment that a program feeds with its own frames."""

from __future__ import annotations

from dataclasses import dataclass

from edgeface_runtime.common import names
from edgeface_runtime.common.errors import EnrolmentError
from edgeface_runtime.enrolment.enroller import Enroller, Enrolment, EnrolmentOptions
from edgeface_runtime.media.images import ImageLike
from edgeface_runtime.media.own_frames import Intake
from edgeface_runtime.vision.outline import Box, Landmarks, outline


@dataclass(frozen=True)
class EnrolmentProgress:
    """What to show after a frame."""

    prompt: str | None
    box: Box | None
    landmarks: Landmarks | None
    #: The enrolment, once there were enough frames or the time was up.
    decision: Enrolment | None


class FedEnrolment:
    """Leaving it early enrols nobody."""

    def __init__(self, enroller: Enroller, name: str, options: EnrolmentOptions) -> None:
        self._enroller, self._name, self._options = enroller, names.tidy(name), options
        enroller.require_enrollable(self._name, options)
        self._capture, self._intake = enroller.guide(options), Intake()
        self._enrolment: Enrolment | None = None
        self._is_left = False

    def __enter__(self) -> FedEnrolment:
        return self

    def __exit__(self, *exception: object) -> None:
        self._is_left = True

    def feed(self, frame: ImageLike, time: float | None = None) -> EnrolmentProgress:
        """`time` is when the frame was taken, in seconds, by default now. The last frame can raise as `finish` does."""
        capture = self._capture
        if self._enrolment is None:
            capture.feed(self._intake.frame(frame, time))
        if self._enrolment or capture.is_done:
            return EnrolmentProgress(None, *outline(capture.face), self.finish())
        return EnrolmentProgress(capture.prompt, *outline(capture.face), None)

    def finish(self) -> Enrolment:
        """Enrol from the frames so far. Raises if none would do, or if the face is refused."""
        if self._is_left and not self._enrolment:
            raise EnrolmentError("this enrolment was left unfinished; call `finish` inside its `with` block")
        self._enrolment = self._enrolment or self._enroller.enrol_captured(self._name, self._capture, self._options)
        return self._enrolment
