"""A model's vectors for the faces of a data set, and which of them a door would judge."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from edgeface_export.datasets.folders import read_subjects
from edgeface_runtime.common.arrays import Array, Image
from edgeface_runtime.matching.probe import Probe
from edgeface_runtime.media.folders import Folder
from edgeface_runtime.model.model import Model
from edgeface_runtime.vision.embedding import detector_of
from edgeface_runtime.vision.face import Face
from edgeface_runtime.vision.quality import Quality


@dataclass(frozen=True)
class Measured:
    """One row for each different picture whose face passes the checks of size, light and sharpness."""

    vectors: Array
    people: Array
    paths: list[Path]
    #: Whether the face is frontal and uncovered, as a live frame must be.
    frontal: Array
    #: Whether the network's confidence is enough.
    clear: Array


def _row(model: Model, face: Face) -> Array:
    probe, quality = Probe(model, face), Quality.of(face)
    layout = [("vector", np.float32, model.size), ("usable", bool), ("frontal", bool), ("clear", bool)]
    return np.array((probe.whole_vector(), not quality.fault, not quality.live_fault, probe.is_clear), layout)


def measure(model: Model, folder: Folder, prepare: Callable[[Image], Image] | None = None) -> Measured:
    faces = read_subjects(folder, detector_of(model), partial(_row, model), prepare)
    rows = faces.distinct[faces.data["usable"][faces.distinct]]
    data, people = faces.data[rows], np.array(faces.names)[faces.people[rows]]
    return Measured(data["vector"], people, [faces.paths[row] for row in rows], data["frontal"], data["clear"])
