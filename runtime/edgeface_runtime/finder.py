"""Finding and tracking faces with MTCNN. The networks are in the model file; the search is here."""

from __future__ import annotations

import cmath
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np

from edgeface_runtime.arrays import Array, Image
from edgeface_runtime.face import Face
from edgeface_runtime.geometry import CROP, Pyramid, Similarity

#: Runs one of the model's finder inputs ("scene", "thumbs", "patches") on a batch.
Network = Callable[[str, Array], Array]

#: The smallest face sought, as a part of the frame's short side.
STREAM_REACH, STILL_REACH = 1 / 8, 1 / 16
_SMALLEST_WINDOW = 40
#: Log-odds that a candidate needs from P-Net, from R-Net (for a second chance; for a first) and from O-Net.
_PROPOSED, _HOPELESS, _SIFTED, _SEEN = 0.0, -4.0, 0.0, 0.0
#: O-Net's log-odds that settle it in one look, or as the mean of two closer looks. Printed skulls stay below both.
_CERTAIN, _CONFIRMED = 4.0, 3.5
_TILTS = (1, cmath.exp(0.45j), cmath.exp(-0.45j))
_CANDIDATES = 24
#: O-Net's usual view of a face, in the coordinates of the crop.
_VIEW_CENTRE, _VIEW_SIDE = 64.5 + 75j, 160
_MIRRORED = np.array([1, 0, 2, 4, 3])
#: A pass that moves the landmarks by less than this part of the face's size has settled.
_SETTLED = 0.04


class _Candidate(NamedTuple):
    odds: float
    centre: complex
    side: float


@dataclass(frozen=True)
class _Band:
    """Pyramid levels laid side by side, so that P-Net sees them in one call."""

    shape: tuple[int, int, int]
    levels: list[tuple[Similarity, int, int, int]]  # Pose, first column, width, height.
    squares: Array  # For each P-Net row: left, top and side in the frame. The side is 0 between levels.
    largest: float
    #: Every so many pixels of the frame are enough for this band.
    thinning: int


