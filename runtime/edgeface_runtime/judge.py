"""From a face to a decision: the false-accept budget, the cascade, and each person's threshold."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from statistics import median

import numpy as np

from edgeface_runtime.arrays import Array
from edgeface_runtime.decision import Decision
from edgeface_runtime.face import Face
from edgeface_runtime.gallery import Gallery
from edgeface_runtime.metadata import LIGHT, NEURAL, Stage
from edgeface_runtime.model import Model

#: A person's threshold lies at least this many deviations above their closest enrolled neighbour's score.
RIVAL_MARGIN = 1.0


class Probe:
    """One or more views of a face, the best first. The neural expert runs on demand, once, on the best view."""

    def __init__(self, model: Model, faces: Sequence[Face], light: Array | None = None) -> None:
        self._model = model
        self.face = faces[0]
        self.light = model.embed(np.array([face.crop for face in faces])) if light is None else light

    @cached_property
    def neural(self) -> Array:
        return self._model.embed_neural(self.face.portrait)[None]

    def vectors(self, stage: str) -> Array:
        return self.light if stage == LIGHT else self.neural


class Judge:
    def __init__(self, model: Model, gallery: Gallery) -> None:
        self._model, self._gallery = model, gallery
        experts = tuple(expert.name for expert in model.meta.experts)
        self._ran = {LIGHT: tuple(name for name in experts if name != NEURAL), NEURAL: experts}
        self._rivals: dict[tuple[int, str], tuple[int, float] | None] = {}
        self._rivals_version = gallery.version

    def base_threshold(self, stage: Stage, camera: str, chances: int = 1) -> float:
        """The budget is split over a stranger's chances: the people on the list times the looks of an attempt."""
        return self._gallery.calibrated.get((stage.name, camera), stage.limits.default).at(stage.far / chances)

    def rival(self, row: int, stage: Stage) -> tuple[int, float] | None:
        """The enrolled person most like this one, and the threshold that keeps them out."""
        if self._rivals_version != self._gallery.version:
            self._rivals, self._rivals_version = {}, self._gallery.version
        if (row, stage.name) not in self._rivals:
            closest = self._gallery.closest(self._gallery.templates[row], stage.name, but=row)
            self._rivals[row, stage.name] = closest and (closest[0], closest[1] + RIVAL_MARGIN * stage.limits.spread)
        return self._rivals[row, stage.name]

    def decide(self, probe: Probe, row: int | None, looks: int = 1) -> Decision:
        """Verify against one row of the gallery, or with None against all. Only the last stage can reject."""
        gallery = self._gallery
        chances = looks * (len(gallery) if row is None else 1)
        for stage in self._model.stages:
            vectors = probe.vectors(stage.name)
            claimed = row
            if claimed is None:
                closest = gallery.closest(vectors.mean(axis=0), stage.name)
                assert closest, "identify needs someone enrolled"
                claimed = closest[0]
            other, raised = self.rival(claimed, stage) or (claimed, -1.0)
            threshold = max(self.base_threshold(stage, probe.face.camera, chances), raised)
            scores = self._model.scores(vectors, gallery.templates[[claimed, other]])[stage.name]
            if not np.isfinite(scores).all():
                return Decision.unjudged(None if row is None else gallery.names[row], "no_face")
            score, rival_score = (median(column) for column in scores.T.tolist())
            if other != claimed:  # A face must also be more like the claimed person than like their neighbour.
                threshold = max(threshold, rival_score + 1e-6)
            if score >= threshold:
                return Decision(True, gallery.names[claimed], score, threshold, "match", experts=self._ran[stage.name])
        name = None if row is None else gallery.names[row]
        return Decision(False, name, score, threshold, "mismatch", experts=self._ran[stage.name])
