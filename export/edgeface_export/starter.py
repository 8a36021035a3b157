"""Rebuild the shipped starter weights and SFace's thresholds.

    python -m edgeface_export.starter LFW SFACE.onnx SITE SITE SITE...

Experts and fusion come from LFW alone. The sites, one camera each, only set thresholds.
"""

from __future__ import annotations

import json
import logging
from dataclasses import asdict, replace
from pathlib import Path

import typer

from edgeface_export.dataset import read_crops, read_through
from edgeface_export.exporter import DEFAULT_FAR, model_bytes
from edgeface_export.limits import SFACE_LIMITS, Trials, from_sites, leave_each_site_out
from edgeface_export.neural import Embedder
from edgeface_export.settings import Settings
from edgeface_export.training import fit_all
from edgeface_export.weights import STARTER
from edgeface_runtime.files import write_whole
from edgeface_runtime.folders import people_in
from edgeface_runtime.metadata import LIGHT, NEURAL
from edgeface_runtime.model import Model


def rebuild(lfw: Path, sface: Path, sites: list[Path]) -> None:
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    faces, embedder = read_crops(lfw), Embedder(sface)
    weights = fit_all(faces, faces.distinct, "light", Settings()).weights
    model = Model(model_bytes(weights, embedder=embedder))
    seen = {site.name: read_through(model, *people_in(site), model.describe) for site in sites}
    trials = {
        stage: {name: Trials.run(model, stage, site.data[site.distinct], site.people[site.distinct]) for name, site in seen.items()}
        for stage in (LIGHT, NEURAL)
    }
    training = weights.about.training | {"choice": "the starter weights, trained on LFW"}
    replace(weights, about=replace(weights.about, limits=from_sites(trials[LIGHT]), training=training)).save(STARTER)
    known = {"limits": asdict(from_sites(trials[NEURAL])), "signature": embedder.signature.astype(float).round(3).tolist()}
    write_whole(SFACE_LIMITS, json.dumps(known).encode() + b"\n")
    print(json.dumps({stage: leave_each_site_out(sites, DEFAULT_FAR) for stage, sites in trials.items()}, indent=2))


if __name__ == "__main__":
    typer.run(rebuild)
