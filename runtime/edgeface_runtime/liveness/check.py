"""What an attempt asks of a liveness check."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from edgeface_runtime.liveness.prompts import LOOK_AT_CAMERA
from edgeface_runtime.vision.face import Face


class LivenessCheck(ABC):
    """One is made when a face has matched. Only frames of that same person can bring it forward."""

    #: The decision's `liveness` if the person is accepted, if the check fails, and if the attempt never gets that far.
    when_passed: ClassVar[str] = "passed"
    when_failed: ClassVar[str] = "failed"
    when_unchecked: ClassVar[str] = "not_checked"
    #: The decision's `reason` if the face matched, and the check then failed or ran out of time or frames.
    failure_reason: ClassVar[str]
    #: Whether what the person did just before the match counts.
    looks_back: ClassVar[bool] = False
    #: What the check adds to the attempt's time-out, since it keeps the person waiting.
    extra_seconds: ClassVar[float] = 0.0
    #: Once this is true, the attempt ends at once.
    failed = False

    def __init__(self, matched: Sequence[Face], mirrored: bool) -> None:  # noqa: B027
        """`matched` are the frames that were recognised. `mirrored` says that the camera swaps left and right."""

    @property
    @abstractmethod
    def passed(self) -> bool: ...

    @property
    @abstractmethod
    def prompt(self) -> str:
        """What the person should do, until the check has passed."""

    def watch(self, face: Face | None, time: float) -> None:  # noqa: B027
        """Called first, for every frame, whoever is in it."""

    def lose_track(self) -> None:  # noqa: B027
        """The face was out of sight, so the next one may be another picture of that person."""

    @abstractmethod
    def needs(self, face: Face) -> bool:
        """Whether this frame would bring the check forward, and so is worth a costlier expert's time."""

    @abstractmethod
    def observe(self, face: Face, time: float) -> None:
        """Called for the frames that show the recognised person."""


class NoCheck(LivenessCheck):
    """For `liveness = false`. A photo passes."""

    when_passed = when_failed = when_unchecked = "off"
    failure_reason = "face_changed"
    passed = True
    prompt = LOOK_AT_CAMERA

    def needs(self, face: Face) -> bool:
        return False

    def observe(self, face: Face, time: float) -> None:
        pass
