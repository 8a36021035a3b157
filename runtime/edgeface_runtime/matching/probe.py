"""The face that is being checked."""

from __future__ import annotations

import copy
from collections.abc import Sequence

import numpy as np

from edgeface_runtime.common.arrays import Array
from edgeface_runtime.model.model import Embedded, Model
from edgeface_runtime.model.stage import Stage
from edgeface_runtime.vision.embedding import pictures_for, without_frame
from edgeface_runtime.vision.face import Face
from edgeface_runtime.vision.quality import Fault, UnusableFaceError


class Probe:
    """Each stage runs on it when it is first needed, and once."""

    def __init__(self, model: Model, face: Face) -> None:
        self._model, self.face = model, face
        self._vectors: dict[str, Array] = {}
        self._confidence = 1.0

    @classmethod
    def of_frames(cls, frames: Sequence[Probe]) -> Probe:
        """Several frames of one face, the best first. The cheapest stage sees them all, and any other the best one."""
        best = frames[0]
        cheapest = best._model.cheapest
        joined = cls(best._model, best.face)
        joined._vectors[cheapest.name] = np.vstack([frame.vectors(cheapest) for frame in frames])
        joined._confidence = min(frame._confidence for frame in frames)
        return joined

    def without_frame(self) -> Probe:
        """A copy that costs little memory to keep. It shares this one's vectors."""
        kept = copy.copy(self)
        kept.face = without_frame(self._model, self.face)
        return kept

    @property
    def is_clear(self) -> bool:
        """Whether the face says enough to be enrolled or judged."""
        least = self._model.metadata.least_confidence
        if least:
            self.vectors(self._model.cheapest)
        return self._confidence >= least

    def vectors(self, stage: Stage) -> Array:
        """One row for each frame."""
        if stage.name not in self._vectors:
            self._run(stage)
        return self._vectors[stage.name]

    def mean_vector(self, stage: Stage) -> Array:
        mean: Array = self.vectors(stage).mean(axis=0)
        return mean

    def whole_vector(self) -> Array:
        """With the columns of every stage."""
        vector: Array = np.sum([self.mean_vector(stage) for stage in self._model.stages], axis=0)
        return vector

    def sample(self) -> Array:
        """The vector to enrol. Raises UnusableFaceError if the face is unclear."""
        if not self.is_clear:
            raise UnusableFaceError(Fault.UNCLEAR)
        return self.whole_vector()

    def scores(self, stage: Stage, templates: Array) -> Array:
        """One row for each frame, and one column for each template."""
        if stage.name in self._vectors:
            return self._model.scores(stage, self._vectors[stage.name], templates)
        scores = self._run(stage, templates).scores
        assert scores is not None
        return scores

    def _run(self, stage: Stage, templates: Array | None = None) -> Embedded:
        embedded = self._model.embed(stage, pictures_for(stage, self.face), templates)
        self._vectors[stage.name] = embedded.vectors
        if embedded.confidence is not None:
            self._confidence = embedded.confidence.item()
        return embedded
