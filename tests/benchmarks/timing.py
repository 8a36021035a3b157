"""What the timed benchmarks share."""

import time
from contextlib import suppress

import cv2
import numpy as np

from edgeface import EnrolmentError, Verifier
from tests.shared import data_set

CALTECH = data_set("caltech")


def mean_ms(work, items):
    items = list(items)
    work(items[0])
    start = time.perf_counter()
    for item in items:
        work(item)
    return 1000 * (time.perf_counter() - start) / len(items)


def raced(contestants, items, rounds=5):
    """Mean times, taken in turns on parts of the items, so that a slow spell of the machine hits everyone."""
    return np.mean([[mean_ms(work, items[i::rounds]) for work in contestants] for i in range(rounds)], axis=0).tolist()


def enrolled(folder, model, names, store):
    door = Verifier(folder / f"{model}.onnx", folder / store)
    for name in names:
        with suppress(EnrolmentError):
            door.enroll(name, CALTECH[name][:5])
    return door


def widened(frame, size):
    """The frame scaled to that height, on a wider canvas if need be."""
    scaled = cv2.resize(frame, (size[1] * 4 // 3, size[1]), interpolation=cv2.INTER_CUBIC)
    side = (size[0] - scaled.shape[1]) // 2
    return cv2.copyMakeBorder(scaled, 0, 0, side, side, cv2.BORDER_REPLICATE)
