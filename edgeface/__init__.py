"""Face verification for small ARM boards.

Names load on first use, so that a device never imports the training libraries and `--help` imports next to nothing.
"""

from typing import TYPE_CHECKING, Any

from edgeface._loading import load
from edgeface_runtime.errors import (
    CameraError,
    ConfigError,
    DataError,
    EdgefaceError,
    EnrolmentError,
    ImageError,
    ModelError,
    NoFaceError,
    StaleTemplateError,
    StoreError,
    UnknownPersonError,
)

if TYPE_CHECKING:
    from edgeface_export.evaluation import evaluate as evaluate
    from edgeface_export.neural import Scaling as Scaling
    from edgeface_export.training import export as export
    from edgeface_export.training import train as train
    from edgeface_runtime.decision import Decision
    from edgeface_runtime.enrolment import Enrolment
    from edgeface_runtime.verifier import Verifier

_HOMES = {
    "Decision": "edgeface_runtime.decision",
    "Enrolment": "edgeface_runtime.enrolment",
    "Verifier": "edgeface_runtime.verifier",
    "Scaling": "edgeface_export.neural",
    "evaluate": "edgeface_export.evaluation",
    "export": "edgeface_export.training",
    "train": "edgeface_export.training",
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
    return getattr(load(_HOMES[name]), name)
