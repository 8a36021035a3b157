"""What the user says of a camera: how to trust it, and how to put its picture right."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import cv2

from edgeface_runtime.common.arrays import Image
from edgeface_runtime.common.errors import CameraError, EdgefaceError
from edgeface_runtime.common.files import PathLike
from edgeface_runtime.common.validation import Checked, require
from edgeface_runtime.media.frames import Frame, Source

#: "X,Y,WIDTH,HEIGHT", or those four numbers.
Crop = str | tuple[int, ...]
#: Clockwise.
ROTATIONS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}
_NUMBER = r"\s*([0-9]{1,5}(?:\.[0-9]+)?)\s*"
#: No picture is more than this many times as wide as high, or the reverse.
_WIDEST = 4


def _ratio(aspect: Any) -> float:
    sides = re.fullmatch(f"{_NUMBER}:{_NUMBER}", aspect) if isinstance(aspect, str) else None
    ratio = float(sides[1]) / float(sides[2]) if sides and float(sides[2]) else 0
    require(1 / _WIDEST <= ratio <= _WIDEST, "aspect", f"must be a shape from 1:4 to 4:1, such as 16:9, not {aspect!r}")
    return ratio


def _box(crop: Any) -> list[int]:
    parts = crop.split(",") if isinstance(crop, str) else crop if isinstance(crop, Sequence) else ()
    numbers = [int(part) for part in parts if re.fullmatch(r"\s*[0-9]{1,5}\s*", str(part))]
    is_box = len(parts) == len(numbers) == 4 and min(numbers[2:]) > 0
    require(is_box, "crop", f"must be X,Y,WIDTH,HEIGHT in pixels, such as 320,0,640,720, not {crop!r}")
    return numbers


class Framing(Checked, frozen=True):
    """A picture is stretched to `aspect`, then rotated, and then cropped."""

    rotate: int = 0
    aspect: str | None = None
    crop: Crop | None = None

    def __post_init__(self) -> None:
        require(self.rotate in (0, *ROTATIONS), "rotate", f"must be 90, 180 or 270, not {self.rotate!r}")
        if self.aspect is not None:
            _ratio(self.aspect)
        if self.crop is not None:
            _box(self.crop)

    def __bool__(self) -> bool:
        return bool(self.rotate or self.aspect or self.crop)

    def apply(self, image: Image) -> Image:
        if self.aspect:
            height, width = image.shape[:2]
            ratio = _ratio(self.aspect)
            image = cv2.resize(image, (max(width, round(height * ratio)), max(height, round(width / ratio))))
        if self.rotate:
            image = cv2.rotate(image, ROTATIONS[self.rotate])
        if self.crop:
            left, top, width, height = _box(self.crop)
            if left + width > image.shape[1] or top + height > image.shape[0]:
                raise CameraError(f"the crop reaches beyond the picture, which is {image.shape[1]}x{image.shape[0]}")
            image = image[top : top + height, left : left + width].copy()
        return image

    def of_frames(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        return (Frame(self.apply(image), time) for image, time in frames)


class CameraSetup(Checked, frozen=True):
    framing: Framing = Framing()
    #: The certificates by which to trust a camera over TLS, in place of the system's.
    ca_file: str | None = None

    @classmethod
    def of(cls, rotate: int, aspect: str | None, crop: Crop | None, ca_file: PathLike | None) -> CameraSetup:
        return cls(Framing(rotate, aspect, crop), None if ca_file is None else os.fspath(ca_file))

    def refuse_still(self, source: PathLike) -> None:
        """Rather than pass over what the user asked for."""
        if self.framing:
            raise EdgefaceError(f"{source} is a still picture; rotate, aspect and crop are for a camera or a clip")


class Framed:
    """A source with its picture put right."""

    def __init__(self, source: Source, framing: Framing) -> None:
        self.source, self.framing, self.identity = source, framing, source.identity

    def frames(self) -> Iterator[Frame]:
        return self.framing.of_frames(self.source.frames())

    def close(self) -> None:
        self.source.close()
