"""From a face to a decision: the false-accept budget, the cascade, and each person's threshold."""

from __future__ import annotations

import math
from statistics import median

from edgeface_runtime.arrays import Array
from edgeface_runtime.decision import Decision
from edgeface_runtime.face import Face
from edgeface_runtime.gallery import Gallery
from edgeface_runtime.metadata import LIGHT, NEURAL, Stage
from edgeface_runtime.model import Model

#: A person's threshold lies at least this many deviations above their closest enrolled neighbour's score.
RIVAL_MARGIN = 1.0


class Probe:
    """A face, whose experts run on demand and once. `light` gives it the light vectors of several views instead."""

    def __init__(self, model: Model, face: Face, light: Array | None = None) -> None:
        self._model, self.face = model, face
        self._vectors = {} if light is None else {LIGHT: light}

    def vectors(self, stage: str) -> Array:
        if stage not in self._vectors:
            model, face = self._model, self.face
            self._vectors[stage] = (
                model.embed(face.crop[None]) if stage == LIGHT else model.embed_neural(face.portrait)[None]
            )
        return self._vectors[stage]

    def scores(self, stage: str, templates: Array) -> Array:
        """One row for each view."""
        if stage == LIGHT and LIGHT not in self._vectors:
            self._vectors[LIGHT], scores = self._model.embed_and_score(self.face.crop[None], templates)
            return scores
        return self._model.scores(self.vectors(stage), templates)[stage]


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
            claimed = row
            if claimed is None:
                closest = gallery.closest(probe.vectors(stage.name).mean(axis=0), stage.name)
                assert closest, "identify needs someone enrolled"
                claimed = closest[0]
            other, raised = self.rival(claimed, stage) or (claimed, -1.0)
            threshold = max(self.base_threshold(stage, probe.face.camera, chances), raised)
            scores = probe.scores(stage.name, gallery.templates.take((claimed, other), axis=0)).T.tolist()
            if not math.isfinite(sum(map(sum, scores))):
                return Decision.unjudged(None if row is None else gallery.names[row], "no_face")
            score, rival_score = map(median, scores)
            if other != claimed:  # A face must also be more like the claimed person than like their neighbour.
                threshold = max(threshold, rival_score + 1e-6)
            if score >= threshold:
                return Decision(True, gallery.names[claimed], score, threshold, "match", experts=self._ran[stage.name])
        name = None if row is None else gallery.names[row]
        return Decision(False, name, score, threshold, "mismatch", experts=self._ran[stage.name])
