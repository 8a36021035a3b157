"""One person's pictures on their way to enrolment: the usable ones, and why the others are not."""

from __future__ import annotations

import hashlib
from pathlib import Path

import cv2
import numpy as np
from msgspec import Struct

from edgeface_runtime.common.errors import EnrolmentError, ImageError, NoFaceError
from edgeface_runtime.enrolment.guided import GuidedCapture
from edgeface_runtime.matching.probe import Probe
from edgeface_runtime.media.images import ImageLike, as_image
from edgeface_runtime.model.model import Model
from edgeface_runtime.store.samples import Sample
from edgeface_runtime.vision.detector import Detector
from edgeface_runtime.vision.quality import UnusableFaceError, sole_face

MAX_PICTURES = 1000
_CAUSES_SHOWN = 5


class Picture(Struct, frozen=True):
    label: str
    sample: Sample
    #: The whole picture, if it is to be saved.
    png: bytes | None
    #: The hashes by which it may be known from an earlier enrolment.
    hashes: frozenset[str]


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


class SampleCollector:
    def __init__(self, model: Model, detector: Detector, camera: str | None, keep_frames: bool) -> None:
        """`camera` is the identity of the camera that took the pictures, if the user has named it."""
        self._model, self._detector, self._camera, self._keep_frames = model, detector, camera, keep_frames
        self._pictures: dict[str, Picture] = {}
        self._saw_pixels = False
        #: One message for each picture that was left out.
        self.skipped: list[str] = []

    def add_still(self, label: str, image: ImageLike) -> None:
        try:
            face = sole_face(self._detector, as_image(image))
        except (ImageError, UnusableFaceError) as error:
            self.skip(label, error)
        else:
            file = None if isinstance(image, np.ndarray) else _digest(Path(image).read_bytes())
            self.add(label, Probe(self._model, face), "still", file=file)

    def add_views(self, label: str, capture: GuidedCapture, origin: str, camera: str | None) -> None:
        try:
            probes = capture.chosen()
        except UnusableFaceError as error:
            self.skip(label, error)
        else:
            for number, probe in enumerate(probes, 1):
                self.add(f"{label}, view {number}", probe, origin, camera)

    def skip(self, label: str, error: ImageError | UnusableFaceError) -> None:
        if isinstance(error, UnusableFaceError):
            self._saw_pixels = True
            self.skipped.append(f"{label}: {error}")
        else:
            self.skipped.append(str(error))

    def add(self, label: str, probe: Probe, origin: str, camera: str | None = None, file: str | None = None) -> None:
        self._saw_pixels = True
        face = probe.face
        digest = _digest(face.crop.tobytes())
        if digest in self._pictures:
            self.skipped.append(f"{label}: the same picture as {self._pictures[digest].label}")
            return
        if len(self._pictures) == MAX_PICTURES:
            raise EnrolmentError(f"more than the limit of {MAX_PICTURES} pictures for one person at a time")
        try:
            vector = probe.sample()
        except UnusableFaceError as error:
            self.skip(label, error)
            return
        if not np.isfinite(vector).all():
            self.skipped.append(f"{label}: the model gives no usable vector for it")
            return

        png = cv2.imencode(".png", face.frame)[1].tobytes() if self._keep_frames else None
        stored_file = _digest(png) if png else file
        sample = Sample(digest, face.picture_size, vector, self._camera or camera, origin, stored_file)
        self._pictures[digest] = Picture(label, sample, png, frozenset(filter(None, (digest, file))))

    def pictures(self) -> list[Picture]:
        """Raises if there are none."""
        if self._pictures:
            return list(self._pictures.values())
        causes = self.skipped[:_CAUSES_SHOWN] + (["..."] if len(self.skipped) > _CAUSES_SHOWN else [])
        error = NoFaceError if self._saw_pixels else ImageError
        raise error(f"nothing to enrol: {'; '.join(causes) or 'no pictures were given'}")
