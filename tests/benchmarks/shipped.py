"""At the shipped thresholds: python -m tests.benchmarks.shipped [lfw] [owners] [sharing] [refusals] [groups]

`refusals` and `groups` need FairFace, in the folder that EDGEFACE_FAIRFACE names.
"""

import logging
import os
import sys
import zlib
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

import numpy as np

from edgeface import NoFaceError, Verifier
from edgeface_export.datasets.folders import read_vectors
from edgeface_export.datasets.pairs import read_pairs
from edgeface_export.evaluation.comparisons import FUSED, score_pairs
from edgeface_export.evaluation.metrics import Roc, accepted
from edgeface_export.starter.data_sets import Scores, padded
from edgeface_export.starter.faces import TEST_FOLDS
from edgeface_export.starter.fairface import FairFace
from edgeface_export.starter.measuring import measure
from edgeface_runtime.media.folders import Folder, people_in
from edgeface_runtime.media.images import read_image
from edgeface_runtime.model.model import Model
from edgeface_runtime.vision.embedding import detector_of
from tests.benchmarks.common import table, workshop
from tests.benchmarks.doors import PICTURES, enrol_some, remembering
from tests.conditions import COMMON_KINDS, FURTHER_KINDS, UNSEEN_KINDS
from tests.shared import DATA, DATA_SETS, data_set

DRAWS = 5


def best_accuracy(scores, same):
    false, true = Roc(scores, same).rates()
    return (same.mean() * true + (1 - same.mean()) * (1 - false)).max()


def accepts(door, enrolled, probe):
    door.store.path.unlink(missing_ok=True)
    try:
        door.enroll("owner", [enrolled])
    except NoFaceError:
        return None
    return door.verify("owner", probe).accepted


def lfw(folder):
    """A pair with a missed or refused face counts as rejected."""
    listed = read_pairs(DATA / "lfw-pairs.txt", people_in(DATA / "lfw").people)
    pairs, model = [pair for pair in listed if pair.fold < TEST_FOLDS], Model(folder / "neural.onnx")
    faces = read_vectors(Folder({"all": sorted({path for pair in pairs for path in pair.paths})}, []), model)
    rows, vectors = {path: row for row, path in enumerate(faces.paths)}, np.pad(faces.data, ((0, 1), (0, 0)))
    first, second = np.array([[rows.get(path, len(rows)) for path in pair.paths] for pair in pairs]).T
    same = np.array([pair.people[0] == pair.people[1] for pair in pairs])
    scores = score_pairs(model, vectors, first, second)
    with table("LFW folds 1 and 2, at the best threshold", "Score", "Pair accuracy") as row:
        for name in ("network", FUSED, "neural"):
            row(name, f"{best_accuracy(scores[name], same):.2%}")
    with table("Their same-person pairs, through Verifier", "Model", "Accepted", "Could not be enrolled") as row:
        for kind in ("compact", "neural"):
            with Verifier(folder / f"{kind}.onnx", folder / "people.db") as door:
                outcomes = [accepts(door, *pair.paths) for pair in pairs if pair.people[0] == pair.people[1]]
            row(kind, f"{outcomes.count(True) / len(outcomes):.1%}", f"{outcomes.count(None) / len(outcomes):.1%}")


def owners(folder):
    """Everyone is enrolled in one store. Of the faces that are found, a refused one counts as rejected."""
    columns = ("Accepted", "Refused", "No face found", "Enrolments refused")
    with table("Owners, through Verifier", "Data set", *columns) as row:
        for name in (*DATA_SETS, "yaleb"):
            read = (lambda path: padded(read_image(path))) if name == "yaleb" else read_image
            people = {person: [read(path) for path in paths] for person, paths in data_set(name).items()}
            rng, reasons = np.random.default_rng(0), Counter()
            tries, enrolled = DRAWS * sum(len(images) > PICTURES for images in people.values()), 0
            with remembering(Verifier(folder / "compact.onnx", folder / "people.db")) as door:
                for _ in range(DRAWS):
                    for person, (_, probes) in enrol_some(door, people, rng, len(people)).items():
                        enrolled += 1
                        reasons.update(door.verify(person, image).reason for image in probes)
            missed = reasons.pop("no_face", 0)
            found = reasons.total()
            refused = found - reasons["match"] - reasons["mismatch"]
            shares = (reasons["match"] / found, refused / found, missed / (found + missed))
            row(name, *(f"{share:.1%}" for share in shares), f"{tries - enrolled} of {tries}")


