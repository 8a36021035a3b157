"""A starter's experts and fusion, refitted as far as the user's folder supports."""

from __future__ import annotations

import logging

import numpy as np
from msgspec.structs import replace

from edgeface_export.common.settings import Settings
from edgeface_export.datasets.draws import repeated_people, rows_of
from edgeface_export.experts.weights import Weights
from edgeface_export.training import thresholds
from edgeface_export.training.fitting import Fit, fit_all, fit_fusion, people_in_pictures, training_facts
from edgeface_export.training.held_out import HeldOut, all_pairs, evidence_of_all
from edgeface_export.training.model_file import measuring_model
from edgeface_runtime.common.arrays import Array
from edgeface_runtime.common.errors import DataError
from edgeface_runtime.matching.evidence import MIN_PEOPLE, MOST_PEOPLE
from edgeface_runtime.vision.face_set import FaceSet

log = logging.getLogger("edgeface")
#: People with two or more pictures from which a new fusion is tried, and new experts.
REFIT_FUSION, REFIT_ALL = 30, 200
#: The gain in accepted pairs that a new fusion must show on people it was not fitted on.
_WORTHWHILE = 0.01


class Adaptation:
    def __init__(self, starter: Weights, faces: FaceSet, rows: Array, settings: Settings) -> None:
        self._faces, self._rows, self._settings = faces, rows, settings
        self._starter, self._recipe = starter, starter.about.recipe
        self._starter_model = measuring_model(self._starter.experts, self._starter.about.settings)
        #: Only people whom the starter has not seen can say how good it is.
        self._known_people = people_in_pictures(faces, starter.seen)
        self._new_people = np.setdiff1d(faces.people[rows], self._known_people)

    def fit(self) -> Fit:
        repeated = repeated_people(self._faces.people[self._rows])
        # A network is kept, so only people who are new to it can be held out.
        can_hold_out = not self._starter.network or np.isin(repeated, self._new_people).sum() >= REFIT_FUSION
        if len(repeated) >= REFIT_ALL and can_hold_out:
            return self._better_experts()
        if len(self._new_people) < MIN_PEOPLE:
            raise DataError(f"the starting weights have seen these pictures; {MIN_PEOPLE} other people are needed")
        defaults = Settings()
        if replace(self._settings, seed=defaults.seed, fusion=defaults.fusion) != defaults:
            log.warning("the experts' settings have no effect: this folder is too small to refit %s", self._recipe)
        return self._starter_experts()

    def _better_experts(self) -> Fit:
        """New experts, unless the starter's do better on held-out people."""
        fit = fit_all(self._faces, self._rows, self._recipe, self._settings, start=self._starter)
        folds = [fold.without(self._known_people) for fold in fit.held_out]
        folds = [fold for fold in folds if len(fold.rows)]
        if sum(len(np.unique(fold.people)) for fold in folds) < REFIT_FUSION:
            verdict = "the starter has seen these people, so it cannot be compared"
        else:
            by_starter = [HeldOut.of(self._starter_model, self._faces, fold.rows) for fold in folds]
            old = all_pairs(by_starter).merit(self._starter.about.fusion)
            new = all_pairs(folds).merit(fit.weights.about.fusion)
            verdict = f"on held-out people new experts accept {new:.1%} of pairs and the starter's {old:.1%}"
            if self._starter.network:
                fit = self._around_network(fit, by_starter) if new > old + _WORTHWHILE else self._starter_experts()
            elif new <= old:
                fit = self._starter_experts()
        fit.weights.about.training["choice"] += f"; {verdict}"
        return fit

    def _around_network(self, fit: Fit, by_starter: list[HeldOut]) -> Fit:
        """The network is the same, so what is known of its thresholds at other cameras is carried over."""
        before = evidence_of_all(by_starter, np.array(self._starter.about.fusion))
        after = evidence_of_all(fit.held_out, np.array(fit.weights.about.fusion))
        beside_network = 1 - fit.weights.about.fusion[-1]
        raised = thresholds.for_new_fusion(self._starter.about.thresholds, before, after, beside_network)
        return Fit(fit.weights.describing(thresholds=raised), fit.held_out)

    def _starter_experts(self) -> Fit:
        """With a new fusion only if that wins on people it was not fitted on."""
        weights, old_fusion = self._starter, np.array(self._starter.about.fusion)
        held_out = self._held_out(self._new_people[:MOST_PEOPLE])
        pairs, repeated = held_out.pairs(), repeated_people(held_out.people)
        can_refit = len(repeated) >= REFIT_FUSION and len(old_fusion) > 1
        gain = self._gain_of_new_fusion(repeated, old_fusion) if can_refit else None

        if gain is not None and gain > _WORTHWHILE:
            fusion = fit_fusion(pairs, self._recipe, self._settings.fusion)
            choice = f"kept the starter's experts; a new fusion accepts {gain:.1%} more pairs of held-out people"
            before, after = evidence_of_all([held_out], old_fusion), evidence_of_all([held_out], fusion)
            raised = thresholds.for_new_fusion(weights.about.thresholds, before, after)
            weights = weights.describing(fusion=tuple(fusion.tolist()), thresholds=raised).having_seen(
                self._faces.digests
            )
        else:
            fusion, choice = old_fusion, "kept the starter's experts and fusion"
            if gain is not None:
                choice += f" (a new fusion changed the accepted pairs of held-out people by {gain:+.1%})"
        facts = training_facts(choice, self._faces, self._rows, pairs, fusion)
        return Fit(weights.describing(training=facts), [held_out])

    def _held_out(self, people: Array) -> HeldOut:
        return HeldOut.of(self._starter_model, self._faces, rows_of(self._faces, self._rows, people))

    def _gain_of_new_fusion(self, people: Array, old_fusion: Array) -> float:
        """Fitted on each half of the people and tried on the other. The smaller gain counts."""
        even, odd = self._held_out(people[0::2]).pairs(), self._held_out(people[1::2]).pairs()
        gains = []
        for fitted_on, tried_on in ((even, odd), (odd, even)):
            new_fusion = fit_fusion(fitted_on, self._recipe, self._settings.fusion)
            gains.append(tried_on.merit(new_fusion) - tried_on.merit(old_fusion))
        return min(gains)
