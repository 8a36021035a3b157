"""Error rates as plain functions of genuine and impostor scores. A score equal to the threshold is accepted."""

from __future__ import annotations

import numpy as np

from edgeface_runtime.common.arrays import Array


def _checked(scores: Array) -> Array:
    if not len(scores) or np.isnan(scores).any():
        raise ValueError("scores must be numbers, and there must be some")
    return scores


def threshold_at(impostors: Array, far: float) -> float:
    """The lowest threshold that accepts at most this share of the impostor scores."""
    place = len(_checked(impostors)) - 1 - int(far * len(impostors))
    return float(np.nextafter(np.partition(impostors, place)[place], impostors.dtype.type(np.inf)))


def accepted(scores: Array, threshold: float) -> float:
    return float((_checked(scores) >= threshold).mean())


def accept_rate(genuine: Array, impostors: Array, far: float) -> float:
    return accepted(genuine, threshold_at(impostors, far))


class Roc:
    """The curve of one set of pairs. It is sorted once, so that resampling only has to change the pairs' weights."""

    def __init__(self, scores: Array, same: Array) -> None:
        self.order = np.argsort(-_checked(scores), kind="stable")
        ranked = scores[self.order]
        self._ends = np.flatnonzero(np.append(ranked[1:] != ranked[:-1], True))
        self._same = same[self.order]
        self.thresholds = np.concatenate([[np.inf], ranked[self._ends]])

    def rates(self, weights: Array | None = None) -> tuple[Array, Array]:
        """The false-accept and the accept rate at each threshold. `weights` are in the order of `order`."""
        counts = np.ones(len(self._same)) if weights is None else weights
        false, true = (np.append(0, np.cumsum(counts * side)[self._ends]) for side in (~self._same, self._same))
        return false / false[-1], true / true[-1]


def accept_on_curve(false: Array, true: Array, far: float) -> float:
    return float(true[np.searchsorted(false, far, side="right") - 1])


def equal_error_rate(false: Array, true: Array) -> float:
    """Where the false-accept and false-reject rates cross, between the two nearest thresholds."""
    return float(np.interp(0, false - (1 - true), false))


def fold_accuracy(scores: Array, same: Array, folds: Array) -> Array:
    """LFW's measure: each fold's accuracy, at the threshold that is best on the other folds."""
    results = []
    for fold in np.unique(folds):
        test, roc = folds == fold, Roc(scores[folds != fold], same[folds != fold])
        false, true = roc.rates()
        share = same[~test].mean()
        threshold = roc.thresholds[np.argmax(share * true - (1 - share) * false)]
        results.append(((scores[test] >= threshold) == same[test]).mean())
    return np.array(results)
