"""From impostor scores at one camera to thresholds. The device and the trainer both use this."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import TypeVar

import numpy as np

from edgeface_runtime.common.arrays import Array
from edgeface_runtime.common.errors import DataError
from edgeface_runtime.common.validation import require
from edgeface_runtime.model.model import Model
from edgeface_runtime.model.thresholds import DECADES, DEFAULT_FAR, UNREACHABLE, Curve, Thresholds

Camera = TypeVar("Camera", bound=Hashable)
#: Fewer people give under ten pairs, which say next to nothing of a camera.
MIN_PEOPLE = 5
#: More would add time but no precision.
MOST_PEOPLE, MOST_PICTURES = 300, 10
#: As many as people are advised to enrol.
_TEMPLATE_PICTURES = 5
#: A normal tail is widened by this much, since real tails are heavier, and by this much over the number of people.
_HEAVY_TAIL, _FEW_PEOPLE = 1.05, 2.5
#: The share of scores in which a heavier tail than that is looked for.
_TAIL = 0.001
#: Where a threshold comes this near to 1 (in Fisher's z), nothing tells impostors from owners.
_HOPELESS = 3.0
#: The floor lets in at most this many times the promised rate on any data set.
FLOOR_FACTOR = 5
#: What impostor scores rose by (in Fisher's z) between a recipe's held-out people and the worst other data set.
OTHER_CAMERA = 0.4
#: Pictures offered as one person's nearly always are, so only a score that one impostor in ten reaches is doubted.
_AGREEMENT_FAR = 0.1
#: Margins are multiples of the spread, and must not vanish.
_LEAST_SPREAD = 0.01


def normal_quantile(far: float) -> float:
    """How many deviations above its mean a normal variable lies with that probability."""
    return -NormalDist().inv_cdf(far)


def _deviations_for(far: float, people: int) -> float:
    return normal_quantile(far) * (_HEAVY_TAIL + _FEW_PEOPLE / people)


@dataclass(frozen=True)
class Evidence:
    """Impostor scores at one camera, after Fisher's transform (atanh), which makes cosines near to normal."""

    people: int
    mean: float
    deviation: float

    def __post_init__(self) -> None:
        require(self.people >= MIN_PEOPLE and self.deviation >= 0, "evidence", "is too thin")

    @classmethod
    def of(cls, scores: Array, people: int) -> Evidence:
        z = np.arctanh(np.clip(scores.astype(np.float64), -1 + 1e-7, 1 - 1e-7))
        deviation = float(z.std())
        # Unlike pairs, such as those across two cameras, pull the mean down. They move the upper quartile far less.
        mean_by_quartile = float(np.quantile(z, 0.75)) - normal_quantile(0.25) * deviation
        mean = max(float(z.mean()), mean_by_quartile)
        # Look-alikes make a heavier tail than any normal one. Where the scores show it, it counts.
        deviation_by_tail = (float(np.quantile(z, 1 - _TAIL)) - mean) / _deviations_for(_TAIL, people)
        return cls(people, mean, max(deviation, deviation_by_tail))

    def threshold(self, far: float, spread: float = 0.0, shift: float = 0.0) -> float:
        """`spread` is the least deviation to believe; `shift` is added before the transform is undone."""
        z = self.mean + _deviations_for(far, self.people) * max(self.deviation, spread) + shift
        return math.tanh(z) if z < _HOPELESS else UNREACHABLE

    def curve(self, known: Thresholds) -> Curve:
        """The calibrated thresholds, never below the lowest that the model allows."""
        return Curve(tuple(max(self.threshold(far, known.spread), known.lowest.at(far)) for far in DECADES))

    def thresholds(self) -> Thresholds:
        """For experts of which nothing else is known. The default allows for a camera other than this one."""
        default = Curve(tuple(self.threshold(far, shift=OTHER_CAMERA) for far in DECADES))
        spread = math.tanh(self.mean + self.deviation) - math.tanh(self.mean)
        return Thresholds(
            default=default,
            floor=Curve(tuple(self.threshold(FLOOR_FACTOR * far) for far in DECADES)),
            agree=self.threshold(_AGREEMENT_FAR),
            duplicate=default.at(DEFAULT_FAR),
            spread=max(spread, _LEAST_SPREAD),
            evidence=f"extrapolated from {self.people} held-out people, with a margin for another camera",
        )


def _against_others(model: Model, people: Sequence[Array]) -> tuple[Array, Array, Array]:
    """Every person's samples against everyone's template: the fused scores, each expert's, and the impostor pairs."""
    samples = [vectors[:MOST_PICTURES] for vectors in people]
    templates = np.array([vectors[:_TEMPLATE_PICTURES].mean(axis=0) for vectors in samples])
    owners = np.repeat(np.arange(len(samples)), [len(vectors) for vectors in samples])
    fused, by_expert = model.compare(np.vstack(samples), templates)
    return fused, by_expert, owners[:, None] != np.arange(len(samples))


def impostor_scores(model: Model, people: Sequence[Array]) -> Array:
    """Of the stage that decides, from each person's vectors."""
    fused, by_expert, impostors = _against_others(model, people)
    scores: Array = model.best.select(fused, by_expert)[impostors]
    return scores


def impostor_scores_by_expert(model: Model, people: Sequence[Array]) -> Array:
    """One row for each expert."""
    _, by_expert, impostors = _against_others(model, people)
    return by_expert.transpose(1, 0, 2)[:, impostors]


def by_camera(vectors: Array, people: Array, cameras: Sequence[Camera]) -> Iterator[tuple[Camera, list[Array]]]:
    """For each camera that saw enough people, each person's vectors. Raises if there is no such camera."""
    rows: dict[Camera, dict[int, list[int]]] = {}
    for row, (person, camera) in enumerate(zip(people.tolist(), cameras, strict=True)):
        rows.setdefault(camera, {}).setdefault(person, []).append(row)
    most = max(map(len, rows.values()), default=0)
    if most < MIN_PEOPLE:
        raise DataError(
            f"calibration needs {MIN_PEOPLE} people seen by one camera (one --camera-name, or pictures of one size); "
            f"found {most}"
        )
    for camera, by_person in rows.items():
        if len(by_person) >= MIN_PEOPLE:
            yield camera, [vectors[own] for own in list(by_person.values())[:MOST_PEOPLE]]
