"""The steps that make the shipped files. docs/model-card.md gives the commands."""

from __future__ import annotations

import json
import logging
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
import typer
from tabulate import tabulate

from edgeface_export.common.settings import Settings
from edgeface_export.datasets.folders import read_crops
from edgeface_export.experts.embedder import Embedder
from edgeface_export.experts.recipes import STARTERS
from edgeface_export.experts.weights import Weights, starter_path
from edgeface_export.graph import detector
from edgeface_export.starter import faces as linking
from edgeface_export.starter.fairface import training_folder
from edgeface_export.starter.thresholds import COLUMNS, LEEWAY, measure_strangers
from edgeface_export.training.fitting import fit_all
from edgeface_export.training.model_file import NeuralStage
from edgeface_export.training.thresholds import SFACE_FACTS
from edgeface_runtime.common.arrays import unit
from edgeface_runtime.common.files import write_whole
from edgeface_runtime.media.folders import files_under

#: So many of FairFace's training faces show what SFace's vectors have in common.
_COMMON_FACES = 3000
app = typer.Typer(add_completion=False)


@app.command()
def faces(data: Path, fairface: Path, sface: Path, output: Path) -> None:
    """Link the pictures that may train: OUTPUT/network for `distill` and `label`, and OUTPUT/fusion for `fit`."""
    lfw, pairs = data / "lfw", data / "lfw-pairs.txt"
    linking.link_lfw(lfw, pairs, linking.TEST_FOLDS, output / "fusion")
    linking.link_lfw(lfw, pairs, linking.UNSEEN_FOLDS, output / "network" / "lfw")
    linking.link_fairface(fairface, Embedder(sface), output / "network" / "fairface")


@app.command()
def label(pictures: Path, output: Path) -> None:
    """Write what MTCNN says of each picture to OUTPUT, a .npz file for `proposer` and `landmarker`."""
    from edgeface_export.training.distillation.detector.labels import write_labels

    write_labels(files_under(pictures), output)


@app.command()
def proposer(labels: Path, steps: int = 96_000, output: Path = detector.PROPOSER) -> None:
    """Train the detector's proposal network."""
    from edgeface_export.training.distillation.detector.training import train_proposer

    train_proposer(labels, steps, output)


@app.command()
def landmarker(
    labels: Path,
    steps: int = 26_000,
    output: Path = detector.LANDMARKER,
    start: Annotated[Path | None, typer.Option(help="Go on from an earlier run's output.")] = None,
) -> None:
    """Train the detector's landmark network. Run `proposer` first."""
    from edgeface_export.training.distillation.detector.training import train_landmarker

    train_landmarker(labels, steps, output, start)


@app.command()
def fit(people: Path, network: Annotated[Path | None, typer.Option(help="From `distill`.")] = None) -> None:
    """Fit the compact starter around a network, or else the light one. Run `thresholds` next."""
    recipe, start = ("compact", Weights.load(network)) if network else ("light", None)
    crops = read_crops(people)
    weights = fit_all(crops, crops.distinct, recipe, Settings(), start=start).weights
    facts = {"choice": f"the starter weights, trained on {'FairFace and LFW' if start else 'LFW'}"}
    if start:
        facts["network"] = start.about.training["choice"]
    weights.describing(training=weights.about.training | facts).save(starter_path(recipe))


@app.command()
def thresholds(data: Path, fairface: Path, sface: Path) -> None:
    """Derive the thresholds of each starter and of SFace. No expert changes, so no fingerprint does."""
    embedder = Embedder(sface)
    vectors = linking.plain_vectors(embedder, files_under(training_folder(fairface))[:_COMMON_FACES]).data
    common = unit(vectors.mean(axis=0, dtype=np.float64)).round(6).tolist()
    strangers = measure_strangers(NeuralStage(embedder, common=tuple(common)), data, fairface)

    for recipe in STARTERS:
        fitted = msgspec.structs.replace(strangers[recipe].thresholds(), leeway=LEEWAY[recipe])
        Weights.starter(recipe).describing(thresholds=fitted).save(starter_path(recipe))
    known = {
        "limits": msgspec.to_builtins(strangers["sface"].thresholds()),
        "signature": embedder.signature.astype(float).round(3).tolist(),
        "common": common,
    }
    write_whole(SFACE_FACTS, json.dumps(known).encode() + b"\n")
    for name, own in strangers.items():
        print(f"\n{name}\n\n{tabulate(own.report(), COLUMNS, 'github', disable_numparse=True)}")


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    app()
