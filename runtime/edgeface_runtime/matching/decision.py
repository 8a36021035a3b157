"""The result of a verification."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

from edgeface_runtime.vision.outline import Box, Landmarks, Outline
from edgeface_runtime.vision.quality import Fault

ACCEPTED, REJECTED, NO_USABLE_FACE, LOCKED_OUT = 0, 1, 3, 4


class Reason(NamedTuple):
    exit_code: int
    message: str


REASONS = {
    "match": Reason(ACCEPTED, "the face matches"),
    "mismatch": Reason(REJECTED, "the face does not match"),
    "no_head_turn": Reason(REJECTED, "no head turn by the same person was seen"),
    "challenge_failed": Reason(
        REJECTED, "the head did not follow the cues: a turn was early, late or to the wrong side"
    ),
    "face_changed": Reason(REJECTED, "another face came in front before the decision"),
    "not_calibrated": Reason(
        REJECTED,
        "the model has no threshold for this camera, so it accepts nobody; run `edgeface calibrate`, "
        "or name a calibrated camera with --camera-name",
    ),
    **{fault.value: Reason(NO_USABLE_FACE, fault.message) for fault in Fault},
    "locked_out": Reason(LOCKED_OUT, "locked out after repeated failures"),
}


@dataclass(frozen=True)
class Decision:
    accepted: bool
    #: The claimed name; for `identify`, the accepted person or None.
    name: str | None
    #: Those of the stage that decided. None if no face was judged.
    score: float | None
    threshold: float | None
    reason: str
    #: "passed", "failed", "off" (by request), or "not_checked" (a still, or the attempt ended first).
    liveness: str = "not_checked"
    experts: tuple[str, ...] = ()
    #: For "locked_out", the seconds until the next attempt.
    retry_after: float | None = None
    #: Where the face is in the picture, if there was one.
    box: Box | None = None
    landmarks: Landmarks | None = None

    def __bool__(self) -> bool:
        return self.accepted

    @classmethod
    def unusable(cls, name: str | None, fault: Fault) -> Decision:
        return cls(False, name, None, None, fault.value)

    @classmethod
    def locked_out(cls, name: str | None, seconds: float) -> Decision:
        return cls(False, name, None, None, "locked_out", retry_after=seconds)

    def at(self, place: Outline) -> Decision:
        return replace(self, box=place.box, landmarks=place.landmarks)

    @property
    def counts_as_failure(self) -> bool:
        """Towards a lockout: a face was judged, and it is not the door's fault that it failed."""
        return not self.accepted and self.score is not None and self.reason != "not_calibrated"

    @property
    def exit_code(self) -> int:
        return ACCEPTED if self.accepted else REASONS[self.reason].exit_code or REJECTED

    @property
    def message(self) -> str:
        return REASONS[self.reason].message

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"message": self.message}
