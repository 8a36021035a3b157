"""`export`: from weights to a model file."""

from __future__ import annotations

import logging
from dataclasses import dataclass
from typing import Any

from edgeface_export.experts.embedder import Embedder, Scaling
from edgeface_export.experts.recipes import DEFAULT_RECIPE, STARTERS
from edgeface_export.experts.weights import Weights
from edgeface_export.training import thresholds
from edgeface_export.training.model_file import NeuralStage, model_bytes
from edgeface_runtime.common.errors import EdgefaceError
from edgeface_runtime.common.files import PathLike, check_outputs, write_whole
from edgeface_runtime.model.model import Model
from edgeface_runtime.model.thresholds import DEFAULT_FAR, check_far

log = logging.getLogger("edgeface")


@dataclass(frozen=True)
class Exported:
    model: str
    recipe: str
    fingerprint: str
    far: float
    #: Of the stage that decides, by its name.
    thresholds: dict[str, float]
    evidence: dict[str, str]
    #: What was chosen, and what was measured.
    training: dict[str, Any]
    skipped: list[str]


def export(
    weights: PathLike | None = None,
    output: PathLike = "door.onnx",
    *,
    recipe: str | None = None,
    neural: PathLike | None = None,
    far: float = DEFAULT_FAR,
    scaling: Scaling | None = None,
    for_gpu: bool = False,
) -> Exported:
    """Make a model from a weights file, or from the starter weights of a recipe."""
    check_far(far)
    if for_gpu and not neural:
        raise EdgefaceError("--for-gpu changes only the neural expert, so it needs --neural")
    check_outputs([output], [weights, neural])
    loaded = _weights(weights, recipe)
    stage = thresholds.neural_stage(Embedder(neural, scaling))._replace(for_gpu=for_gpu) if neural else None
    return write_model(output, loaded, far, stage, skipped=[])


def _weights(path: PathLike | None, recipe: str | None) -> Weights:
    if not path:
        if recipe is not None and recipe not in STARTERS:
            raise EdgefaceError(f"the starters are {' and '.join(STARTERS)}; `edgeface train` makes other recipes")
        return Weights.starter(recipe or DEFAULT_RECIPE)
    weights = Weights.load(path)
    if recipe not in (None, weights.about.recipe):
        raise EdgefaceError(f"{path} holds the recipe {weights.about.recipe}, not {recipe}; leave --recipe out")
    return weights


def write_model(
    output: PathLike, weights: Weights, far: float, neural: NeuralStage | None, skipped: list[str]
) -> Exported:
    content = model_bytes(weights, far, neural)
    model = Model(content)  # Nothing is written that does not load.
    write_whole(output, content)
    if neural and not neural.thresholds.measured:
        log.warning("this embedder is not SFace, so it accepts nobody until `edgeface calibrate` has measured it")
    return Exported(
        model=str(output),
        recipe=model.metadata.recipe,
        fingerprint=model.fingerprint,
        far=far,
        thresholds={model.best.name: model.best.default_threshold},
        evidence={model.best.name: model.best.thresholds.evidence},
        training=model.metadata.training,
        skipped=skipped,
    )
