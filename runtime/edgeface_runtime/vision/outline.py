"""Where a face is, in plain numbers for a display."""

from __future__ import annotations

from typing import NamedTuple

from edgeface_runtime.vision.face import CroppedFace, Face

#: x, y, width and height, from the brow to the chin and within the picture.
Box = tuple[int, int, int, int]
#: x and y of both eyes, the nose and both corners of the mouth. Of each pair, the one at the picture's left is first.
Landmarks = tuple[tuple[float, float], ...]


class Outline(NamedTuple):
    box: Box | None
    landmarks: Landmarks | None


def outline(face: Face | None, scale: float = 1) -> Outline:
    """`scale` is the size of the given picture over that of the face's frame."""
    if face is None or isinstance(face, CroppedFace):
        return Outline(None, None)
    rows, columns = face.frame.shape[:2]
    half = complex(face.width, face.size) / 2
    start, end = face.centre - half, face.centre + half
    left, top = int(scale * max(start.real, 0)), int(scale * max(start.imag, 0))
    right, bottom = int(scale * min(end.real, columns)), int(scale * min(end.imag, rows))
    tenths = [10 * scale * point for point in face.landmarks.tolist()]  # Rounding to a decimal place is far slower.
    points = tuple((round(point.real) / 10, round(point.imag) / 10) for point in tenths)
    return Outline((left, top, right - left, bottom - top), points)
