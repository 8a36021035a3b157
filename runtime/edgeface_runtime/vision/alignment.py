"""The views of a face that experts take: where its five landmarks belong in a picture of a fixed size."""

from __future__ import annotations

import numpy as np

from edgeface_runtime.common.arrays import Array
from edgeface_runtime.vision.geometry import Similarity


class Alignment:
    def __init__(self, landmarks: list[complex], width: int, height: int, colour: bool) -> None:
        #: Both eyes, the nose tip, and both corners of the mouth.
        self.landmarks: Array = np.array(landmarks)
        self.width, self.height = width, height
        self.middle = complex(width - 1, height - 1) / 2
        #: RGB, or else grey.
        self.colour = colour
        self._centre = complex(self.landmarks.mean())
        centred = self.landmarks - self._centre
        rotation_and_scale = centred.conj() / np.vdot(centred, centred).real
        mean = np.full(len(landmarks), 1 / len(landmarks))
        self._solver = np.stack([rotation_and_scale, mean])

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.height, self.width, 3) if self.colour else (self.height, self.width)

    def fit(self, found: Array) -> Similarity:
        """The least-squares similarity from the reference landmarks to those found in a frame."""
        a, centre = (self._solver @ found).tolist()
        return Similarity(a, centre - a * self._centre)

    def posed(self, centre: complex, size: complex) -> Similarity:
        """The transform that puts the view's middle there, at that height. The angle of `size` tilts it."""
        a = size / self.height
        return Similarity(a, centre - a * self.middle)


def mirrored(landmarks: Array, width: int) -> Array:
    """In the mirror image of a picture of that width, where the eyes swap, and so do the corners of the mouth."""
    flipped: Array = width - 1 - landmarks[[1, 0, 2, 4, 3]].conj()
    return flipped


#: The papers' crop: the detector's mean landmarks on LFW, made symmetric, with the eyes 58 pixels apart on row 58.
PAPERS = Alignment([35.5 + 58j, 93.5 + 58j, 64.5 + 90j, 39.5 + 119j, 89.5 + 119j], 130, 150, colour=False)
#: The view on which 112x112 embedders are trained.
ARCFACE = Alignment(
    [38.2946 + 51.6963j, 73.5318 + 51.5014j, 56.0252 + 71.7366j, 41.5493 + 92.3655j, 70.7299 + 92.2041j],
    112,
    112,
    colour=True,
)
#: By the name that an expert gives in the model's metadata.
ALIGNMENTS = {"papers": PAPERS, "arcface": ARCFACE}
