"""Face verification for small ARM boards.

Names load on first use, so that a device never imports the training libraries and `--help` imports next to nothing.
"""

from typing import TYPE_CHECKING, Any

from edgeface._loading import load
from edgeface_runtime.common.errors import (
    CameraError,
    ConfigError,
    DataError,
    EdgefaceError,
    EnrolmentError,
    ImageError,
    ModelError,
    NoFaceError,
    RosterError,
    StaleTemplateError,
    StoreError,
    UnknownPersonError,
)

if TYPE_CHECKING:
    from edgeface_export.evaluation.evaluate import evaluate as evaluate
    from edgeface_export.experts.embedder import Scaling as Scaling
    from edgeface_export.training.distillation.distill import distill as distill
    from edgeface_export.training.export import export as export
    from edgeface_export.training.train import train as train
    from edgeface_runtime.enrolment.enroller import Enrolment
    from edgeface_runtime.matching.decision import Decision
    from edgeface_runtime.verifier import Verifier

_HOMES = {
    "Decision": "edgeface_runtime.matching.decision",
    "Enrolment": "edgeface_runtime.enrolment.enroller",
    "Verifier": "edgeface_runtime.verifier",
    "Scaling": "edgeface_export.experts.embedder",
    "distill": "edgeface_export.training.distillation.distill",
    "evaluate": "edgeface_export.evaluation.evaluate",
    "export": "edgeface_export.training.export",
    "train": "edgeface_export.training.train",
}
__all__ = [
    "CameraError",
    "ConfigError",
    "DataError",
    "Decision",
    "EdgefaceError",
    "Enrolment",
    "EnrolmentError",
    "ImageError",
    "ModelError",
    "NoFaceError",
    "RosterError",
    "StaleTemplateError",
    "StoreError",
    "UnknownPersonError",
    "Verifier",
]


def __getattr__(name: str) -> Any:
    if name == "estimators":
        return load("edgeface.estimators")
    if name not in _HOMES:
        raise AttributeError(f"module 'edgeface' has no attribute {name!r}")
    return getattr(load(_HOMES[name], "distill" if name == "distill" else "train"), name)
