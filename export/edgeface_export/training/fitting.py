"""Fitting a recipe's experts, and their fusion and thresholds on people whom they did not see."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgeface_export.common.settings import Settings
from edgeface_export.datasets.draws import repeated_people, rows_of
from edgeface_export.estimators import ScoreFusion
from edgeface_export.experts.expert import Expert
from edgeface_export.experts.recipes import RECIPES
from edgeface_export.experts.weights import Description, Weights
from edgeface_export.training.held_out import HeldOut, Pairs, all_pairs, evidence_of_all
from edgeface_export.training.model_file import measuring_model
from edgeface_runtime.common.arrays import Array
from edgeface_runtime.common.errors import DataError
from edgeface_runtime.vision.face_set import FaceSet

log = logging.getLogger("edgeface")
#: With two or more pictures each. Fewer leave no fold with pairs of both kinds.
_MIN_PEOPLE = 10
_FOLDS = 4
#: One fold is enough for a fusion from this many people on. With fewer, every person is held out once.
ENOUGH_HELD_OUT, _MOST_HELD_OUT = 100, 300
#: The shares of the weight that a recipe may move to its best expert.
_SHARES = (0, 0.25, 0.5, 0.75, 0.875)
#: A smaller difference in accepted pairs is chance.
_NOISE = 0.005


@dataclass(frozen=True)
class Fit:
    weights: Weights
    #: People whom these experts, or their twins fitted without them, did not see.
    held_out: list[HeldOut]


def fit_all(
    faces: FaceSet, rows: Array, recipe: str, settings: Settings, aligned: bool = False, start: Weights | None = None
) -> Fit:
    """Fusion and thresholds from held-out people, then the experts once more on everyone.

    The network of `start` joins the experts as it is, and nobody whom those weights have seen is held out.
    """
    kept = [start.network] if start and start.network else []
    seen = start.seen if start and kept else frozenset()
    folds = hold_out(faces, rows, recipe, settings, kept, people_in_pictures(faces, seen))
    pairs = all_pairs(folds)
    fusion = fit_fusion(pairs, recipe, settings.fusion)
    choice = f"fitted {'every expert but the network' if kept else 'every expert'} on the given pictures"
    about = Description(
        recipe=recipe,
        aligned=aligned,
        settings=settings,
        fusion=tuple(fusion.tolist()),
        thresholds=evidence_of_all(folds, fusion).thresholds(),
        training=training_facts(choice, faces, rows, pairs, fusion),
    )
    experts = [*fit_experts(faces, rows, recipe, settings), *kept]
    return Fit(Weights(experts, about, seen.union(faces.digests[row] for row in rows)), folds)


def people_in_pictures(faces: FaceSet, digests: frozenset[str]) -> Array:
    return np.unique(faces.people[[digest in digests for digest in faces.digests]])


def training_facts(choice: str, faces: FaceSet, rows: Array, pairs: Pairs, fusion: Array) -> dict[str, Any]:
    """What a model says of its training."""
    measured: dict[str, float] = {}
    if pairs.same.any():
        measured["same_person_pairs"] = int(pairs.same.sum())
        measured["accepted_at_1_percent_far"] = pairs.accept_rate(fusion, 0.01)
    return {"choice": choice, "people": len(np.unique(faces.people[rows])), "pictures": len(rows), "held_out": measured}


def fit_experts(faces: FaceSet, rows: Array, recipe: str, settings: Settings) -> list[Expert]:
    experts: list[Expert] = []
    for kind in RECIPES[recipe].experts:
        log.info("fitting %s on %d pictures", kind.kind, len(rows))
        try:
            experts += kind.fit(faces.data, rows, faces.people[rows], settings, RECIPES[recipe].reduced)
        except ValueError as error:
            raise DataError(f"cannot fit the {kind.kind} expert: {error}") from None
    return experts


def hold_out(
    faces: FaceSet, rows: Array, recipe: str, settings: Settings, kept: Sequence[Expert], known: Array
) -> list[HeldOut]:
    """The `kept` experts are not fitted, and have seen the `known` people."""
    folds = []
    for people in _people_to_hold_out(faces.people[rows], known, recipe, settings):
        log.info("holding out %d people for the fusion and the threshold", len(people))
        others = rows[np.isin(faces.people[rows], people, invert=True)]
        model = measuring_model([*fit_experts(faces, others, recipe, settings), *kept], settings)
        folds.append(HeldOut.of(model, faces, rows_of(faces, rows, people)))
    return folds


def _people_to_hold_out(people: Array, known: Array, recipe: str, settings: Settings) -> list[Array]:
    """The largest folds that always leave enough pictures to fit on."""
    candidates = np.random.default_rng(settings.seed).permutation(np.setdiff1d(repeated_people(people), known))
    needed = max(kind.pictures_needed(settings) for kind in RECIPES[recipe].experts)
    if len(candidates) >= _MIN_PEOPLE:
        fewest_folds, most_folds = min(_FOLDS, len(candidates) // 3), len(candidates) // 2
        for count in range(fewest_folds, most_folds + 1):
            folds = np.array_split(candidates, count)
            if len(folds[0]) >= ENOUGH_HELD_OUT:
                folds = [folds[0][:_MOST_HELD_OUT]]
            if all(np.isin(people, fold, invert=True).sum() >= needed for fold in folds):
                return folds
    pictures = f", and about {max(needed * 5 // 4, len(people) + 10)} pictures in all" if needed else ""
    raise DataError(
        f"the {recipe} recipe needs {_MIN_PEOPLE} people with two or more pictures each{pictures}; "
        f"found {len(candidates)} such people and {len(people)} pictures"
    )


def fit_fusion(pairs: Pairs, recipe: str, rule: str) -> Array:
    """The weights, scaled so that the fused score is on the scale of a cosine."""
    weights = _summing_to_one(ScoreFusion(rule).fit(pairs.scores, pairs.same).coef_)
    if RECIPES[recipe].favours_best_expert and rule == "lda":
        weights = _towards_best_expert(pairs, weights)
    return _summing_to_one(weights)


def _summing_to_one(weights: Array) -> Array:
    return np.asarray(weights / np.abs(weights).sum())


def _towards_best_expert(pairs: Pairs, weights: Array) -> Array:
    """LDA weighs the bulk of the scores and not their tail, so it gives weak experts too much beside a strong one.

    This moves the weights towards the best expert for as long as that loses no genuine pairs.
    """
    best_alone = max(np.eye(len(weights)), key=pairs.merit)
    blends: list[Array] = [share * best_alone + (1 - share) * weights for share in _SHARES]
    merits = np.array([pairs.merit(blend) for blend in blends])
    as_good_as_any = np.flatnonzero(merits >= merits.max() - _NOISE)
    return blends[int(as_good_as_any[-1])]
