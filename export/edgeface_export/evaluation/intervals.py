"""Error rates with 95% intervals. People are resampled, not pairs, since one person's pairs are not independent."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edgeface_export.evaluation.metrics import Roc, accept_on_curve, equal_error_rate
from edgeface_runtime.common.arrays import Array

FARS = {"1%": 0.01, "0.1%": 0.001, "0.01%": 0.0001}
#: The rule of three: a rate is supported only if this many false accepts are expected at it.
FEWEST_ERRORS = 3
_RESAMPLES = 200
_QUANTILES = (0.025, 0.975)


@dataclass(frozen=True)
class Figure:
    """A rate and its 95% interval. Without a value, `note` says why the data cannot support one."""

    value: float | None
    low: float | None = None
    high: float | None = None
    note: str = ""

    def __str__(self) -> str:
        if self.value is None:
            return f"unsupported: {self.note}"
        digits = 3 if self.value < 0.005 else 1
        interval = "" if self.low is None else f" ({self.low:.{digits}%} to {self.high:.{digits}%})"
        note = f"; {self.note}" if self.note else ""
        return f"{self.value:.{digits}%}{interval}{note}"


class Figures(NamedTuple):
    accept_at_far: dict[str, Figure]
    equal_error_rate: Figure
    far_at_threshold: Figure
    accept_at_threshold: Figure


def curve_figures(false_accepts: Array, true_accepts: Array) -> list[float]:
    """The accept rate at each of FARS, then the equal error rate."""
    at_far = [accept_on_curve(false_accepts, true_accepts, far) for far in FARS.values()]
    return [*at_far, equal_error_rate(false_accepts, true_accepts)]


def unordered(first: Array, second: Array) -> Array:
    """One number for each pair of indices, whichever comes first."""
    low, high = np.minimum(first, second), np.maximum(first, second)
    return np.asarray(low * (high.max(initial=0) + 1) + high)


def count_couples(first_person: Array, second_person: Array) -> int:
    """How many pairs of people these impostor pairs come from."""
    return len(np.unique(unordered(first_person, second_person)))


def qualified_far(far: Figure, couples: int) -> Figure:
    """Resampling finds no interval around a rate of zero, so the rule of three bounds it."""
    if far.value != 0:
        return far
    provable = min(1, FEWEST_ERRORS / couples)
    return Figure(0.0, note=f"no false accept, but {couples} pairs of people only show a FAR under {provable:.2%}")


def _resampled_weights(first_person: Array, second_person: Array) -> Iterator[Array]:
    """For each resample of the people, how many times each pair is in it."""
    people, same = np.union1d(first_person, second_person), first_person == second_person
    rng = np.random.default_rng(0)
    for _ in range(_RESAMPLES):
        times_drawn = np.bincount(rng.choice(people, len(people)), minlength=people[-1] + 1)
        yield times_drawn[first_person] * np.where(same, 1, times_drawn[second_person])


def accepted_share(accepted: Array, first_person: Array, second_person: Array) -> Figure:
    """Of pairs of one kind. Those of the same people always weigh the same, so they are added up before resampling."""
    _, example, couple = np.unique(unordered(first_person, second_person), return_index=True, return_inverse=True)
    tries, accepts = np.bincount(couple), np.bincount(couple[accepted], minlength=len(example))
    resamples = _resampled_weights(first_person[example], second_person[example])
    shares = [weights @ accepts / total for weights in resamples if (total := weights @ tries)]
    low, high = np.quantile(shares, _QUANTILES).tolist()
    return Figure(float(accepted.mean()), low, high)


def with_intervals(scores: Array, accepted: Array, first_person: Array, second_person: Array) -> Figures:
    roc = Roc(scores, first_person == second_person)
    accepted, first_person, second_person = accepted[roc.order], first_person[roc.order], second_person[roc.order]
    same = first_person == second_person

    def figures(weights: Array) -> list[float] | None:
        """None if the draw has pairs of one kind only."""
        outcomes = np.bincount(2 * same + accepted, weights, 4).reshape(2, 2)  # Same person, by accepted.
        if not outcomes.sum(axis=1).all():
            return None
        far, accept_rate = outcomes[:, 1] / outcomes.sum(axis=1)
        return [*curve_figures(*roc.rates(weights)), far, accept_rate]

    draws = map(figures, _resampled_weights(first_person, second_person))
    lows, highs = np.quantile([draw for draw in draws if draw], _QUANTILES, axis=0).tolist()
    values = figures(np.ones(len(same)))
    assert values, "the caller has pairs of both kinds"
    *at_far, eer, far, accept = map(Figure, map(float, values), lows, highs)
    return Figures(dict(zip(FARS, at_far, strict=True)), eer, far, accept)
