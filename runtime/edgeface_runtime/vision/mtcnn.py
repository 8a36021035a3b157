"""MTCNN, the detector of format 1 models: P-Net proposes, R-Net sifts, and O-Net confirms and places the landmarks.

The three networks are in the model file, and give rows of a logit, four box offsets and O-Net's landmarks. The search,
and every threshold on their logits, are here.
"""

from __future__ import annotations

import cmath
from functools import cache, partial
from typing import NamedTuple

import cv2
import numpy as np

from edgeface_runtime.common.arrays import Array, Image
from edgeface_runtime.vision.alignment import PAPERS, mirrored
from edgeface_runtime.vision.detector import SMALLEST_IN_STILL, Detector, Network, is_among
from edgeface_runtime.vision.face import Face
from edgeface_runtime.vision.geometry import Pyramid, Similarity
from edgeface_runtime.vision.mtcnn_scales import Band, plan

#: The names of the P-Net, R-Net and O-Net inputs in the model file.
PNET_INPUT, RNET_INPUT, ONET_INPUT = "scene", "thumbs", "patches"
RNET_SIDE, ONET_SIDE = 24, 48

#: A candidate goes on to the next network if this one finds a face more likely than not.
_LIKELY = 0.0
#: Below this logit (2%) a candidate gets no second chance, and a tracked face is lost.
_HOPELESS = -4.0
#: O-Net's logit that settles it in one pass, and as the mean of two closer passes. Printed skulls stay below both.
_CERTAIN, _CONFIRMED = 4.0, 3.5
#: A hand over a face brings O-Net's logit below this.
_UNCOVERED = 4.5
#: Higher logits say nothing more about a face's quality.
_FULL_CONFIDENCE = 8

_MOST_PROPOSALS = 24
#: Boxes that overlap by more than this are the same face.
_OVERLAP = 0.4
#: A face can be this much larger than the P-Net window, and than the R-Net box, in which it is found.
_WINDOW_SLACK, _BOX_SLACK = 1.2, 1.4
#: Upright, and about 25 degrees to each side.
_TILTS = (1, cmath.exp(0.45j), cmath.exp(-0.45j))
#: A still whose sides differ by less than this factor may itself be a crop of a face.
_SQUARISH = 1.3
#: O-Net's usual view of a face, in the coordinates of the papers' crop, and the closer one that settles a doubt.
_VIEW_CENTRE, _VIEW_SIDE, _CLOSER = 64.5 + 75j, 160, 0.88
_SMALLEST_VIEW = 8
_MOST_PASSES = 3
#: A pass that moves the landmarks by less than this part of the face's size has settled.
_SETTLED = 0.04

#: Left, top, width and height.
_Box = tuple[float, float, float, float]


class _Candidate(NamedTuple):
    logit: float
    centre: complex
    side: float


def _regressed(squares: Array, offsets: Array) -> list[_Box]:
    """Apply a network's box offsets, and make the boxes square again. There are few, so plain Python is quickest."""
    boxes = []
    for (left, top, side), (x1, y1, x2, y2) in zip(squares.tolist(), offsets.tolist(), strict=True):
        new_side = side * max(1 + x2 - x1, 1 + y2 - y1, 0.25)
        new_left = left + (side * (1 + x1 + x2) - new_side) / 2
        new_top = top + (side * (1 + y1 + y2) - new_side) / 2
        boxes.append((new_left, new_top, new_side, new_side))
    return boxes


def _suppressed(squares: Array, rows: Array) -> list[_Candidate]:
    """A network's candidates after non-maximum suppression. The likeliest come first."""
    boxes, logits = _regressed(squares, rows[:, 1:]), rows[:, 0].tolist()
    positive = [logit + 100 for logit in logits]  # OpenCV drops scores below zero.
    candidates = []
    for kept in cv2.dnn.NMSBoxes(boxes, positive, 0, _OVERLAP):
        left, top, side, _ = boxes[kept]
        candidates.append(_Candidate(logits[kept], complex(left, top) + side * (0.5 + 0.5j), side))
    return candidates


