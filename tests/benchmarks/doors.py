"""False accepts and owners accepted, through Verifier: python -m tests.benchmarks.doors [compact] [neural] [shipped]

Each data set is judged by thresholds that were fitted without it, unless `shipped` is given.
"""

import logging
import sys
from collections import defaultdict
from contextlib import suppress
from functools import cache

import cv2
import numpy as np
from msgspec.structs import replace

from edgeface import EnrolmentError, Verifier
from edgeface_export.experts.embedder import Embedder
from edgeface_export.experts.weights import Weights
from edgeface_export.starter.data_sets import scores_on
from edgeface_export.starter.thresholds import LEEWAY, Strangers
from edgeface_export.training.model_file import model_bytes
from edgeface_export.training.thresholds import neural_stage
from edgeface_runtime.common.arrays import unit
from edgeface_runtime.media.images import read_image, to_bgr
from edgeface_runtime.model.model import Model
from tests.benchmarks.common import table, workshop
from tests.benchmarks.peers import OpenCv, write_plain_sface
from tests.shared import DATA, DATA_SETS, SFACE, data_set

DRAWS, PICTURES, OPENCV_THRESHOLD = 20, 5, 0.363
CAMERA = {"camera_name": "site"}


@cache
def pictures(name):
    return {person: [read_image(path) for path in paths] for person, paths in data_set(name).items()}


def remembering(door):
    """The same pictures are judged thousands of times, so find and describe each once. Decisions are not touched."""

    def memo(work, key):
        known = {}
        return lambda *given: (
            known[key(*given)] if key(*given) in known else known.setdefault(key(*given), work(*given))
        )

    model = door.model
    door.detector.faces = memo(door.detector.faces, lambda frame, *rest: (id(frame), *rest))
    embed_alone = memo(model.embed, lambda stage, pictures: hash(pictures.tobytes()))

    def embed(stage, pictures, templates=None):
        embedded = embed_alone(stage, pictures)
        return (
            embedded
            if templates is None
            else embedded._replace(scores=model.scores(stage, embedded.vectors, templates))
        )

    model.embed = embed
    return door


def enrol_some(door, people, rng, count, first=()):
    """Empty the store and enrol `count` people. Returns each one's enrolled pictures and the others."""
    door.store.path.unlink(missing_ok=True)
    chosen = {}
    for person in [*first, *(person for person in rng.permutation(list(people)) if person not in first)]:
        own = [people[person][i] for i in rng.permutation(len(people[person]))]
        if len(chosen) < count and len(own) > PICTURES:
            with suppress(EnrolmentError):
                door.enroll(person, own[:PICTURES], **CAMERA)
                chosen[person] = own[:PICTURES], own[PICTURES:]
    return chosen


def tally(counts, door, owners, strangers):
    for person, (_, probes) in owners.items():
        counts["owner"] += [door.verify(person, image, **CAMERA).accepted for image in probes]
    for image in strangers:
        counts["stranger"] += [decision.accepted for decision in door.match(image, **CAMERA).values()]


def measure(door, people, peer_vector):
    results, rng = defaultdict(lambda: defaultdict(list)), np.random.default_rng(0)
    for _ in range(DRAWS):
        owners = enrol_some(door, people, rng, 10)
        strangers = [image for person, images in people.items() if person not in owners for image in images]
        for enrolled, probes in owners.values():
            template = unit(sum(map(peer_vector, enrolled)))
            for side, images in (("owner", probes), ("stranger", strangers)):
                results["OpenCV at 0.363"][side] += [
                    peer_vector(image) @ template >= OPENCV_THRESHOLD for image in images
                ]
        for state in ("uncalibrated", "calibrated"):
            if state == "calibrated":
                door.calibrate(**CAMERA)
            tally(results[f"{state}, 10 enrolled"], door, owners, strangers)
            counts = results[f"{state}, identify among 10"]
            counts["owner"] += [
                door.identify(image, **CAMERA).name == who for who, (_, own) in owners.items() for image in own
            ]
            counts["stranger"] += [door.identify(image, **CAMERA).accepted for image in strangers]
        for size in (5, 1):
            for person in list(owners)[size:]:
                door.remove(person)
                del owners[person]
            tally(results[f"calibrated, {size} enrolled"], door, owners, strangers)
        for size in (5, 1, 1):
            owners = enrol_some(door, people, rng, size)
            strangers = [image for person, images in people.items() if person not in owners for image in images]
            tally(results[f"uncalibrated, {size} enrolled"], door, owners, strangers)
    return results


