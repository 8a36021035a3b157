"""Joining a model to faces: its detector, and a face as each stage takes it."""

from __future__ import annotations

from functools import partial

from edgeface_runtime.common.arrays import Array
from edgeface_runtime.common.errors import ModelError
from edgeface_runtime.model.model import Model
from edgeface_runtime.model.stage import Stage
from edgeface_runtime.vision.alignment import ALIGNMENTS
from edgeface_runtime.vision.detector import AlreadyCropped, Detector
from edgeface_runtime.vision.face import Face
from edgeface_runtime.vision.mtcnn import Mtcnn


def detector_of(model: Model) -> Detector:
    """Raises if the model needs its faces aligned in a way that this release does not know."""
    for stage in model.stages:
        if stage.alignment not in ALIGNMENTS:
            raise ModelError(f"{model.label}: needs the unknown alignment {stage.alignment!r}; upgrade edgeface")
    return AlreadyCropped() if model.metadata.aligned else Mtcnn(partial(model.run, ["found"]))


def pictures_for(stage: Stage, face: Face) -> Array:
    """The face as that stage takes it, in a batch of one."""
    return face.aligned(ALIGNMENTS[stage.alignment])[None]
