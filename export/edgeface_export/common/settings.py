"""The choices that the papers leave open, as `--settings` reads them."""

from __future__ import annotations

from typing import Literal

from msgspec import field

from edgeface_runtime.common.validation import Checked, Finite, require
from edgeface_runtime.model.metadata import Box
from edgeface_runtime.vision.alignment import PAPERS

WHOLE_FACE: Box = (0, 0, PAPERS.height, PAPERS.width)
#: "Left" is the picture's left.
REGIONS: dict[str, Box] = {"forehead": (20, 27, 28, 76), "nose": (58, 43, 44, 44), "left_eye": (38, 14, 34, 46)}
EYES: Box = (36, 12, 40, 106)
NOSE: Box = (62, 39, 44, 52)
_TAKEN_NAMES = ("cfifc", "texture", "network", "fused", "neural")


def _check_box(box: Box, key: str) -> None:
    top, left, height, width = box
    inside = 0 <= top < top + height <= PAPERS.height and 0 <= left < left + width <= PAPERS.width
    require(inside, key, f"must be [top, left, height, width] inside the {PAPERS.height} x {PAPERS.width} crop")


class RegionSettings(Checked, frozen=True):
    boxes: dict[str, Box] = field(default_factory=lambda: dict(REGIONS))
    components: int = 100
    dropped: int = 10
    exponent: float = 0.5

    def __post_init__(self) -> None:
        require(self.components > 1, "components", "must be at least 2")
        require(self.dropped >= 0, "dropped", "must not be negative")
        require(0 <= self.exponent <= 2, "exponent", "must be from 0 to 2")
        require(self.boxes, "boxes", "must name at least one region")
        for name, box in self.boxes.items():
            require(
                name not in _TAKEN_NAMES,
                f"boxes.{name}",
                "is another expert's name",
            )
            _check_box(box, f"boxes.{name}")
            require(box[2] * box[3] >= self.components + self.dropped, f"boxes.{name}", "has too few pixels")


class CfifcSettings(Checked, frozen=True):
    eyes: Box = EYES
    nose: Box = NOSE
    sizes: tuple[int, int, int] = (7, 4, 4)
    components: int = 50
    alpha: float = 0.999
    epsilon: float = 1e-6

    def __post_init__(self) -> None:
        _check_box(self.eyes, "eyes")
        _check_box(self.nose, "nose")
        fits = all(1 <= size <= min(32, *box[2:]) for size, box in zip(self.sizes, self.boxes, strict=True))
        require(fits, "sizes", "must each be from 1 to 32, and no larger than their box")
        require(self.components > 1, "components", "must be at least 2")
        require(0 < self.alpha <= 1, "alpha", "must be above 0 and at most 1")
        require(0 <= self.epsilon < 1, "epsilon", "must be at least 0 and below 1")

    @property
    def boxes(self) -> tuple[Box, Box, Box]:
        return WHOLE_FACE, self.eyes, self.nose


class TextureSettings(Checked, frozen=True):
    components: int = 256
    shrinkage: Finite = 0.2
    cohort: int = 512

    def __post_init__(self) -> None:
        require(2 <= self.components <= 1024, "components", "must be from 2 to 1024")
        require(self.shrinkage >= 0.001, "shrinkage", "must be at least 0.001")
        require(self.cohort >= 32, "cohort", "must be at least 32")


class Settings(Checked, frozen=True):
    seed: int = 0
    fusion: Literal["lda", "sum"] = "lda"
    regions: RegionSettings = field(default_factory=RegionSettings)
    cfifc: CfifcSettings = field(default_factory=CfifcSettings)
    texture: TextureSettings = field(default_factory=TextureSettings)

    def __post_init__(self) -> None:
        require(0 <= self.seed < 2**32, "seed", "must be from 0 to 4294967295")


def thinned(box: Box, step: int) -> Box:
    """The box in a crop that keeps every `step`th row and column."""
    top, left, height, width = box
    return top // step, left // step, height // step, width // step