class Mtcnn(Detector):
    def __init__(self, network: Network) -> None:
        self._network = network

    def faces(
        self, frame: Image, smallest: float = SMALLEST_IN_STILL, peers: float = 1.0, known: Face | None = None
    ) -> list[Face]:
        """The search goes from large faces to small, and stops when no face that is wanted can still turn up."""
        thinned = cache(partial(Pyramid.whole, frame))
        found = [known] if known else []
        doubted: list[_Candidate] = []
        for band in plan(frame.shape[0], frame.shape[1], smallest):
            if found and band.largest_window * _WINDOW_SLACK < found[0].size * peers:
                break
            for candidate in self._candidates(thinned(band.thinning), band):
                if found and candidate.side * _BOX_SLACK < found[0].size * peers:
                    break
                if is_among(candidate.centre, found):
                    continue
                face = self._confirm(frame, candidate.centre, candidate.side) if candidate.logit > _LIKELY else None
                if not face:
                    doubted.append(candidate)
                elif not is_among(face.centre, found):
                    found = sorted([*found, face], key=lambda one: -one.size)
        if not found and smallest == SMALLEST_IN_STILL:
            return self._second_chance(frame, doubted)
        return [face for face in found if face.size >= found[0].size * peers]

    def track(self, frame: Image, last: Face) -> Face | None:
        """By O-Net alone."""
        pixels = Pyramid.around(frame, last.centre, last.size)
        return self._refine(frame, pixels, last.landmarks, mirror=False, average=False)

    def _candidates(self, pixels: Pyramid, band: Band) -> list[_Candidate]:
        """What P-Net proposes and R-Net does not rule out, largest first."""
        proposals = self._pnet(pixels, band)
        if not proposals:
            return []
        sifted = [candidate for candidate in self._rnet(pixels, proposals) if candidate.logit > _HOPELESS]
        return sorted(sifted, key=lambda candidate: -candidate.side)

    def _pnet(self, pixels: Pyramid, band: Band) -> list[_Candidate]:
        canvas = np.zeros(band.shape, np.uint8)
        for pose, first_column, width, height in band.levels:
            canvas[0, :height, first_column : first_column + width] = pixels.cut(pose, width, height)
        (rows,) = self._network({PNET_INPUT: canvas})
        hits = np.flatnonzero((rows[:, 0] > _LIKELY) & (band.squares[:, 2] > 0))
        return _suppressed(band.squares[hits], rows[hits])[:_MOST_PROPOSALS] if len(hits) else []

    def _rnet(self, pixels: Pyramid, proposals: list[_Candidate]) -> list[_Candidate]:
        poses = [Similarity.of_square(centre, side, RNET_SIDE) for _, centre, side in proposals]
        patches = np.array([pixels.cut(pose, RNET_SIDE, RNET_SIDE) for pose in poses])
        (rows,) = self._network({RNET_INPUT: patches})
        squares = np.array([(centre.real - side / 2, centre.imag - side / 2, side) for _, centre, side in proposals])
        return _suppressed(squares, rows)

    def _onet(self, pixels: Pyramid, centre: complex, side: complex, *, mirror: bool) -> tuple[float, Array]:
        """One pass over a square, which the angle of `side` tilts. Returns the logit and the landmarks."""
        pose = Similarity.of_square(centre, side, ONET_SIDE)
        patch = pixels.cut(pose, ONET_SIDE, ONET_SIDE)
        (rows,) = self._network({ONET_INPUT: (cv2.flip(patch, 1) if mirror else patch)[None]})
        row = rows[0].astype(np.float64)
        landmarks = ONET_SIDE * (row[5:10] + 1j * row[10:]) - (1 + 1j)  # O-Net counts pixels from one.
        if mirror:
            landmarks = mirrored(landmarks, ONET_SIDE)
        return float(row[0]), pose.apply(landmarks)

    def _second_chance(self, frame: Image, doubted: list[_Candidate]) -> list[Face]:
        """A still cannot be taken again, so try the two nearest misses, and the picture as a crop, at several tilts."""
        height, width = frame.shape[:2]
        tries = sorted(doubted, key=lambda candidate: -candidate.logit)[:2]
        if max(height, width) < _SQUARISH * min(height, width):
            tries.append(_Candidate(0, complex(width, height) / 2, min(height, width)))
        for _, centre, side in tries:
            for tilt in _TILTS:
                if face := self._confirm(frame, centre, side * tilt):
                    return [face]
        return []

    def _confirm(self, frame: Image, centre: complex, side: complex) -> Face | None:
        pixels = Pyramid.around(frame, centre, abs(side))
        logit, landmarks = self._onet(pixels, centre, side, mirror=False)
        return self._refine(frame, pixels, landmarks, mirror=True, average=True) if logit > _LIKELY else None

    def _refine(self, frame: Image, pixels: Pyramid, landmarks: Array, *, mirror: bool, average: bool) -> Face | None:
        """Pass over the upright face, plain and mirrored by turns, until two passes agree."""
        for _ in range(_MOST_PASSES):
            pose = PAPERS.fit(landmarks)
            centre, side = pose.a * _VIEW_CENTRE + pose.b, pose.a * _VIEW_SIDE
            if abs(side) < _SMALLEST_VIEW:
                return None
            logit, seen = self._onet(pixels, centre, side, mirror=mirror)
            if not logit > _HOPELESS:
                return None
            shift = seen - landmarks
            settled = np.vdot(shift, shift).real < len(landmarks) * abs(_SETTLED * side) ** 2
            landmarks = seen - shift / 2 if average and settled else seen
            if settled:
                break
            mirror, average = not mirror, True

        if logit < _CERTAIN:
            plain, _ = self._onet(pixels, centre, _CLOSER * side, mirror=False)
            flipped, _ = self._onet(pixels, centre, _CLOSER * side, mirror=True)
            logit = (plain + flipped) / 2
        if not logit > _CONFIRMED:
            return None
        confidence = min(logit, _FULL_CONFIDENCE) / _FULL_CONFIDENCE
        return Face(frame, landmarks, confidence, covered=logit < _UNCOVERED)