def look_alikes(door):
    people, rng = pictures("caltech"), np.random.default_rng(0)
    opened, owners, households = defaultdict(list), [], []
    for _ in range(DRAWS):
        for one, other in (("c07", "c22"), ("c22", "c07")):
            for size, first in ((1, [one]), (3, [one, other])):
                enrolled = enrol_some(door, people, rng, size, first)
                opened[size] += [door.verify(one, image).accepted for image in people[other]]
            households.append(one in enrolled and other in enrolled)
            owners += [door.verify(one, image).accepted for image in enrolled[one][1]]
            door.remove(other)
            opened["removed"] += [door.verify(one, image).accepted for image in people[other]]
    columns = {
        "Both enrol": households,
        "Opens as the other": opened[3],
        "Owner accepted": owners,
        "Opens after removal": opened["removed"],
        "Opens, only one enrolled": opened[1],
    }
    with table("Caltech's look-alikes", *columns) as row:
        row(*(f"{np.mean(values):.1%}" for values in columns.values()))


def run(folder, kind, known):
    """`known` is what the data sets say of each stage, or None for the shipped thresholds."""
    weights, sface = Weights.starter("compact"), neural_stage(Embedder(SFACE))
    peer, vectors = OpenCv(write_plain_sface(folder / "sface.onnx"), None), {}

    def peer_vector(image):
        if id(image) not in vectors:
            # Its detector needs a margin around a tight crop.
            feature = (
                peer.embed(cv2.copyMakeBorder(to_bgr(image), *[32] * 4, cv2.BORDER_CONSTANT))
                if kind == "compact"
                else None
            )
            vectors[id(image)] = np.zeros(128) if feature is None else unit(feature[0])
        return vectors[id(image)]

    results = {}
    for name in DATA_SETS:
        path = folder / f"{kind}.onnx"
        if known:
            compact, neural = (Strangers(sets, {}).without(name).thresholds() for sets in known.values())
            compact = replace(compact, leeway=LEEWAY["compact"])
            stage = sface._replace(thresholds=replace(neural, lowerable=False)) if kind == "neural" else None
            path = folder / "left-out.onnx"
            path.write_bytes(model_bytes(weights.describing(thresholds=compact), neural=stage))
        with remembering(Verifier(path, folder / "people.db")) as door:
            results[name] = measure(door, pictures(name), peer_vector)
    with table(kind, "Case", "FAR, mean", "FAR, worst set", *(f"Owners, {name}" for name in DATA_SETS)) as row:
        for case in sorted(results["orl"], reverse=True)[: None if kind == "compact" else -1]:
            fars = [np.mean(results[name][case]["stranger"]) for name in DATA_SETS]
            row(
                case,
                f"{np.mean(fars):.3%}",
                f"{max(fars):.3%}",
                *(f"{np.mean(results[n][case]['owner']):.1%}" for n in DATA_SETS),
            )


if __name__ == "__main__":
    logging.disable()
    with workshop() as place:
        measured = None if "shipped" in sys.argv else scores_on(Model(place / "neural.onnx"), DATA)
        for model_kind in [kind for kind in ("compact", "neural") if kind in sys.argv] or ["compact", "neural"]:
            run(place, model_kind, measured)
            with remembering(Verifier(place / f"{model_kind}.onnx", place / "people.db")) as verifier:
                look_alikes(verifier)
