"""Attempts on real clips and on simulated photos: python -m tests.benchmarks.live"""

import logging
from collections import Counter
from itertools import islice

import numpy as np

from edgeface import Verifier
from edgeface_runtime.media.images import read_image
from edgeface_runtime.vision.quality import UnusableFaceError, sole_face
from tests.benchmarks.common import table, workshop
from tests.scenes import photo_slid_over, waved_photo
from tests.shared import DATA, data_set, frames_of


def attempt(door, name, frames, fps, liveness=True):
    door.store.lockouts.unlock(None)
    return door.attempt(name, [(image, index / fps) for index, image in enumerate(frames)], liveness=liveness)


def is_usable(door, image):
    try:
        return bool(sole_face(door.detector, image))
    except UnusableFaceError:
        return False


def enrol_alone(door, source):
    door.store.path.unlink(missing_ok=True)
    door.enroll("owner", source, force=True)


def clips(door):
    recorded, counts = {path: frames_of(path) for path in sorted(DATA.glob("clips/*/*"))}, Counter()
    for enrolled in recorded:
        enrol_alone(door, enrolled)
        for path, frames in recorded.items():
            if path != enrolled:
                counts[path.parent == enrolled.parent, attempt(door, "owner", frames, 30, False).accepted] += 1
    return [f"{counts[own, True]} of {counts[own, True] + counts[own, False]}" for own in (True, False)]


def photos(doors):
    """Each photo is itself enrolled, so only the head turn stands in its way."""
    pictures = [path for name in ("orl", "caltech") for paths in data_set(name).values() for path in paths]
    rng, counts = np.random.default_rng(0), [Counter() for _ in doors]
    turn = frames_of(DATA / "scenes" / "turns-head.gif")[8:19]
    under = doors[0].detector.nearest(turn[-1])
    usable = (one for one in map(read_image, rng.permutation(pictures)) if is_usable(doors[0], one))
    for number, photo in enumerate(islice(usable, 300)):
        frames = waved_photo(photo, rng, 36, steepest=(0.8, 1.2)[number % 2])
        for door, own in zip(doors, counts, strict=True):
            enrol_alone(door, [photo])
            own[attempt(door, "owner", frames, 12).reason] += 1
            if photo.ndim == 2 and number < 100:  # ORL's pictures are the size of a cut-out face.
                slide = photo_slid_over(turn, photo, under, rng.integers(2, 16))
                held = [slide[-1]] * 8
                for attack in (turn + slide + held, held + slide[::-1] + turn[::-1] + turn + slide + held):
                    own["slid", attempt(door, "owner", attack, 12).accepted] += 1
    return [
        (
            f"{c['match']} of 300",
            c["match"] + c["no_head_turn"],
            f"{c['slid', True]} of {c['slid', True] + c['slid', False]}",
        )
        for c in counts
    ]


if __name__ == "__main__":
    logging.disable()
    with workshop() as folder:
        both = [Verifier(folder / f"{kind}.onnx", folder / f"{kind}.db") for kind in ("compact", "neural")]
        with table(
            "Live attempts",
            "Model",
            "Owners' clips",
            "Strangers' clips",
            "Photos accepted",
            "Recognised",
            "Slid-in photos",
        ) as row:
            for kind, verifier, flat in zip(("compact", "neural"), both, photos(both), strict=True):
                row(kind, *clips(verifier), *flat)
