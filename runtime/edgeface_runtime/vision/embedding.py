"""Joining a model to faces: its detector, and a face as each stage takes it."""

from __future__ import annotations

from functools import partial

from edgeface_runtime.common.arrays import Array
from edgeface_runtime.common.errors import ModelError
from edgeface_runtime.model.model import Model
from edgeface_runtime.model.stage import Stage
from edgeface_runtime.vision.alignment import ALIGNMENTS
from edgeface_runtime.vision.compact_detector import CompactDetector
from edgeface_runtime.vision.detector import AlreadyCropped, Detector
from edgeface_runtime.vision.face import Face
from edgeface_runtime.vision.mtcnn import RNET_INPUT, Mtcnn


def detector_of(model: Model) -> Detector:
    """Raises if the model needs its faces aligned in a way that this release does not know."""
    for stage in model.stages:
        if stage.alignment not in ALIGNMENTS:
            raise ModelError(f"{model.label}: needs the unknown alignment {stage.alignment!r}; upgrade edgeface")
    if model.metadata.aligned:
        return AlreadyCropped()
    network = partial(model.run, ["found"])
    return Mtcnn(network) if RNET_INPUT in model.inputs else CompactDetector(network)


def pictures_for(stage: Stage, face: Face) -> Array:
    """The face as that stage takes it, in a batch of one."""
    return face.aligned(ALIGNMENTS[stage.alignment])[None]


def without_frame(model: Model, face: Face) -> Face:
    """A copy that costs little memory to keep, and that every stage of the model can still read."""
    return face.without_frame(ALIGNMENTS[stage.alignment] for stage in model.stages)
