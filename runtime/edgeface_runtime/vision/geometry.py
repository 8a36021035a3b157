"""Cutting patches out of a frame. A point is a complex number x + iy, so a similarity transform is z -> a z + b."""

from __future__ import annotations

import math
from typing import NamedTuple, TypeVar

import cv2
import numpy as np

from edgeface_runtime.common.arrays import Array, Image
from edgeface_runtime.media.images import to_grey

Points = TypeVar("Points", complex, Array)
#: Interpolation serves up to so many pixels for each of a patch's. Beyond that it would alias.
_COARSEST = 1.5


class Similarity(NamedTuple):
    """Maps the pixels of a patch to those of the frame."""

    a: complex
    b: complex

    def apply(self, points: Points) -> Points:
        moved: Points = self.a * points + self.b
        return moved

    @property
    def inverse(self) -> Similarity:
        return Similarity(1 / self.a, -self.b / self.a)

    def after(self, first: Similarity) -> Similarity:
        return Similarity(self.a * first.a, self.a * first.b + self.b)

    @classmethod
    def of_square(cls, centre: complex, side: complex, pixels: int) -> Similarity:
        """The transform of a square patch; the angle of `side` tilts it."""
        a = side / pixels
        return cls(a, centre - a * (pixels - 1) * (0.5 + 0.5j))


def halved(pixels: Image) -> Image:
    rows, columns = pixels.shape[0] // 2, pixels.shape[1] // 2
    return cv2.resize(pixels[: 2 * rows, : 2 * columns], (columns, rows), interpolation=cv2.INTER_AREA)


def _warped(pixels: Image, a: complex, b: complex, width: int, height: int, method: int = cv2.INTER_LINEAR) -> Image:
    """Beyond the edge, the edge repeats."""
    matrix = np.array(((a.real, -a.imag, b.real), (a.imag, a.real, b.imag)))
    flags = method | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(pixels, matrix, (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE)


def glimpse(frame: Image, pose: Similarity, side: int) -> Image:
    """A grey square from four samples of the frame for each of its pixels, so a large face costs no more."""
    a, b = pose
    if abs(a) < _COARSEST:
        return to_grey(_warped(frame, a, b, side, side))
    method = cv2.INTER_LINEAR if abs(a) < 2 * _COARSEST else cv2.INTER_NEAREST  # Half a pixel then matters little.
    return halved(to_grey(_warped(frame, a / 2, b - a * (0.25 + 0.25j), 2 * side, 2 * side, method)))


class Pyramid:
    """Part of a frame and its halvings, made on demand. Patches are cut from them without aliasing."""

    def __init__(self, pixels: Image, origin: complex = 0j, step: int = 1, grey: bool = False) -> None:
        self._levels = [pixels]
        self._grey = grey
        self._corner = origin - (0.5 + 0.5j)
        self._step = step

    @classmethod
    def whole(cls, frame: Image, step: int) -> Pyramid:
        """The frame in grey, from every `step`th pixel of it."""
        step = min(step, *frame.shape[:2])
        if step > 1:
            frame = cv2.resize(frame, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_NEAREST)
        return cls(to_grey(frame), (1 - step) * (0.5 + 0.5j), step)

    @classmethod
    def around(cls, frame: Image, centre: complex, radius: float, *, grey: bool = True) -> Pyramid:
        """A window of the frame. It starts on a multiple of 16, so its halvings do not shift with it."""
        height, width = frame.shape[:2]
        left = min(max(int(centre.real - radius), 0), width - 1) & ~15
        top = min(max(int(centre.imag - radius), 0), height - 1) & ~15
        right = max(int(centre.real + radius), left + 16)
        bottom = max(int(centre.imag + radius), top + 16)
        return cls(frame[top:bottom, left:right], complex(left, top), grey=grey)

    def cut(self, pose: Similarity, width: int, height: int) -> Image:
        """Resample a patch from the halving nearest to its scale."""
        depth = max(0, int(math.log2(abs(pose.a) / self._step / (_COARSEST / 2))))
        levels = self._levels
        while len(levels) <= depth and min(levels[-1].shape[:2]) > 1:
            levels.append(halved(levels[-1]))
        depth = min(depth, len(levels) - 1)
        shrink = self._step << depth
        a, b = pose.a / shrink, (pose.b - self._corner) / shrink - (0.5 + 0.5j)
        if self._grey:  # Only now, since halving costs less than this does.
            levels[depth] = to_grey(levels[depth])
        return _warped(levels[depth], a, b, width, height)
