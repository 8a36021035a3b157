"""The picture of each face that distillation keeps. It holds both the teacher's input and the papers' crop."""

from __future__ import annotations

import cv2
import numpy as np

from edgeface_runtime.common.arrays import Array, Image
from edgeface_runtime.vision.alignment import ARCFACE, PAPERS, Alignment
from edgeface_runtime.vision.face import Face
from edgeface_runtime.vision.geometry import Pyramid

#: From the pixels of the papers' crop to those of a view.
CROP_TO_VIEW = PAPERS.fit(ARCFACE.landmarks)
#: As near to the teacher's alignment as a fixed distance from the papers' allows.
VIEW = Alignment(CROP_TO_VIEW.apply(PAPERS.landmarks).tolist(), ARCFACE.width, ARCFACE.height, colour=True)
#: One face: its pixels, and the x and y of its landmarks in them.
RECORD = np.dtype([("pixels", np.uint8, VIEW.shape), ("landmarks", np.float32, (5, 2))])


def view_of(face: Face) -> Array:
    pose = VIEW.fit(face.landmarks)
    places = (face.landmarks - pose.b) / pose.a
    return np.array((face.aligned(VIEW), np.column_stack([places.real, places.imag])), RECORD)


def crop_of(record: Array) -> Image:
    """The papers' crop, as nearly as the view holds it."""
    grey = cv2.cvtColor(record["pixels"], cv2.COLOR_RGB2GRAY)
    return Pyramid(grey).cut(CROP_TO_VIEW, PAPERS.width, PAPERS.height)