def altering(model, condition):
    detector = detector_of(model)

    def prepare(image):
        face = detector.subject(image)
        return condition(image, face, np.random.default_rng(zlib.crc32(image.tobytes()))) if face else image

    return prepare


def rates(model, stage, faces):
    """The FAR, with one or five pictures enrolled if that is higher, and the owners accepted with five."""
    most = np.unique(faces.people[faces.clear], return_counts=True)[1].max(initial=0)
    scores = {count: Scores.of(model, stage, faces, count) for count in (1, 5) if most > count}
    fars = [accepted(own.impostor, stage.default_threshold) for own in scores.values() if len(own.impostor)]
    return max(fars, default=np.nan), accepted(scores[5].genuine, stage.default_threshold) if 5 in scores else np.nan


def over_sets(summary, rates, decimals):
    """Of the data sets that have judged faces."""
    measured = rates[np.isfinite(rates)]
    return f"{summary(measured):.{decimals}%}" if len(measured) else "-"


def sharing(folder):
    """Everyone has the condition, enrolled or not. The rates are among the judged faces, without the look-alikes."""
    neural, light = Model(folder / "neural.onnx"), Model(folder / "light.onnx")
    sets = [Folder({person: paths[:10] for person, paths in data_set(name).items()}, []) for name in DATA_SETS]
    pictures = sum(len(paths) for one in sets for paths in one.people.values())
    columns = [f"{kind}: {what}" for kind in ("compact", "neural", "light") for what in ("FAR", "worst set", "owners")]
    common = defaultdict(list)
    with table("Strangers who share something", "Everyone has", "Not judged", *columns) as row:
        for name, condition in (COMMON_KINDS | FURTHER_KINDS | UNSEEN_KINDS).items():
            by_neural = [measure(neural, one, altering(neural, condition)) for one in sets]
            by_light = [measure(light, one, altering(light, condition)) for one in sets]
            cells = [f"{1 - sum(faces.clear.sum() for faces in by_neural) / pictures:.1%}"]
            for kind, model, stage, measured in (
                ("compact", neural, neural.cheapest, by_neural),
                ("neural", neural, neural.best, by_neural),
                ("light", light, light.best, by_light),
            ):
                fars, accept_rates = np.array([rates(model, stage, faces) for faces in measured]).T
                cells += [over_sets(np.mean, fars, 3), over_sets(np.max, fars, 3), over_sets(np.mean, accept_rates, 0)]
                if name in COMMON_KINDS:
                    common[kind].extend(fars)
            row(name, *cells)
    with table(f"Over the first {len(COMMON_KINDS)} kinds", "Model", "FAR, mean", "FAR, worst set") as row:
        for kind, fars in common.items():
            row(kind, *(over_sets(summary, np.array(fars), 3) for summary in (np.mean, np.max)))


@cache
def fairface(folder):
    return FairFace.of(Model(folder / "neural.onnx"), Path(os.environ["EDGEFACE_FAIRFACE"]))


def refused(faces, rows=True):
    frontal = faces.frontal & rows
    return f"{(~faces.clear[frontal]).mean():.1%} of {frontal.sum()}"


def refusals(folder):
    model = Model(folder / "compact.onnx")
    with table("Frontal faces refused for low confidence", "Data set", "Refused") as row:
        for name in (*DATA_SETS, "yaleb"):
            row(name, refused(measure(model, people_in(DATA / name), padded if name == "yaleb" else None)))
        row("FairFace", refused(fairface(folder).faces))


def groups(folder):
    faces = fairface(folder)
    repeats, ages = faces.repeats(), sorted(set(faces.ages.tolist()), key=lambda age: (len(age), age))
    with table("FairFace", "Group", "Frontal faces refused", "Pairs", "FAR, compact", "FAR, SFace") as row:
        for name, rows in (faces.groups() | {f"Ages {age}": faces.ages == age for age in ages}).items():
            cells = []
            for stage in faces.model.stages:
                strangers, every = (faces.impostor_scores(stage, rows, mask) for mask in (repeats, repeats & False))
                far, far_of_every = (accepted(scores, stage.default_threshold) for scores in (strangers, every))
                cells.append(f"{far:.3%} ({far_of_every:.3%})")
            row(name, refused(faces.faces, rows), f"{len(strangers):,}", *cells)


if __name__ == "__main__":
    logging.disable()
    with workshop() as place:
        for part in (lfw, owners, sharing, refusals, groups):
            if part.__name__ in (sys.argv[1:] or [part.__name__]):
                part(place)
