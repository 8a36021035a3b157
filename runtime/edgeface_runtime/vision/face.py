"""One detected face: its landmarks, its pose, and the aligned pictures that the experts take."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable
from functools import cached_property

import cv2
import numpy as np

from edgeface_runtime.common.arrays import Array, Image
from edgeface_runtime.media.images import to_bgr, to_grey
from edgeface_runtime.vision.alignment import PAPERS, Alignment
from edgeface_runtime.vision.geometry import Pyramid

#: Interpolation reads so many of a view's pixels beyond its edge.
_BORDER = 3
#: Few frontal faces have a lower proportion than this.
_NARROW = 0.85
#: The yaw of a face that is turned so far that its landmarks tell no more.
_PROFILE = 0.6
#: In parts of a face's contrast. Two people under one harsh lamp differ by more than twice this.
_UNCHANGED = 0.15


class Face:
    def __init__(self, frame: Image, landmarks: Array, confidence: float = 1.0, covered: bool = False) -> None:
        self.frame = frame
        self.landmarks = landmarks
        #: How sure the detector is that this is a face, from 0 to 1.
        self.confidence = confidence
        #: Whether the detector thinks that something, such as a hand, is in front of it.
        self.covered = covered
        #: From the papers' crop to the frame.
        self.pose = PAPERS.fit(landmarks)
        self.centre = self.pose.apply(PAPERS.middle)
        #: Brow to chin, in the frame's pixels.
        self.size = abs(self.pose.a) * PAPERS.height
        #: Pictures of two sizes are from two cameras. Pictures of one size may be too.
        self.picture_size = f"{max(frame.shape[:2])}x{min(frame.shape[:2])}"
        self._aligned: dict[Alignment, Image] = {}

    @property
    def width(self) -> float:
        return abs(self.pose.a) * PAPERS.width

    def aligned(self, alignment: Alignment) -> Image:
        if alignment not in self._aligned:
            self._aligned[alignment] = self._cut(alignment)
        return self._aligned[alignment]

    def _cut(self, alignment: Alignment) -> Image:
        pose = self.pose if alignment is PAPERS else alignment.fit(self.landmarks)
        radius = (abs(pose.a.real) + abs(pose.a.imag)) * (max(alignment.width, alignment.height) / 2 + _BORDER) + 1
        pixels = Pyramid.around(self.frame, pose.apply(alignment.middle), radius, grey=not alignment.colour)
        view = pixels.cut(pose, alignment.width, alignment.height)
        return _to_rgb(view) if alignment.colour else view

    @property
    def crop(self) -> Image:
        """The papers' geometric normalisation: grey, 150 x 130, eyes level."""
        return self.aligned(PAPERS)

    @cached_property
    def middle(self) -> Image:
        """Brows to mouth, at half size."""
        return cv2.resize(self.crop[30:134, 25:105], (40, 52), interpolation=cv2.INTER_AREA)

    def looks_as(self, earlier: Face) -> bool:
        """Whether the two differ by little more than a sensor's noise."""
        contrast = cv2.meanStdDev(earlier.middle)[1].item()
        return cv2.norm(self.middle, earlier.middle) < _UNCHANGED * contrast * math.sqrt(self.middle.size)

    def without_frame(self, alignments: Iterable[Alignment]) -> Face:
        """A copy that holds those views but not the frame, so that keeping it costs little memory."""
        for alignment in alignments:
            self.aligned(alignment)
        kept = copy.copy(self)
        kept.frame = self.frame[:1, :1].copy()
        return kept

    @cached_property
    def nose_offset(self) -> float:
        """The nose's sideways place in the affine frame of the eye axis and the eye-to-mouth line.

        It is 0 for a frontal face, and positive towards the right. No affine view of a flat picture changes it.
        """
        left_eye, right_eye, nose, left_corner, right_corner = self.landmarks.tolist()
        eyes = (left_eye + right_eye) / 2
        mouth = (left_corner + right_corner) / 2
        down = (mouth - eyes).conjugate()
        area = (down * (right_eye - left_eye)).imag
        return float((down * (nose - eyes)).imag / area) if area else 0.0

    @property
    def yaw(self) -> float:
        """How far the head is turned: the nose's offset at first, and then on out to a profile.

        Near a profile the detector pulls the nose back towards the middle, but the eyes go on closing up.
        """
        narrowing = max(1.0, _NARROW / max(self.proportion, 1e-6))
        return max(-_PROFILE, min(self.nose_offset * narrowing**3, _PROFILE))

    @cached_property
    def proportion(self) -> float:
        """The distance between the eyes over that from eyes to mouth. Tilting a photo squeezes it."""
        left_eye, right_eye, _, left_corner, right_corner = self.landmarks.tolist()
        twice_the_height = abs(left_corner + right_corner - left_eye - right_eye)
        return float(2 * abs(right_eye - left_eye) / max(twice_the_height, 1e-6))


class CroppedFace(Face):
    """A picture that the user has already cropped to the face. It is only resized."""

    def __init__(self, frame: Image) -> None:
        super().__init__(frame, PAPERS.landmarks)
        self.picture_size = "cropped"

    def _cut(self, alignment: Alignment) -> Image:
        image = self.frame if alignment.colour else to_grey(self.frame)
        method = cv2.INTER_AREA if image.shape[1] > alignment.width else cv2.INTER_LINEAR
        resized = cv2.resize(image, (alignment.width, alignment.height), interpolation=method)
        return _to_rgb(resized) if alignment.colour else resized


def _to_rgb(image: Image) -> Image:
    return np.ascontiguousarray(to_bgr(image)[..., ::-1])
