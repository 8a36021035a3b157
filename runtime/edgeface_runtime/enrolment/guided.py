"""Guided enrolment: several sharp, varied frames of one person from a camera or a clip."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from edgeface_runtime.common.arrays import Image
from edgeface_runtime.liveness.prompts import MOVE_HEAD_SLOWLY, REMEDIES, OnPrompt, Prompter
from edgeface_runtime.matching.probe import Probe
from edgeface_runtime.media.frames import Frame
from edgeface_runtime.media.images import is_black, is_dim
from edgeface_runtime.model.model import Model
from edgeface_runtime.vision.detector import SMALLEST_IN_STREAM, Detector
from edgeface_runtime.vision.quality import Fault, Quality, UnusableFaceError, sole_face

#: So many faces are chosen, out of the best of each of so many slots of so many seconds.
_WANTED, _SLOTS, _SLOT_SECONDS = 8, 16, 0.2


class _Candidate(NamedTuple):
    probe: Probe
    merit: float


def _good_face(model: Model, detector: Detector, image: Image) -> _Candidate:
    try:
        face = sole_face(detector, image, SMALLEST_IN_STREAM)
    except UnusableFaceError as error:
        if error.fault is Fault.NO_FACE and is_dim(image):
            raise UnusableFaceError(Fault.TOO_DARK) from None
        raise
    quality = Quality.of(face)
    if quality.live_fault:
        raise UnusableFaceError(quality.live_fault)
    probe = Probe(model, face)
    if not probe.is_clear:
        raise UnusableFaceError(Fault.UNCLEAR)
    return _Candidate(probe, quality.merit)


class GuidedCapture:
    def __init__(self, model: Model, detector: Detector, on_prompt: OnPrompt | None = None) -> None:
        self._model, self._detector, self._prompter = model, detector, Prompter(on_prompt)
        self._best_by_slot: dict[int, _Candidate] = {}
        self._faults: Counter[Fault] = Counter()

    def run(self, frames: Iterable[Frame], timeout: float) -> list[Probe]:
        """The chosen faces. Raises UnusableFaceError, with the commonest fault, if no frame would do."""
        start = None
        for frame in frames:
            start = frame.time if start is None else start
            if frame.time - start > timeout or len(self._best_by_slot) > _SLOTS:
                break
            self._take(frame, slot=int((frame.time - start) / _SLOT_SECONDS))
        if not self._best_by_slot:
            faults = sorted(self._faults, key=lambda fault: fault.value)
            raise UnusableFaceError(max(faults, key=self._faults.__getitem__, default=Fault.NO_FACE))
        best_first = sorted(self._best_by_slot.values(), key=lambda one: -one.merit)
        return self._varied([one.probe for one in best_first])

    def _take(self, frame: Frame, slot: int) -> None:
        if is_black(frame.image):
            self._faults[Fault.TOO_DARK] += 1
            if not self._best_by_slot:  # Otherwise it is an infrared camera's unlit frame.
                self._prompter.offer(REMEDIES[Fault.TOO_DARK], frame.time)
            return
        try:
            found = _good_face(self._model, self._detector, frame.image)
        except UnusableFaceError as error:
            self._faults[error.fault] += 1
            self._prompter.offer(REMEDIES[error.fault], frame.time)
        else:
            self._best_by_slot[slot] = max(self._best_by_slot.get(slot, found), found, key=lambda one: one.merit)
            self._prompter.offer(MOVE_HEAD_SLOWLY, frame.time)

    def _varied(self, probes: list[Probe]) -> list[Probe]:
        """The best face, then each time the one least like those already chosen."""
        model, stage = self._model, self._model.cheapest
        vectors = np.vstack([probe.vectors(stage) for probe in probes])
        scores = model.scores(stage, vectors, vectors)
        chosen = [0]
        while len(chosen) < min(_WANTED, len(probes)):
            likeness = scores[chosen].max(axis=0)
            likeness[chosen] = np.inf
            chosen.append(int(likeness.argmin()))
        return [probes[index] for index in chosen]
