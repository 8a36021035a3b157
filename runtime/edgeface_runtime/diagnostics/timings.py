"""What each step from a frame to a score costs on this board."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial
from statistics import median

from edgeface_runtime.matching.probe import Probe
from edgeface_runtime.model.model import Model
from edgeface_runtime.vision.detector import SMALLEST_IN_STREAM, Detector
from edgeface_runtime.vision.embedding import pictures_for
from edgeface_runtime.vision.tracker import View

_REPEATS = 9


def _milliseconds(work: Callable[[], object]) -> float:
    seconds = []
    for _ in range(_REPEATS):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return round(1000 * median(seconds), 2)


def timings(model: Model, detector: Detector, view: View) -> dict[str, float]:
    frame, face = view
    steps: dict[str, Callable[[], object]] = {}
    if detector.takes_frames:
        steps["find"] = partial(detector.nearest, frame, SMALLEST_IN_STREAM)
    if face:
        if detector.takes_frames:
            steps["track"] = partial(detector.track, frame, face)
        for stage in model.stages:
            experts = "experts" if stage is model.cheapest else "expert"
            steps[f"{stage.name} {experts}"] = partial(model.embed, stage, pictures_for(stage, face))
        vectors = Probe(model, face).whole_vector()[None]
        steps["score"] = partial(model.compare, vectors, vectors)
    return {step: _milliseconds(work) for step, work in steps.items()}
