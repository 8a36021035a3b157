"""The result of a verification."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

from edgeface_runtime.vision.outline import Box, Landmarks, Outline
from edgeface_runtime.vision.quality import Fault

ACCEPTED, REJECTED, NO_USABLE_FACE, LOCKED_OUT = 0, 1, 3, 4


class Reason(NamedTuple):
    exit_code: int
    message: str


REASONS = {
    "match": Reason(ACCEPTED, "the face matches"),
    "badge": Reason(ACCEPTED, "the badge alone opens for this person"),
    "not_allowed": Reason(REJECTED, "not allowed"),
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
#: The causes of "not_allowed".
RULES = {
    "suspended": "this person is suspended",
    "not_yet_valid": "this person's first day has not come",
    "expired": "this person's last day has passed",
    "outside_hours": "it is outside this person's hours",
    "clock_not_set": "this person has dates or hours, and neither the network nor a hardware clock has set the time",
    "badge_only": "only their badge opens for this person",
    "not_enrolled": "this person's face has not been enrolled yet",
    "badge_withdrawn": "the badge is no longer this person's",
    "roster_too_old": "this door has not heard from the roster's source within max_age_hours",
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
    #: For "not_allowed", which of RULES.
    rule: str | None = None
    #: The commonest fault of the frames that had one.
    quality: str | None = None
    #: Whom a rejected face matched. It is for the audit trail alone, so that nothing takes it for an acceptance.
    matched: str | None = field(default=None, repr=False, compare=False)

    def __bool__(self) -> bool:
        return self.accepted

    @classmethod
    def unusable(cls, name: str | None, fault: Fault) -> Decision:
        return cls(False, name, None, None, fault.value, quality=fault.value)

    @classmethod
    def locked_out(cls, name: str | None, seconds: float) -> Decision:
        return cls(False, name, None, None, "locked_out", retry_after=seconds)

    @classmethod
    def not_allowed(cls, name: str | None, rule: str) -> Decision:
        return cls(False, name, None, None, "not_allowed", rule=rule)

    def at(self, place: Outline) -> Decision:
        return replace(self, box=place.box, landmarks=place.landmarks)

    @property
    def counts_as_failure(self) -> bool:
        """Towards a lockout: a face was judged, and neither the door nor a rule is why it failed."""
        return not self.accepted and self.score is not None and self.reason not in ("not_calibrated", "not_allowed")

    @property
    def exit_code(self) -> int:
        return ACCEPTED if self.accepted else REASONS[self.reason].exit_code or REJECTED

    @property
    def message(self) -> str:
        message = REASONS[self.reason].message
        return f"{message}: {RULES[self.rule]}" if self.rule else message

    def to_json(self) -> dict[str, Any]:
        shown = {key: value for key, value in asdict(self).items() if key != "matched"}
        return shown | {"message": self.message}
