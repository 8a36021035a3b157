"""Frames that a program hands in."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Iterator
from numbers import Real

import cv2

from edgeface_runtime.common.errors import EdgefaceError
from edgeface_runtime.media.frames import Frame
from edgeface_runtime.media.images import ImageLike, as_scaled, check_size

#: Their source, in the audit trail.
ORIGIN = "frames"
#: Each is an image, or an image and its time in seconds.
OwnFrames = Iterable[ImageLike | tuple[ImageLike, float]]


class Intake:
    """Checks each frame, and the order of their times."""

    def __init__(self) -> None:
        self._last_time = -math.inf

    def frame(self, image: ImageLike, seconds: float | None = None) -> Frame:
        """The pixels are copied, since camera libraries fill the same array again."""
        seconds = time.monotonic() if seconds is None else seconds
        if not isinstance(seconds, Real) or not math.isfinite(seconds):
            raise EdgefaceError(f"a frame's time is a number of seconds, not {seconds!r}")
        if seconds < self._last_time:
            raise EdgefaceError(f"a frame's time must not go back, as from {self._last_time} to {seconds}")
        pixels, scale = as_scaled(image)  # A large file is read at reduced size, but boxes are in its own pixels.
        check_size(scale * pixels.shape[1], scale * pixels.shape[0], "a frame")
        frame = Frame(cv2.resize(pixels, None, fx=scale, fy=scale), float(seconds))
        self._last_time = frame.time
        return frame

    def frames(self, given: OwnFrames) -> Iterator[Frame]:
        return (self.frame(*one) if isinstance(one, tuple) and len(one) == 2 else self.frame(one) for one in given)
