"""The shipped thresholds: the rate with a margin on the worst data set, and the rate itself in the worst group."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edgeface_export.evaluation.metrics import accepted, threshold_at
from edgeface_export.experts.weights import Weights
from edgeface_export.starter.data_sets import Scores, scores_on
from edgeface_export.starter.fairface import FairFace
from edgeface_export.training.model_file import NeuralStage, model_bytes
from edgeface_runtime.common.arrays import Array
from edgeface_runtime.matching.evidence import FLOOR_FACTOR, normal_quantile
from edgeface_runtime.model.model import Model
from edgeface_runtime.model.stage import Stage
from edgeface_runtime.model.thresholds import DECADES, DEFAULT_FAR, Curve, Thresholds

#: Each data set keeps a rate this many times lower than the promised one, for cameras unlike any of them.
MARGIN = 10
#: The default lies so many deviations higher still, since other pictures could have been the enrolled ones.
_OTHER_DRAWS = 0.1
#: A picture that one impostor in a hundred could match is not taken for the same person at enrolment.
_AGREEMENT_FAR = 0.01
#: Templates are one person's from this many deviations above the highest score of two different people.
_DUPLICATE_MARGIN = 0.5
#: The compact network loses few owners at its default, and a few people say little of the rare stranger who looks like
#: one of them. So calibration may go only part of the way to its floor.
LEEWAY = {"compact": 0.3, "light": 1.0}
COLUMNS = ("Strangers", "Threshold needed", "FAR", "FAR if left out", "Owners accepted")


@dataclass(frozen=True)
class Strangers:
    """What is known of one stage's impostor scores."""

    sets: Mapping[str, Scores]
    #: Within each of FairFace's groups.
    groups: Mapping[str, Array]

    @property
    def _ordinary(self) -> list[Array]:
        return [scores.every_impostor for scores in self.sets.values() if scores.ordinary]

    @property
    def _spread(self) -> float:
        return float(np.median([scores.std() for scores in self._ordinary]))

    def _needed(self, impostors: Array, far: float, margin: float = 1) -> float:
        """Below the default rate the data sets can show little, so from there it follows a normal tail."""
        measured_far = max(far, DEFAULT_FAR)
        deviations_beyond = normal_quantile(far / margin) - normal_quantile(measured_far / margin)
        return threshold_at(impostors, measured_far / margin) + deviations_beyond * self._spread

    def needs(self, far: float) -> dict[str, float]:
        """The least threshold that each data set and each group allows."""
        by_set = {name: self._needed(scores.impostor, far, MARGIN) for name, scores in self.sets.items()}
        return by_set | {name: self._needed(scores, far) for name, scores in self.groups.items()}

    def thresholds(self) -> Thresholds:
        def on_ordinary_sets(far: float) -> float:
            return max(self._needed(scores, far) for scores in self._ordinary)

        default = [max(self.needs(far).values()) + _OTHER_DRAWS * self._spread for far in DECADES]
        floor = np.minimum([on_ordinary_sets(FLOOR_FACTOR * far) for far in DECADES], default)
        closest_two = max(float(scores.between_templates.max()) for scores in self.sets.values())
        return Thresholds(
            default=Curve(tuple(default)),
            floor=Curve(tuple(floor.tolist())),
            agree=on_ordinary_sets(_AGREEMENT_FAR),
            duplicate=closest_two + _DUPLICATE_MARGIN * self._spread,
            spread=self._spread,
            evidence=(
                f"strangers get in at 1/{MARGIN} of the FAR on the worst of {len(self.sets)} one-camera data sets, and "
                "within the FAR in each group of sex and origin; extrapolated below 0.1% FAR"
            ),
        )

    def without(self, name: str) -> Strangers:
        return replace(self, sets={other: own for other, own in self.sets.items() if other != name})

    def report(self) -> list[list[str]]:
        """Rows under COLUMNS. A data set is also tried at the threshold that the others alone would have given."""
        needs = self.needs(DEFAULT_FAR)
        threshold, rows = self.thresholds().default.at(DEFAULT_FAR), []
        for name, scores in self.sets.items():
            by_others = self.without(name).thresholds().default.at(DEFAULT_FAR)
            fars = [f"{accepted(scores.impostor, one):.3%}" for one in (threshold, by_others)]
            rows.append([name, f"{needs[name]:.3f}", *fars, f"{accepted(scores.genuine, threshold):.1%}"])
            if len(scores.look_alikes):
                rows.append([f"{name}'s look-alikes", "", f"{accepted(scores.look_alikes, threshold):.3%}"])
        for name, impostors in self.groups.items():
            rows.append([name, f"{needs[name]:.3f}", f"{accepted(impostors, threshold):.3%}"])
        return rows


def measure_strangers(sface: NeuralStage, data: Path, fairface: Path) -> dict[str, Strangers]:
    """Of each starter, and of SFace."""
    default = Model(model_bytes(Weights.starter("compact"), neural=sface))
    light = Model(model_bytes(Weights.starter("light")))
    of_default, of_light = FairFace.of(default, fairface), FairFace.of(light, fairface)
    repeats = of_default.repeats()

    def strangers(faces: FairFace, stage: Stage, sets: dict[str, dict[str, Scores]]) -> Strangers:
        groups = {name: faces.impostor_scores(stage, rows, repeats) for name, rows in faces.groups().items()}
        return Strangers(sets[stage.name], groups)

    default_sets = scores_on(default, data)
    return {
        "compact": strangers(of_default, default.cheapest, default_sets),
        "light": strangers(of_light, light.cheapest, scores_on(light, data)),
        "sface": strangers(of_default, default.best, default_sets),
    }
