"""Fitting a recipe's experts, and their fusion on people whom they did not see."""

from __future__ import annotations

import logging
from dataclasses import dataclass

import numpy as np

from edgeface_export.dataset import Faces
from edgeface_export.estimators import ScoreFusion
from edgeface_export.experts import RECIPES, Expert
from edgeface_export.exporter import measuring_model
from edgeface_export.metrics import accept_rate
from edgeface_export.settings import Settings
from edgeface_export.workers import in_threads
from edgeface_runtime.arrays import Array
from edgeface_runtime.errors import DataError
from edgeface_runtime.model import Model

log = logging.getLogger("edgeface")
MIN_PEOPLE = 10
#: Held-out people are enough for a fusion from this many on; with fewer, every person is held out in turn.
_ENOUGH_HELD_OUT, _MOST_HELD_OUT = 100, 300
_PICTURES_A_PERSON = 10
#: A smaller difference in accepted pairs is chance.
_NOISE = 0.005


@dataclass(frozen=True)
class HeldOut:
    """People's vectors, from a model that has not seen them."""

    model: Model
    vectors: Array
    people: Array
    rows: Array

    @classmethod
    def of(cls, model: Model, faces: Faces, rows: Array) -> HeldOut:
        return cls(model, embed_all(model, faces.data, rows), faces.people[rows], rows)

    def without(self, people: Array) -> HeldOut:
        kept = np.isin(self.people, people, invert=True)
        return HeldOut(self.model, self.vectors[kept], self.people[kept], self.rows[kept])

    def pairs(self) -> tuple[Array, Array]:
        """Every pair's expert scores, and whether it shows one person."""
        first, second = np.triu_indices(len(self.people), 1)
        return self.model.compare(self.vectors, self.vectors)[1][first, :, second], self.people[first] == self.people[
            second
        ]


def embed_all(model: Model, crops: Array, rows: Array) -> Array:
    return np.vstack(
        list(in_threads(lambda start: model.embed(crops[rows[start : start + 8]]), range(0, len(rows), 8)))
    )


def repeated_people(people: Array) -> Array:
    """Those with two or more pictures."""
    return np.flatnonzero(np.bincount(people) > 1)


def sample_rows(faces: Faces, rows: Array, people: Array) -> Array:
    """These people's rows, with a cap so that nobody dominates the pairs."""
    return np.concatenate([rows[faces.people[rows] == person][:_PICTURES_A_PERSON] for person in people])


def fit_experts(faces: Faces, rows: Array, recipe: str, settings: Settings) -> list[Expert]:
    experts: list[Expert] = []
    for kind in RECIPES[recipe]:
        log.info("fitting %s on %d pictures", kind.kind, len(rows))
        try:
            experts += kind.fit(faces.data, rows, faces.people[rows], settings, compact=recipe == "light")
        except ValueError as error:
            raise DataError(f"cannot fit the {kind.kind} expert: {error}") from None
    return experts


def _folds(people: Array, recipe: str, settings: Settings) -> list[Array]:
    """Groups of people to hold out, such that the rest are always enough to fit on."""
    candidates = np.random.default_rng(settings.seed).permutation(repeated_people(people))
    needed = max(kind.pictures_needed(settings) for kind in RECIPES[recipe])
    if len(candidates) >= MIN_PEOPLE:
        for count in range(min(4, len(candidates) // 3), len(candidates) // 2 + 1):
            folds = np.array_split(candidates, count)
            folds = [folds[0][:_MOST_HELD_OUT]] if len(folds[0]) >= _ENOUGH_HELD_OUT else folds
            if all(np.isin(people, fold, invert=True).sum() >= needed for fold in folds):
                return folds
    pictures = f", and about {max(needed * 5 // 4, len(people) + 10)} pictures in all" if needed else ""
    raise DataError(
        f"the {recipe} recipe needs {MIN_PEOPLE} people with two or more pictures each{pictures}; "
        f"found {len(candidates)} such people and {len(people)} pictures"
    )


def hold_out(faces: Faces, rows: Array, recipe: str, settings: Settings) -> list[HeldOut]:
    held = []
    for fold in _folds(faces.people[rows], recipe, settings):
        log.info("holding out %d people for the fusion and the threshold", len(fold))
        experts = fit_experts(faces, rows[np.isin(faces.people[rows], fold, invert=True)], recipe, settings)
        held.append(HeldOut.of(measuring_model(experts), faces, sample_rows(faces, rows, fold)))
    return held


def all_pairs(held: list[HeldOut]) -> tuple[Array, Array]:
    scores, same = map(np.concatenate, zip(*(part.pairs() for part in held), strict=True))
    return scores, same


def fit_fusion(scores: Array, same: Array, recipe: str, rule: str) -> Array:
    """The weights, scaled so that the fused score is on the scale of a cosine.

    LDA weighs the bulk of the scores and not their tail, so it gives weak experts too much beside a strong one.
    The light recipe therefore moves its weights towards the best expert for as long as that loses no owners.
    """
    weights: Array = ScoreFusion(rule).fit(scores, same).coef_
    weights = weights / np.abs(weights).sum()
    if recipe == "light" and rule == "lda":
        best = max(np.eye(len(weights)), key=lambda alone: merit(scores @ alone, same))
        blends = [share * best + (1 - share) * weights for share in (0, 0.25, 0.5, 0.75, 0.875)]
        merits = np.array([merit(scores @ blend, same) for blend in blends])
        weights = blends[np.flatnonzero(merits >= merits.max() - _NOISE)[-1]]
    return np.asarray(weights / np.abs(weights).sum())


def merit(scores: Array, same: Array) -> float:
    """The share of same-person pairs accepted, as a mean over 1% and 0.1% FAR."""
    return float(np.mean([accept_rate(scores[same], scores[~same], far) for far in (0.01, 0.001)]))
