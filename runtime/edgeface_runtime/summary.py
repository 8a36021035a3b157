"""What `info` shows."""

from __future__ import annotations

from contextlib import closing
from typing import Any

from edgeface_runtime.files import PathLike
from edgeface_runtime.metadata import FORMAT
from edgeface_runtime.model import Model
from edgeface_runtime.store import calibrations, people
from edgeface_runtime.store.database import Database


def summary(path: PathLike, store: PathLike | None) -> dict[str, Any]:
    model = Model(path)
    meta = model.meta
    facts = {
        "model": model.label,
        "format": FORMAT,
        "recipe": meta.recipe,
        "fingerprint": meta.fingerprint,
        "aligned": meta.aligned,
        "far": meta.far,
        "experts": {e.name: {"size": e.size, "weight": e.weight, "fingerprint": e.fingerprint} for e in meta.experts},
        "thresholds": {
            stage.name: {
                "default": stage.default_threshold,
                "floor": stage.limits.lowest.at(stage.far),
                "evidence": stage.limits.evidence,
            }
            for stage in model.stages
        },
        "settings": meta.settings,
        "training": meta.training,
    }
    if store:
        with closing(Database(store)) as database:
            everyone, curves = people.everyone(database, model.stages), calibrations.load(database, meta)
        fars = {stage.name: stage.far for stage in model.stages}
        facts["store"] = {
            "people": len(everyone),
            "must_enrol_again": [person.name for person in everyone if not person.samples],
            "calibrated": {f"{stage} at {camera}": curve.at(fars[stage]) for (stage, camera), curve in curves.items()},
        }
    return facts
