"""The detector, the data sets and LFW: python -m tests.benchmarks.accuracy [detector] [sets] [lfw]"""

import logging
import sys

import numpy as np

import edgeface
from edgeface_export.common.settings import Settings
from edgeface_export.datasets.folders import read_crops, read_subjects
from edgeface_export.datasets.pairs import read_pairs
from edgeface_export.evaluation.comparisons import FUSED, score_pairs
from edgeface_export.evaluation.metrics import fold_accuracy
from edgeface_export.graph.assemble import detector_alone
from edgeface_export.starter.faces import UNSEEN_FOLDS
from edgeface_export.training.fitting import fit_all
from edgeface_export.training.held_out import embed_crops
from edgeface_export.training.model_file import model_bytes
from edgeface_runtime.media.folders import people_in
from edgeface_runtime.model.model import Model
from tests.benchmarks.common import table, workshop
from tests.shared import DATA, DATA_SETS, unseen_lfw


def detector(folder):
    with table("The detector", "Set", "Pictures", "No face found") as row:
        folders = {name: people_in(DATA / name) for name in DATA_SETS} | {"lfw": unseen_lfw()}
        for name, people in folders.items():
            faces = read_subjects(people, detector_alone(), lambda face: face.crop)
            row(name, len(faces.paths) + len(faces.faceless), len(faces.faceless))


def sets(folder):
    columns = ("compact", "network", "light", "texture", "cfifc", "best region", "neural")
    with table("Accepted at 0.1% FAR, 3 enrolled pictures", "Set", *columns) as row:
        for name in DATA_SETS:
            compact, light, neural = (
                edgeface.evaluate(folder / f"{kind}.onnx", DATA / name, enrolled=3)
                for kind in ("compact", "light", "neural")
            )
            rates = {expert: own["0.1%"] for expert, own in (neural.experts | light.experts).items()}
            rates["best region"] = max(rates[expert] for expert in ("forehead", "nose", "left_eye"))
            cells = {expert: f"{rate:.1%}" for expert, rate in rates.items()}
            cells |= {
                one: str(result.accept_at_far["0.1%"]).partition(";")[0]
                for one, result in (("compact", compact), ("light", light))
            }
            row(name, *(cells[column] for column in columns))


def lfw(folder):
    """A light model for each fold that the detector never saw, fitted without its people. A missed face is rejected."""
    faces = read_crops(DATA / "lfw")
    listed = read_pairs(DATA / "lfw-pairs.txt", people_in(DATA / "lfw").people)
    pairs = [pair for pair in listed if pair.fold < UNSEEN_FOLDS]
    rows = {path: number for number, path in enumerate(faces.paths)}
    first, second = np.array([[rows.get(path, len(rows)) for path in pair.paths] for pair in pairs]).T
    folds, same = np.array([(pair.fold, pair.people[0] == pair.people[1]) for pair in pairs]).T
    scores = {}
    for fold in range(UNSEEN_FOLDS):
        tested = {person for pair in pairs if pair.fold == fold for person in pair.people}
        left_out = np.isin(np.array(faces.names)[faces.people], list(tested))
        # Two pictures are filed under two names each, so the pictures are left out as well as the names.
        left_out |= np.isin(faces.digests, np.array(faces.digests)[left_out])
        weights = fit_all(faces, faces.distinct[~left_out[faces.distinct]], "light", Settings()).weights
        model = Model(model_bytes(weights))
        vectors = np.zeros((len(rows) + 1, model.size), np.float32)  # The last row stands for a missed face.
        vectors[np.flatnonzero(left_out)] = embed_crops(model, faces.data, np.flatnonzero(left_out))
        for name, own in score_pairs(model, vectors, first[folds == fold], second[folds == fold]).items():
            scores.setdefault(name, []).extend(own)
    with table("LFW pair accuracy", "Score", "Accuracy", "Standard error") as row:
        for name, own in scores.items():
            by_fold = fold_accuracy(np.array(own), same.astype(bool), folds)
            label = "light" if name == FUSED else name
            row(label, f"{by_fold.mean():.2%}", f"{by_fold.std(ddof=1) / np.sqrt(UNSEEN_FOLDS):.2%}")


if __name__ == "__main__":
    logging.disable()
    with workshop() as place:
        for part in (detector, sets, lfw):
            if part.__name__ in (sys.argv[1:] or [part.__name__]):
                part(place)
