"""Guided enrolment: several sharp, varied frames of one person from a camera or a clip."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from edgeface_runtime.common.arrays import Image
from edgeface_runtime.liveness.prompts import MOVE_HEAD_SLOWLY, REMEDIES, OnPrompt, Prompter
from edgeface_runtime.matching.probe import Probe
from edgeface_runtime.media.frames import Frame
from edgeface_runtime.media.images import is_black, is_dim
from edgeface_runtime.model.model import Model
from edgeface_runtime.vision.detector import FARTHEST, Detector
from edgeface_runtime.vision.face import Face
from edgeface_runtime.vision.quality import Fault, Quality, UnusableFaceError, prominent_faces, sole_of
from edgeface_runtime.vision.tracker import require_frames

#: So many faces are chosen, out of the best of each of so many slots of so many seconds.
_WANTED, _SLOTS, _SLOT_SECONDS = 8, 16, 0.2
#: A dark frame within so many seconds of a good one is an infrared camera's unlit frame.
_UNLIT_SECONDS = 0.5
#: Takes the share of the good frames that have been seen, from 0 to 1.
OnProgress = Callable[[float], None]


class _Candidate(NamedTuple):
    probe: Probe
    merit: float


class GuidedCapture:
    def __init__(
        self, model: Model, detector: Detector, timeout: float = math.inf, on_prompt: OnPrompt | None = None
    ) -> None:
        require_frames(detector)
        self._model, self._detector, self._timeout, self._prompter = model, detector, timeout, Prompter(on_prompt)
        self._best_by_slot: dict[int, _Candidate] = {}
        self._faults: Counter[Fault] = Counter()
        self._start: float | None = None
        self._good_at = -math.inf
        self.is_done = False
        #: The last frame's nearest face, and what the person should do.
        self.face: Face | None = None
        self.prompt: str | None = None

    def feed(self, frame: Frame) -> None:
        self._start = frame.time if self._start is None else self._start
        elapsed = frame.time - self._start
        self.is_done = elapsed > self._timeout or len(self._best_by_slot) > _SLOTS
        if not self.is_done:
            self._take(frame, slot=int(elapsed / _SLOT_SECONDS))
            self._prompter.offer(self.prompt, frame.time)

    def run(self, frames: Iterable[Frame], on_progress: OnProgress | None = None) -> None:
        for frame in frames:
            self.feed(frame)
            if on_progress:
                on_progress(min(1.0, len(self._best_by_slot) / _SLOTS))
            if self.is_done:
                break

    def chosen(self) -> list[Probe]:
        """Raises UnusableFaceError, with the commonest fault, if no frame would do."""
        if not self._best_by_slot:
            faults = sorted(self._faults, key=lambda fault: fault.value)
            raise UnusableFaceError(max(faults, key=self._faults.__getitem__, default=Fault.NO_FACE))
        best_first = sorted(self._best_by_slot.values(), key=lambda one: -one.merit)
        return self._varied([one.probe for one in best_first])

    def _take(self, frame: Frame, slot: int) -> None:
        try:
            found = self._good_face(frame.image)
        except UnusableFaceError as error:
            self._faults[error.fault] += 1
            is_unlit = error.fault is Fault.TOO_DARK and frame.time - self._good_at < _UNLIT_SECONDS
            self.prompt = self.prompt if is_unlit else REMEDIES[error.fault]
        else:
            self._best_by_slot[slot] = max(self._best_by_slot.get(slot, found), found, key=lambda one: one.merit)
            self._good_at, self.prompt = frame.time, MOVE_HEAD_SLOWLY

    def _good_face(self, image: Image) -> _Candidate:
        faces = [] if is_black(image) else prominent_faces(self._detector, image, FARTHEST)
        self.face = faces[0] if faces else None
        if not faces and is_dim(image):
            raise UnusableFaceError(Fault.TOO_DARK)
        face = sole_of(faces)
        quality = Quality.of(face)
        if quality.live_fault:
            raise UnusableFaceError(quality.live_fault)
        probe = Probe(self._model, face)
        if not probe.is_clear:
            raise UnusableFaceError(Fault.UNCLEAR)
        return _Candidate(probe, quality.merit)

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
