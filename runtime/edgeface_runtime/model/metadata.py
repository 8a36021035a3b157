"""What a model says about itself: its experts, their thresholds, and how it was made."""

from __future__ import annotations

from itertools import accumulate, groupby, pairwise
from typing import Any

import msgspec

from edgeface_runtime.common.validation import Checked, Finite, require
from edgeface_runtime.model.thresholds import Thresholds, check_far

#: Part of every fingerprint. Raise it when a change to the detector or the alignment moves the crops.
ALIGNMENT_VERSION = 1
#: Top, left, height and width, in pixels of the papers' crop.
Box = tuple[int, int, int, int]


class ExpertInfo(Checked, frozen=True):
    name: str
    #: How many columns of a vector it fills.
    size: int
    #: Its weight in the fused score.
    weight: Finite
    #: Vectors compare only if they have the same one.
    fingerprint: str
    #: Experts of one stage run together, and share their thresholds.
    stage: str
    #: The graph's input that takes its pictures, and how those are aligned.
    input: str
    alignment: str
    #: Whether the vector's last entry is an offset, taken off the cosine of the rest.
    offset: bool = False
    #: A unit vector that all faces share in part. It is taken out of both vectors before their cosine.
    common: tuple[Finite, ...] = ()
    #: The parts of the face that it reads, for drawing.
    regions: dict[str, Box] = msgspec.field(default_factory=dict)

    def __post_init__(self) -> None:
        require(self.size > 0, "size", "must be positive")
        require(len(self.common) in (0, self.size - self.offset), "common", "must have the vector's size")


class Metadata(Checked, frozen=True):
    recipe: str
    far: float
    #: Whether the model takes pictures that are already cropped, and so has no detector.
    aligned: bool
    alignment_version: int
    #: The five landmarks' places in the crop, as x and y.
    reference_landmarks: tuple[tuple[Finite, Finite], ...] = msgspec.field(name="alignment_template")
    #: From the cheapest stage to the best.
    experts: tuple[ExpertInfo, ...]
    #: By stage.
    thresholds: dict[str, Thresholds] = msgspec.field(name="limits")
    settings: dict[str, Any]
    training: dict[str, Any]
    #: A face with a lower `confidence` is neither enrolled nor judged. At 0 the model gives no confidence.
    least_confidence: Finite = 0.0

    def __post_init__(self) -> None:
        check_far(self.far)
        require(0 <= self.least_confidence <= 1, "least_confidence", "must be from 0 to 1")
        require(self.alignment_version == ALIGNMENT_VERSION, "alignment_version", "is unknown; upgrade edgeface")
        stages = [(name, len(list(members))) for name, members in groupby(expert.stage for expert in self.experts)]
        require(stages, "experts", "must not be empty")
        require(all(count == 1 for _, count in stages[1:]), "experts", "may share only the first stage")
        require(sorted(self.thresholds) == sorted(name for name, _ in stages), "limits", "must match the experts")

    @property
    def columns(self) -> list[slice]:
        """Each expert's part of a vector."""
        ends = accumulate((expert.size for expert in self.experts), initial=0)
        return [slice(start, stop) for start, stop in pairwise(ends)]

    @property
    def weights(self) -> list[float]:
        return [expert.weight for expert in self.experts]

    @property
    def regions(self) -> dict[str, Box]:
        return {name: box for expert in self.experts for name, box in expert.regions.items()}
