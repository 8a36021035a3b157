"""The thresholds that a model carries for one of its stages."""

from __future__ import annotations

import math
from itertools import pairwise

from edgeface_runtime.common.validation import Checked, Finite, require

DEFAULT_FAR = 0.001
LOWEST_FAR, HIGHEST_FAR = 1e-6, 1e-2
#: The false-accept rates at which a curve holds a threshold.
DECADES = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7)
#: No score reaches this threshold.
UNREACHABLE = 2.0
#: Checks of whether two faces are one person's open no door by themselves, so they keep this rate whatever the model's.
_SAME_PERSON_FAR = 0.001


def check_far(far: float) -> None:
    require(LOWEST_FAR <= far <= HIGHEST_FAR, "far", f"is a share from {LOWEST_FAR:f} to {HIGHEST_FAR}, not {far}")


class Curve(Checked, frozen=True):
    """The threshold for each false-accept rate in DECADES."""

    by_decade: tuple[Finite, ...]

    def __post_init__(self) -> None:
        rising = all(low <= high for low, high in pairwise(self.by_decade))
        require(len(self.by_decade) > 1 and rising, "by_decade", "must hold two or more rising thresholds")

    def at(self, far: float) -> float:
        """Linear in log FAR between the decades, and beyond the last."""
        place = max(0.0, math.log10(HIGHEST_FAR / far))
        below = min(int(place), len(self.by_decade) - 2)
        low, high = self.by_decade[below : below + 2]
        return low + (high - low) * (place - below)


class Thresholds(Checked, frozen=True):
    default: Curve
    #: Calibration never goes below this, and may have to stay above it: see `lowest`.
    floor: Curve
    #: A picture that scores less against a person's other pictures is somebody else.
    agree: Finite
    #: Two templates that score more are one person.
    duplicate: Finite
    #: The deviation of impostor scores at one camera. Margins are multiples of it.
    spread: Finite
    #: Where the numbers come from, in words.
    evidence: str
    #: False where a lower threshold would let in look-alikes and gain no owners. Calibration then only raises it.
    lowerable: bool = True
    #: Otherwise, the share of the way from the default to the floor that calibration may go.
    leeway: float = 1.0

    def __post_init__(self) -> None:
        require(self.spread > 0, "spread", "must be positive")
        require(0 <= self.leeway <= 1, "leeway", "must be from 0 to 1")

    @property
    def lowest(self) -> Curve:
        share = self.leeway if self.lowerable else 0
        pairs = zip(self.default.by_decade, self.floor.by_decade, strict=True)
        return Curve(tuple(share * floor + (1 - share) * default for default, floor in pairs))

    @property
    def same_person(self) -> float:
        """The score from which two faces at one camera count as one person's, within an attempt or an enrolment."""
        return self.floor.at(_SAME_PERSON_FAR)

    @property
    def measured(self) -> bool:
        """False for an embedder that has been tried on no faces. It accepts nobody until it is calibrated."""
        return self.default.by_decade[0] < UNREACHABLE
