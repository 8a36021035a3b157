"""Thresholds from the scores that different people get at one camera. The device and the trainer both use this."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from edgeface_runtime.arrays import Array
from edgeface_runtime.errors import DataError
from edgeface_runtime.metadata import DECADES, UNREACHABLE, Curve, Limits
from edgeface_runtime.model import Model
from edgeface_runtime.schema import require

MIN_PEOPLE = 5
#: More would add time but no precision.
MOST_PEOPLE, MOST_PICTURES = 300, 10
_TEMPLATE_PICTURES = 5
#: A normal tail is widened by this much, since real tails are heavier, and by this much over the number of people.
_HEAVY_TAIL, _FEW_PEOPLE = 1.05, 2.5
#: Where strangers score this near to 1, nothing tells them from owners.
_HOPELESS = 3.0


def normal_quantile(far: float) -> float:
    return -NormalDist().inv_cdf(far)


def _reach(far: float, people: int) -> float:
    return normal_quantile(far) * (_HEAVY_TAIL + _FEW_PEOPLE / people)


@dataclass(frozen=True)
class Evidence:
    """Strangers' scores at one camera, after Fisher's transform (atanh), which makes cosines near to normal."""

    people: int
    mean: float
    deviation: float

    def __post_init__(self) -> None:
        require(self.people >= MIN_PEOPLE and self.deviation >= 0, "evidence", "is too thin")

    @classmethod
    def of(cls, scores: Array, people: int) -> Evidence:
        z = np.arctanh(np.clip(scores.astype(np.float64), -1 + 1e-7, 1 - 1e-7))
        # Unlike pairs, such as those across two cameras, pull the mean down. They move the upper quartile far less.
        upper = float(np.quantile(z, 0.75)) - normal_quantile(0.25) * float(z.std())
        mean = max(float(z.mean()), upper)
        # Look-alikes make a heavier tail than any normal one. Where the scores show it, it counts.
        tail = (float(np.quantile(z, 0.999)) - mean) / _reach(0.001, people)
        return cls(people, mean, max(float(z.std()), tail))

    def threshold(self, far: float, spread: float = 0.0, shift: float = 0.0) -> float:
        """`spread` is the least deviation to believe; `shift` is added before the transform is undone."""
        z = self.mean + _reach(far, self.people) * max(self.deviation, spread) + shift
        return math.tanh(z) if z < _HOPELESS else UNREACHABLE

    def curve(self, limits: Limits) -> Curve:
        """The calibrated thresholds, never below the model's floor."""
        return Curve(tuple(max(self.threshold(far, limits.spread), limits.lowest.at(far)) for far in DECADES))


def stranger_scores(model: Model, samples: Sequence[Array]) -> tuple[Array, Array]:
    """Every person's samples against every other person's template: K fused scores, and E x K of the experts."""
    samples = [vectors[:MOST_PICTURES] for vectors in samples]
    templates = np.array([vectors[:_TEMPLATE_PICTURES].mean(axis=0) for vectors in samples])
    owners = np.repeat(np.arange(len(samples)), [len(vectors) for vectors in samples])
    others = owners[:, None] != np.arange(len(samples))
    fused, experts = model.compare(np.vstack(samples), templates)
    return fused[others], experts.transpose(1, 0, 2)[:, others]


def by_camera(vectors: Array, people: Array, cameras: Sequence[str]) -> Iterator[tuple[str, list[Array]]]:
    """For each camera that saw enough people, each person's vectors. Raises if there is no such camera."""
    rows: dict[str, dict[int, list[int]]] = {}
    for row, (person, camera) in enumerate(zip(people.tolist(), cameras, strict=True)):
        rows.setdefault(camera, {}).setdefault(person, []).append(row)
    most = max(map(len, rows.values()), default=0)
    if most < MIN_PEOPLE:
        raise DataError(
            f"calibration needs {MIN_PEOPLE} people seen by one camera (pictures of one size); found {most}"
        )
    for camera, seen in rows.items():
        if len(seen) >= MIN_PEOPLE:
            yield camera, [vectors[own] for own in list(seen.values())[:MOST_PEOPLE]]


@dataclass(frozen=True)
class Calibration:
    """What was measured for one stage at one camera."""

    camera: str
    stage: str
    evidence: Evidence
    comparisons: int
    highest_stranger: float
    #: Comparisons of different people that reach the new threshold.
    false_accepts: int
    default_threshold: float
    threshold: float
    at_floor: bool
    far: float

    @property
    def pairs(self) -> int:
        return math.comb(self.evidence.people, 2)

    def describe(self) -> str:
        provable = min(1.0, 3 / self.pairs)  # The rule of three.
        basis = "within what they can show" if provable <= self.far else "extrapolated"
        return (
            f"{self.camera} pictures, {self.stage}: threshold {self.threshold:.3f} "
            f"({'the floor; ' if self.at_floor else ''}uncalibrated {self.default_threshold:.3f})\n"
            f"  measured: {self.evidence.people} people, {self.comparisons} comparisons of strangers, highest score "
            f"{self.highest_stranger:.3f}, {self.false_accepts} at or above the threshold\n"
            f"  {self.pairs} pairs of people can show no FAR below {provable:.2%}, so {self.far:.3%} is {basis}"
        )


def calibrate(model: Model, vectors: Array, people: Array, cameras: Sequence[str]) -> list[Calibration]:
    results = []
    for camera, samples in by_camera(vectors, people, cameras):
        fused, experts = stranger_scores(model, samples)
        for stage, scores in zip(model.stages, (fused, experts[-1]), strict=False):
            evidence, limits, far = Evidence.of(scores, len(samples)), stage.limits, stage.far
            threshold = evidence.curve(limits).at(far)
            results.append(
                Calibration(
                    camera=camera,
                    stage=stage.name,
                    evidence=evidence,
                    comparisons=len(scores),
                    highest_stranger=float(scores.max()),
                    false_accepts=int((scores >= threshold).sum()),
                    default_threshold=stage.default_threshold,
                    threshold=threshold,
                    at_floor=threshold <= limits.lowest.at(far) + 1e-9,
                    far=far,
                )
            )
    return results
