"""A stage's score as one matrix product, for searching a long list and for the store, which has no model.

Decisions take their scores from the model's graph. A test holds the two equal.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np
from msgspec import Struct

from edgeface_runtime.common.arrays import Array, unit

_BLOCK = 256


class Term(Struct, frozen=True):
    """One expert's part of a score: the weighted cosine of its columns."""

    size: int
    weight: float = 1.0
    #: Whether the last column is an offset, taken off the cosine of the others.
    offset: bool = False
    #: A unit vector that is taken out of the columns first.
    common: tuple[float, ...] = ()


class Scoring(Struct, frozen=True, dict=True):
    terms: tuple[Term, ...]

    @property
    def size(self) -> int:
        return sum(term.size for term in self.terms)

    @cached_property
    def _directions(self) -> list[slice]:
        """The columns of each cosine."""
        ends = np.cumsum([term.size for term in self.terms]).tolist()
        return [slice(end - term.size, end - term.offset) for term, end in zip(self.terms, ends, strict=True)]

    @cached_property
    def _common(self) -> list[Array]:
        return [np.array(term.common, np.float32) for term in self.terms]

    @cached_property
    def _weights(self) -> tuple[Array, Array]:
        """Each column's weight in the cosines, and in the offsets."""
        cosines, offsets = np.zeros((2, self.size), np.float32)
        for term, columns in zip(self.terms, self._directions, strict=True):
            cosines[columns] = term.weight
            if term.offset:
                offsets[columns.stop] = term.weight
        return cosines, offsets

    def normalised(self, vectors: Array) -> Array:
        """A copy with each direction at unit length and without its common part, which changes no score."""
        scaled = vectors.copy()
        for columns, common in zip(self._directions, self._common, strict=True):
            own = vectors[:, columns]
            scaled[:, columns] = unit(own - np.outer(own @ common, common) if len(common) else own)
        return scaled

    def scores(self, probes: Array, templates: Array) -> Array:
        """N x M. Both sides must be normalised."""
        cosines, offsets = self._weights
        scores: Array = (probes * cosines - offsets) @ templates.T
        scores -= (probes @ offsets)[:, None]
        return scores

    def outscored_by_few(self, templates: Array, scores: Array, few: int) -> Array:
        """The rows that score more than their own entry of `scores` against fewer than `few` other templates.

        Most rows drop out on the first block, so a long list costs little.
        """
        rows, higher = np.arange(len(templates)), np.zeros(len(templates), int)
        for start in range(0, len(templates), _BLOCK):
            block = np.arange(start, min(start + _BLOCK, len(templates)))
            against = self.scores(templates[rows], templates[block])
            against[rows[:, None] == block] = -np.inf
            higher[rows] += (against > scores[rows, None]).sum(axis=1)
            rows = rows[higher[rows] < few]
        return rows
