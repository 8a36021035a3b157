"""People whom a model has not seen, and what they say of its scores."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edgeface_export.common.workers import in_threads
from edgeface_export.evaluation.metrics import accept_rate
from edgeface_runtime.common.arrays import Array
from edgeface_runtime.matching.evidence import Evidence, by_camera, impostor_scores_by_expert
from edgeface_runtime.model.model import Model
from edgeface_runtime.vision.face_set import FaceSet

_BATCH = 8
#: A fusion is judged at both of these false-accept rates, since the lower alone rests on few pairs.
_MERIT_FARS = (0.01, 0.001)


class Pairs(NamedTuple):
    #: One row for each pair, and one column for each expert.
    scores: Array
    same: Array

    def accept_rate(self, fusion: Array | Sequence[float], far: float) -> float:
        fused = self.scores @ fusion
        return accept_rate(fused[self.same], fused[~self.same], far)

    def merit(self, fusion: Array | Sequence[float]) -> float:
        """The share of genuine pairs that these weights accept."""
        return float(np.mean([self.accept_rate(fusion, far) for far in _MERIT_FARS]))


@dataclass(frozen=True)
class HeldOut:
    model: Model
    vectors: Array
    people: Array
    #: In the set of faces.
    rows: Array

    @classmethod
    def of(cls, model: Model, faces: FaceSet, rows: Array) -> HeldOut:
        return cls(model, embed_crops(model, faces.data, rows), faces.people[rows], rows)

    def without(self, people: Array) -> HeldOut:
        kept = np.isin(self.people, people, invert=True)
        return HeldOut(self.model, self.vectors[kept], self.people[kept], self.rows[kept])

    def pairs(self) -> Pairs:
        first, second = np.triu_indices(len(self.people), 1)
        _, by_expert = self.model.compare(self.vectors, self.vectors)
        return Pairs(by_expert[first, :, second], self.people[first] == self.people[second])


def embed_crops(model: Model, crops: Array, rows: Array) -> Array:
    batches = (rows[start : start + _BATCH] for start in range(0, len(rows), _BATCH))
    return np.vstack(list(in_threads(lambda batch: model.embed(model.cheapest, crops[batch]).vectors, batches)))


def all_pairs(folds: Sequence[HeldOut]) -> Pairs:
    """Within each fold, since each has its own model."""
    parts = [fold.pairs() for fold in folds]
    return Pairs(np.concatenate([part.scores for part in parts]), np.concatenate([part.same for part in parts]))


def evidence_by_size(folds: Sequence[HeldOut], fusion: Array, picture_sizes: Sequence[str]) -> list[Evidence]:
    """For each size of picture in which enough of the held-out people were seen."""
    rows = np.concatenate([fold.rows for fold in folds])
    people = np.concatenate([fold.people for fold in folds])
    groups = by_camera(rows, people, [picture_sizes[row] for row in rows])
    return [_evidence(folds, fusion, rows_by_person) for _, rows_by_person in groups]


def evidence_of_all(folds: Sequence[HeldOut], fusion: Array) -> Evidence:
    rows = np.concatenate([fold.rows for fold in folds])
    people = np.concatenate([fold.people for fold in folds])
    ((_, rows_by_person),) = by_camera(rows, people, [None] * len(rows))
    return _evidence(folds, fusion, rows_by_person)


def _evidence(folds: Sequence[HeldOut], fusion: Array, rows_by_person: Sequence[Array]) -> Evidence:
    scores = []
    for fold in folds:
        members = [np.isin(fold.rows, own) for own in rows_by_person]
        people = [fold.vectors[member] for member in members if member.any()]
        if len(people) > 1:
            scores.append(fusion @ impostor_scores_by_expert(fold.model, people))
    return Evidence.of(np.concatenate(scores), len(rows_by_person))
