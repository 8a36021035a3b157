"""The choices that the papers leave open, as `--settings` reads them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from edgeface_runtime.geometry import CROP_HEIGHT, CROP_WIDTH
from edgeface_runtime.metadata import NEURAL
from edgeface_runtime.schema import require

#: Top, left, height and width, in pixels of the 150 x 130 crop.
Box = tuple[int, int, int, int]
WHOLE_FACE: Box = (0, 0, CROP_HEIGHT, CROP_WIDTH)
#: "Left" is the picture's left.
REGIONS: dict[str, Box] = {"forehead": (20, 27, 28, 76), "nose": (58, 43, 44, 44), "left_eye": (38, 14, 34, 46)}
EYES: Box = (36, 12, 40, 106)
NOSE: Box = (62, 39, 44, 52)


def _check_box(box: Box, key: str) -> None:
    top, left, height, width = box
    inside = 0 <= top < top + height <= CROP_HEIGHT and 0 <= left < left + width <= CROP_WIDTH
    require(inside, key, f"must be [top, left, height, width] inside the {CROP_HEIGHT} x {CROP_WIDTH} crop")


@dataclass(frozen=True)
class RegionSettings:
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
            require(name not in ("cfifc", "texture", "fused", NEURAL), f"boxes.{name}", "is another expert's name")
            _check_box(box, f"boxes.{name}")
            require(box[2] * box[3] >= self.components + self.dropped, f"boxes.{name}", "has too few pixels")


@dataclass(frozen=True)
class CfifcSettings:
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


@dataclass(frozen=True)
class TextureSettings:
    components: int = 256
    shrinkage: float = 0.2
    cohort: int = 512

    def __post_init__(self) -> None:
        require(2 <= self.components <= 1024, "components", "must be from 2 to 1024")
        require(self.shrinkage >= 0.001, "shrinkage", "must be at least 0.001")
        require(self.cohort >= 32, "cohort", "must be at least 32")


@dataclass(frozen=True)
class Settings:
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
