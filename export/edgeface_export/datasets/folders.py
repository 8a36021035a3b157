"""A folder of people as crops or as vectors, read on every core."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

from edgeface_export.common.workers import in_threads
from edgeface_export.graph.assemble import detector_alone
from edgeface_runtime.common.arrays import Array, Image
from edgeface_runtime.common.files import PathLike
from edgeface_runtime.matching.probe import Probe
from edgeface_runtime.media.folders import Folder, people_in
from edgeface_runtime.model.model import Model
from edgeface_runtime.vision.detector import AlreadyCropped, Detector
from edgeface_runtime.vision.embedding import detector_of
from edgeface_runtime.vision.face import Face
from edgeface_runtime.vision.face_set import FaceSet, read_faces
from edgeface_runtime.vision.quality import Fault, UnusableFaceError


def read_subjects(
    folder: Folder, detector: Detector, take: Callable[[Face], Array], prepare: Callable[[Image], Image] | None = None
) -> FaceSet:
    """One row for the most central face of each picture, whatever its quality."""

    def subject(image: Image) -> Face:
        if face := detector.subject(prepare(image) if prepare else image):
            return face
        raise UnusableFaceError(Fault.NO_FACE)

    return read_faces(folder, subject, take, partial(in_threads, doing="finding faces"))


def read_loose(files: list[Path], take: Callable[[Face], Array]) -> FaceSet:
    """Pictures of nobody in particular."""
    return read_subjects(Folder({"": files}, []), detector_alone(), take)


def read_crops(path: PathLike, aligned: bool = False) -> FaceSet:
    detector = AlreadyCropped() if aligned else detector_alone()
    return read_subjects(people_in(path), detector, lambda face: face.crop)


def read_vectors(folder: Folder, model: Model) -> FaceSet:
    """Through an exported model and its own detector."""
    return read_subjects(folder, detector_of(model), lambda face: Probe(model, face).whole_vector())
