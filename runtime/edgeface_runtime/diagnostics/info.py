"""What `info` shows."""

from __future__ import annotations

from typing import Any

from edgeface_runtime.common.files import PathLike
from edgeface_runtime.matching.thresholds import CameraThresholds
from edgeface_runtime.model.model import Model
from edgeface_runtime.store.store import Store


def info(model_path: PathLike, store_path: PathLike | None) -> dict[str, Any]:
    model = Model(model_path)
    facts = _of_model(model)
    if store_path:
        with Store(store_path) as store:
            facts["store"] = _of_store(store, model)
    return facts


def _of_model(model: Model) -> dict[str, Any]:
    metadata, best = model.metadata, model.best
    experts = {
        expert.name: {"size": expert.size, "weight": expert.weight, "fingerprint": expert.fingerprint}
        for expert in metadata.experts
    }
    thresholds = {
        "default": best.default_threshold,
        "floor": best.thresholds.lowest.at(best.far),
        "evidence": best.thresholds.evidence,
    }
    return {
        "model": model.label,
        "format": model.format,
        "recipe": metadata.recipe,
        "fingerprint": model.fingerprint,
        "aligned": metadata.aligned,
        "far": metadata.far,
        "experts": experts,
        "thresholds": {best.name: thresholds},
        "least_confidence": metadata.least_confidence,
        "settings": metadata.settings,
        "training": metadata.training,
    }


def _of_store(store: Store, model: Model) -> dict[str, Any]:
    everyone = store.people.everyone(model.stages)
    thresholds = CameraThresholds.load(store, model.best)
    calibrated = {f"{model.best.name} at {one.camera}": thresholds.at(one.identity) for one in thresholds.calibrations}
    return {
        "people": len(everyone),
        "must_enrol_again": [person.name for person in everyone if person.is_stale],
        "calibrated": calibrated,
        "threshold_at_other_cameras": thresholds.at(None),
    }