def _band(height: int, width: int, windows: list[float]) -> _Band:
    levels, column = [], 0
    for window in windows:
        step = window / 12
        margin = 3 if window > 0.6 * min(height, width) else 1  # A near face may be cut off by the frame's edge.
        columns, rows = (2 * max(6, math.ceil(side / step / 2) + margin) for side in (width, height))
        corner = complex(width - 1 - step * (columns - 1), height - 1 - step * (rows - 1)) / 2
        levels.append((Similarity(step, corner), column, columns, rows))
        column += columns
    tallest = levels[-1][3]
    squares = np.zeros((tallest // 2 - 5, column // 2 - 5, 3), np.float32)
    for pose, first, columns, rows in levels:
        y, x = np.mgrid[: rows // 2 - 5, : columns // 2 - 5]
        corners = pose.apply(2 * x - 0.5 + (2 * y - 0.5) * 1j)
        cells = np.dstack([corners.real, corners.imag, np.full(x.shape, 12 * pose.a.real)])
        squares[: len(cells), first // 2 : first // 2 + cells.shape[1]] = cells
    return _Band((1, tallest, column), levels, squares.reshape(-1, 3), windows[0], max(1, int(windows[-1] / 42)))


@lru_cache(maxsize=16)
def _bands(height: int, width: int, reach: float) -> list[_Band]:
    """Plan the search, from faces that fill the frame to the smallest. Levels are a factor of sqrt(2) apart."""
    side = max(min(height, width), max(height, width) / 4)  # Bounds the work on a panorama or a sliver.
    windows = [side * 2 ** (-level / 2) for level in range(round(-2 * math.log2(reach)) + 1)]
    windows = [window for window in windows if window >= _SMALLEST_WINDOW]
    groups = [windows[:3], windows[3:5], *([window] for window in windows[5:])]
    return [_band(height, width, group) for group in groups if group]


def _moved(squares: Array, offsets: Array) -> list[tuple[float, float, float, float]]:
    """Apply a network's box offsets, and make the boxes square again. There are few, so plain Python is quickest."""
    boxes = []
    for (left, top, side), (x1, y1, x2, y2) in zip(squares.tolist(), offsets.tolist(), strict=True):
        new = side * max(1 + x2 - x1, 1 + y2 - y1, 0.25)
        boxes.append((left + (side * (1 + x1 + x2) - new) / 2, top + (side * (1 + y1 + y2) - new) / 2, new, new))
    return boxes


def _distinct(boxes: list[tuple[float, float, float, float]], odds: Array, overlap: float) -> list[_Candidate]:
    """Non-maximum suppression; the likeliest come first."""
    likelihoods = odds.tolist()
    kept = cv2.dnn.NMSBoxes(boxes, [value + 100 for value in likelihoods], 0, overlap)
    return [
        _Candidate(likelihoods[i], complex(boxes[i][0], boxes[i][1]) + boxes[i][2] * (0.5 + 0.5j), boxes[i][2])
        for i in kept
    ]


class Finder:
    def __init__(self, network: Network) -> None:
        self._run = network

    def faces(
        self, frame: Image, reach: float = STILL_REACH, peers: float = 1.0, known: Face | None = None
    ) -> list[Face]:
        """The largest face, then any that are at least `peers` times its size.

        The search goes from large faces to small, and stops when no such face can still turn up.
        `known` is a face of this frame that need not be found again.
        """
        scene = cache(partial(Pyramid.whole, frame))
        found = [known] if known else []
        doubted: list[_Candidate] = []
        for band in _bands(frame.shape[0], frame.shape[1], reach):
            if found and band.largest * 1.2 < found[0].size * peers:
                break
            for candidate in self._candidates(scene(band.thinning), band):
                odds, centre, side = candidate
                if found and side * 1.4 < found[0].size * peers:
                    break
                if any(abs(centre - face.centre) < 0.4 * face.size for face in found):
                    continue
                face = self._confirm(frame, centre, side) if odds > _SIFTED else None
                if not face:
                    doubted.append(candidate)
                elif all(abs(face.centre - other.centre) > 0.4 * other.size for other in found):
                    found = sorted([*found, face], key=lambda face: -face.size)
        if not found and reach == STILL_REACH:
            return self._second_chance(frame, doubted)
        return [face for face in found if face.size >= found[0].size * peers]

    def nearest(self, frame: Image, reach: float = STILL_REACH) -> Face | None:
        return next(iter(self.faces(frame, reach)), None)

    def central(self, frame: Image) -> Face | None:
        """The subject of a training picture: of its prominent faces, the one nearest to the middle."""
        middle = complex(frame.shape[1], frame.shape[0]) / 2
        faces = self.faces(frame)
        if faces and abs(faces[0].centre - middle) > 0.25 * faces[0].size:
            faces = self.faces(frame, peers=0.4)
        return min(faces, key=lambda face: abs(face.centre - middle), default=None)

    def track(self, frame: Image, last: Face, lazy: bool = False) -> Face | None:
        """The same face in the next frame, by O-Net alone, or None if it is lost."""
        pixels = Pyramid.around(frame, last.centre, last.size)
        unmoved = last.in_frame(frame, pixels) if lazy else None
        return unmoved or self._refine(frame, pixels, last.landmarks, mirror=False, average=False)

    def _candidates(self, scene: Pyramid, band: _Band) -> list[_Candidate]:
        """What P-Net proposes and R-Net does not rule out, largest first."""
        canvas = np.zeros(band.shape, np.uint8)
        for pose, first, columns, rows in band.levels:
            canvas[0, :rows, first : first + columns] = scene.cut(pose, columns, rows)
        cells = self._run("scene", canvas)
        hits = np.flatnonzero((cells[:, 0] > _PROPOSED) & (band.squares[:, 2] > 0))
        if not len(hits):
            return []
        cells = cells[hits]
        proposed = _distinct(_moved(band.squares[hits], cells[:, 1:]), cells[:, 0], 0.4)[:_CANDIDATES]
        thumbs = [scene.cut(Similarity.of_square(centre, side, 24), 24, 24) for _, centre, side in proposed]
        verdicts = self._run("thumbs", np.array(thumbs))
        squares = np.array([(centre.real - side / 2, centre.imag - side / 2, side) for _, centre, side in proposed])
        sifted = _distinct(_moved(squares, verdicts[:, 1:]), verdicts[:, 0], 0.4)
        return sorted((candidate for candidate in sifted if candidate.odds > _HOPELESS), key=lambda one: -one.side)

    def _second_chance(self, frame: Image, doubted: list[_Candidate]) -> list[Face]:
        """A still cannot be taken again, so try the near misses, and the picture as a crop, at several tilts."""
        height, width = frame.shape[:2]
        tries = sorted(doubted, key=lambda candidate: -candidate.odds)[:2]
        if max(height, width) < 1.3 * min(height, width):
            tries.append(_Candidate(0, complex(width, height) / 2, min(height, width)))
        faces = (self._confirm(frame, centre, side * tilt) for _, centre, side in tries for tilt in _TILTS)
        return list(islice(filter(None, faces), 1))

    def _confirm(self, frame: Image, centre: complex, side: complex) -> Face | None:
        pixels = Pyramid.around(frame, centre, abs(side))
        odds, landmarks = self._look(pixels, Similarity.of_square(centre, side, 48), mirror=False)
        return self._refine(frame, pixels, landmarks, mirror=True, average=True) if odds > _SEEN else None

    def _refine(self, frame: Image, pixels: Pyramid, landmarks: Array, *, mirror: bool, average: bool) -> Face | None:
        """Look at the face upright, plain and mirrored in turn, until two looks agree."""
        for _ in range(3):
            crop = CROP.fit(landmarks)
            side = crop.a * _VIEW_SIDE
            if abs(side) < 8:
                return None
            centre = crop.a * _VIEW_CENTRE + crop.b
            odds, seen = self._look(pixels, Similarity.of_square(centre, side, 48), mirror=mirror)
            if not odds > _HOPELESS:
                return None
            shift = seen - landmarks
            settled = np.vdot(shift, shift).real < 5 * abs(_SETTLED * side) ** 2
            landmarks = seen - shift / 2 if average and settled else seen
            if settled:
                break
            mirror, average = not mirror, True
        if odds < _CERTAIN:
            closer = Similarity.of_square(centre, 0.88 * side, 48)
            odds = sum(self._look(pixels, closer, mirror=flipped)[0] for flipped in (False, True)) / 2
        return Face(frame, landmarks, pixels, odds) if odds > _CONFIRMED else None

    def _look(self, pixels: Pyramid, pose: Similarity, *, mirror: bool) -> tuple[float, Array]:
        patch = pixels.cut(pose, 48, 48)
        row = self._run("patches", (cv2.flip(patch, 1) if mirror else patch)[None])[0].astype(np.float64)
        # O-Net counts pixels from one.
        points = 48 * (row[5:10] + 1j * row[10:]) - (1 + 1j)
        return float(row[0]), pose.apply(47 - points[_MIRRORED].conj() if mirror else points)
