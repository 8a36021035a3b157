"""What MTCNN says of each training picture. Its landmarks are the mean of several looks, so have less noise."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from edgeface_export.common.workers import in_threads
from edgeface_export.graph import mtcnn
from edgeface_runtime.common.arrays import Array, Image
from edgeface_runtime.media.images import read_image, to_grey
from edgeface_runtime.vision.alignment import PAPERS, mirrored
from edgeface_runtime.vision.detector import Detector
from edgeface_runtime.vision.face import Face

#: Each look starts from landmarks that are scaled by the first figure, and moved by the second times the face's size.
_LOOKS = ((1.0, 0j), (0.96, 0.015 + 0.015j), (1.04, -0.015 - 0.015j))
#: A picture has surroundings if it is this many times as wide as its face.
_ROOMY = 1.8
#: Faces are kept at this size, a little more than the landmark network sees.
_KEPT_SIZE = 64


class Example(NamedTuple):
    pixels: Image
    #: Where it shows no face, these say which part of the picture is meant.
    landmarks: Array
    is_face: bool = True
    #: The share of MTCNN's looks that found something in front of the face.
    covered: float = 0.0
    #: Whether the picture shows surroundings, with no other face in them.
    has_scene: bool = False


class _Label(NamedTuple):
    landmarks: Array
    covered: float
    has_scene: bool


def _looks_at(teacher: Detector, frame: Image, landmarks: Array) -> list[Face]:
    start = Face(frame, landmarks)
    starts = [start.centre + scale * (landmarks - start.centre) + shift * start.size for scale, shift in _LOOKS]
    looks = [teacher.track(frame, Face(frame, one)) for one in starts]
    return [face for face in looks if face]


def _has_scene(teacher: Detector, frame: Image, face: Face) -> bool:
    if frame.shape[1] < _ROOMY * face.size:
        return False
    return len(teacher.faces(cv2.resize(frame, None, fx=2, fy=2), peers=0)) == 1


def _label(teacher: Detector, path: Path) -> _Label | None:
    frame = to_grey(read_image(path))
    face = teacher.subject(frame)
    if not face:
        return None
    width = frame.shape[1]
    plain = _looks_at(teacher, frame, face.landmarks)
    flipped = _looks_at(teacher, cv2.flip(frame, 1), mirrored(face.landmarks, width))
    if not (plain and flipped):
        return None
    by_side = [np.mean([one.landmarks for one in side], axis=0) for side in (plain, flipped)]
    landmarks = (by_side[0] + mirrored(by_side[1], width)) / 2
    clear = sum(not one.covered for one in plain + flipped) / (2 * len(_LOOKS))
    return _Label(landmarks, covered=1 - clear, has_scene=_has_scene(teacher, frame, face))


def write_labels(files: list[Path], output: Path) -> None:
    teacher = mtcnn.detector()
    labels = in_threads(lambda path: _label(teacher, path), files, "labelling")
    found = {str(path): label for path, label in zip(files, labels, strict=True) if label}
    columns = {name: [getattr(one, name) for one in found.values()] for name in _Label._fields}
    np.savez(output, paths=list(found), **columns)  # type: ignore[arg-type]


def _example(path: str, landmarks: Array, covered: float, has_scene: bool) -> Example:
    frame = to_grey(read_image(path))
    scale = min(1.0, _KEPT_SIZE / abs(PAPERS.fit(landmarks).a * PAPERS.height))
    small = cv2.resize(frame, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    half_a_pixel = 0.5 + 0.5j
    return Example(small, (landmarks + half_a_pixel) * scale - half_a_pixel, True, float(covered), bool(has_scene))


def read_examples(labels: Path) -> list[Example]:
    with np.load(labels) as archive:
        rows = zip(*(archive[name] for name in ("paths", *_Label._fields)), strict=True)
        return list(in_threads(lambda row: _example(str(row[0]), *row[1:]), rows, "reading"))
