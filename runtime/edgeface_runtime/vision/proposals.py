"""Where faces may be. A frame is shrunk and halved, and the proposal network looks at each level."""

from __future__ import annotations

import cmath
import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2

from edgeface_runtime.common.arrays import Array, Image
from edgeface_runtime.media.images import to_grey
from edgeface_runtime.vision.detector import SAME_PLACE
from edgeface_runtime.vision.geometry import halved

#: The sizes of the faces that the network finds, in a level's pixels, and the one from which it counts.
SMALLEST, LARGEST, USUAL_SIZE = 11, 22, 16
#: It answers for square cells of so many pixels, of which the first has its centre here.
STRIDE, FIRST_CELL = 8, 0.5
#: A level's edge is repeated this far, for faces that touch it.
_MARGIN = 4
#: No level has more than one pixel in so many, each way. A smaller face could not be judged anyway.
_FINEST_STEP = 4
#: Proposals in one place are of one face if their sizes differ by less than this factor.
_SAME_SIZE = 1.5


class Proposal(NamedTuple):
    logit: float
    centre: complex
    #: Brow to chin. Its angle is the face's roll.
    size: complex

    def repeats(self, other: Proposal) -> bool:
        is_as_large = 1 / _SAME_SIZE < abs(self.size / other.size) < _SAME_SIZE
        return is_as_large and abs(self.centre - other.centre) < SAME_PLACE * abs(other.size)


class Level(NamedTuple):
    pixels: Image
    #: The frame's pixels for each of its own.
    step: float
    #: How many cells cover it and its margin.
    cell_rows: int
    cell_columns: int

    @classmethod
    def of(cls, pixels: Image, step: float) -> Level:
        rows, columns = pixels.shape
        return cls(pixels, step, math.ceil((rows + 2 * _MARGIN) / STRIDE), math.ceil((columns + 2 * _MARGIN) / STRIDE))

    def padded(self, rows: int) -> Image:
        """With its margin, to so many rows and to whole cells."""
        below, beside = rows - self.pixels.shape[0], STRIDE * self.cell_columns - self.pixels.shape[1]
        return cv2.copyMakeBorder(
            self.pixels, _MARGIN, below - _MARGIN, _MARGIN, beside - _MARGIN, cv2.BORDER_REPLICATE
        )

    def proposal(self, row: int, column: int, answer: list[float]) -> Proposal:
        """From the network's answer for one cell."""
        logit, across, down, log_size, roll = answer
        size = USUAL_SIZE * cmath.exp(complex(log_size, roll))
        centre = STRIDE * complex(column, row) + abs(size) * complex(across, down)
        from_corner = centre + (FIRST_CELL - _MARGIN + 0.5) * (1 + 1j)
        return Proposal(logit, self.step * from_corner - (0.5 + 0.5j), self.step * size)


class Band(NamedTuple):
    """Levels that lie side by side, so that the network sees them in one call. The smallest is first."""

    levels: list[Level]

    @property
    def smallest(self) -> float:
        """The smallest face that it is sure to show, in the frame's pixels."""
        return SMALLEST * self.levels[-1].step

    def scene(self) -> Array:
        rows = len(self.levels[-1].pixels) + 2 * _MARGIN
        return cv2.hconcat([level.padded(rows) for level in self.levels])[None]

    def proposals(self, cells: Array, least_logit: float) -> Iterator[Proposal]:
        """From the network's output: the likeliest cell of each face, and the likeliest face first."""
        answers = cells.reshape(-1, cells.shape[2])
        (hits,) = (answers[:, 0] > least_logit).nonzero()
        found: list[Proposal] = []
        for answer, hit in sorted(zip(answers.take(hits, axis=0).tolist(), hits.tolist(), strict=True), reverse=True):
            row, column = divmod(hit, cells.shape[1])
            proposal = self._proposal(row, column, answer)
            if proposal and not any(proposal.repeats(other) for other in found):
                found.append(proposal)
                yield proposal

    def _proposal(self, row: int, column: int, answer: list[float]) -> Proposal | None:
        """None for a cell below its level."""
        for level in self.levels:
            if column < level.cell_columns:
                return level.proposal(row, column, answer) if row < level.cell_rows else None
            column -= level.cell_columns
        return None


def _shrunk(frame: Image, step: float) -> Level:
    return Level.of(to_grey(cv2.resize(frame, None, fx=1 / step, fy=1 / step)), step)


def _halvings(level: Level, count: int) -> list[Level]:
    """The smallest first."""
    found = [level]
    for _ in range(count):
        found.append(Level.of(halved(found[-1].pixels), 2 * found[-1].step))
    return found[:0:-1]


def bands(frame: Image, smallest: float) -> Iterator[Band]:
    """From faces that fill the frame down to `smallest` of its short side. A band is made when it is asked for."""
    short, long = sorted(frame.shape[:2])
    step = max(_FINEST_STEP, smallest * max(short, long / 4) / SMALLEST)  # Bounds the work on a panorama.
    if short < step * SMALLEST / 2:
        return
    count = max(0, math.ceil(math.log2(short / (LARGEST * step))))
    if count > 2:  # Most searches end among the near faces, for which a quarter of the pixels are enough.
        yield Band(_halvings(_shrunk(frame, 2 * step), count - 1))
        count = 1
    finest = _shrunk(frame, step)
    if count:
        yield Band(_halvings(finest, count))
    yield Band([finest])
