"""Rebuild the shipped starter weights and SFace's thresholds.

    python -m edgeface_export.starter LFW SFACE.onnx SITE SITE SITE...

Experts and fusion come from LFW alone. The sites, one camera each, only set thresholds.
"""

from __future__ import annotations

import argparse
import json
import logging
import math
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path

import numpy as np

from edgeface_export.dataset import read_crops, read_through
from edgeface_export.exporter import DEFAULT_FAR, model_bytes
from edgeface_export.limits import SFACE_LIMITS, Trials, from_sites, leave_each_site_out
from edgeface_export.neural import Embedder
from edgeface_export.settings import Settings
from edgeface_export.training import fit_all
from edgeface_export.weights import STARTER
from edgeface_runtime.errors import DataError
from edgeface_runtime.files import write_whole
from edgeface_runtime.folders import people_in
from edgeface_runtime.live import guided
from edgeface_runtime.live.session import sightings
from edgeface_runtime.metadata import LIGHT, NEURAL
from edgeface_runtime.model import Model
from edgeface_runtime.quality import Quality
from edgeface_runtime.sources import is_still, open_source
from edgeface_runtime.tracker import Tracker


def _video_trials(model: Model, files: dict[str, list[Path]]) -> dict[str, Trials]:
    """A template from each clip, against every fourth good frame of the other clips."""
    clips = [(person, path) for person, paths in enumerate(files.values()) for path in paths]
    templates, probes, origins = [], [], []
    for number, (_, path) in enumerate(clips):
        clip = open_source(path)
        enrolled = guided.collect(model, clip.frames(), math.inf, None)
        if isinstance(enrolled, str):
            raise DataError(f"{path}: {enrolled}")
        templates.append(np.mean([model.describe(face) for face in enrolled], axis=0))
        for face, _, _ in islice(sightings(Tracker(model.finder), clip.frames()), 0, None, 4):
            if face and not Quality.of(face).live_fault:
                probes.append(model.describe(face))
                origins.append(number)
    owners = np.array([person for person, _ in clips])
    own, other_clip = owners[origins, None] == owners, np.array(origins)[:, None] != np.arange(len(clips))
    scores, between = (model.scores(np.array(rows), np.array(templates)) for rows in (probes, templates))
    apart = owners[:, None] != owners
    return {
        stage: Trials(s[own & other_clip], s[~own], between[stage][apart], video=True) for stage, s in scores.items()
    }


def site_trials(model: Model, site: Path) -> dict[str, Trials]:
    files, skipped = people_in(site)
    if not is_still(next(iter(files.values()))[0]):
        return _video_trials(model, files)
    seen = read_through(model, files, skipped, model.describe)
    return {
        stage: Trials.run(model, stage, seen.data[seen.distinct], seen.people[seen.distinct])
        for stage in (LIGHT, NEURAL)
    }


def rebuild(lfw: Path, sface: Path, sites: list[Path]) -> None:
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    faces, embedder = read_crops(lfw), Embedder(sface)
    weights = fit_all(faces, faces.distinct, "light", Settings()).weights
    model = Model(model_bytes(weights, embedder=embedder))
    measured = {site.name: site_trials(model, site) for site in sites}
    trials = {stage: {name: site[stage] for name, site in measured.items()} for stage in (LIGHT, NEURAL)}
    training = weights.about.training | {"choice": "the starter weights, trained on LFW"}
    replace(weights, about=replace(weights.about, limits=from_sites(trials[LIGHT]), training=training)).save(STARTER)
    known = {
        "limits": asdict(from_sites(trials[NEURAL])),
        "signature": embedder.signature.astype(float).round(3).tolist(),
    }
    write_whole(SFACE_LIMITS, json.dumps(known).encode() + b"\n")
    print(json.dumps({stage: leave_each_site_out(sites, DEFAULT_FAR) for stage, sites in trials.items()}, indent=2))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for argument, count in (("lfw", None), ("sface", None), ("sites", "+")):
        parser.add_argument(argument, type=Path, nargs=count)
    rebuild(**vars(parser.parse_args()))
