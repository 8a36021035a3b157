"""Where a model fails: its worst pairs of each kind, and each person's errors."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from edgeface_export.evaluation.comparisons import Comparisons
from edgeface_export.evaluation.intervals import unordered
from edgeface_runtime.common.arrays import Array

#: How many pairs of each kind are shown.
_WORST_PAIRS = 8


@dataclass(frozen=True)
class GenuinePair:
    person: str
    #: Files, from the folder of faces. A template is its files, joined by " + ".
    first: str
    second: str
    score: float
    accepted: bool


@dataclass(frozen=True)
class PersonFailures:
    person: str
    false_rejections: int
    #: The tries, of which `false_rejections` failed.
    genuine_pairs: int
    #: A false accept counts for both of its people.
    false_accepts: int
    failures_to_find: int


def _first_distinct(ranked: Array, identities: Array) -> Array:
    """The first few of the ranked pairs, passing over any whose identity came before."""
    earliest = np.unique(identities, return_index=True)[1]
    return ranked[np.sort(earliest)[:_WORST_PAIRS]]


def highest_impostors(compared: Comparisons) -> Array:
    """The number of the highest-scoring pair of each of the most alike couples of people."""
    protocol, scores = compared.protocol, compared.scores[compared.deciding]
    impostors = np.flatnonzero(~protocol.same & compared.scored)
    ranked = impostors[np.argsort(-scores[impostors], kind="stable")]
    couples = unordered(protocol.people[protocol.first[ranked]], protocol.people[protocol.second[ranked]])
    return _first_distinct(ranked, couples)


def lowest_genuine(compared: Comparisons) -> Array:
    """The pairs' numbers, lowest score first. A pair comes once, and so does a picture that met many templates."""
    protocol, scores = compared.protocol, compared.scores[compared.deciding]
    genuine = np.flatnonzero(protocol.same & compared.scored)
    ranked = genuine[np.argsort(scores[genuine], kind="stable")]
    first, second = protocol.first[ranked], protocol.second[ranked]
    return _first_distinct(ranked, unordered(first, second) if protocol.enrolled is None else first)


def worst_genuine_pairs(compared: Comparisons) -> list[GenuinePair]:
    protocol = compared.protocol
    return [
        GenuinePair(
            person=compared.faces.names[protocol.people[protocol.first[pair]]],
            first=protocol.labels[protocol.first[pair]],
            second=protocol.labels[protocol.second[pair]],
            score=float(compared.scores[compared.deciding][pair]),
            accepted=bool(compared.accepted[pair]),
        )
        for pair in lowest_genuine(compared)
    ]


def failures_by_person(compared: Comparisons) -> list[PersonFailures]:
    """Everyone with a failure of any kind, those with the most first."""
    names, pairs = compared.faces.names, compared.outcomes

    def count(people: Array) -> Array:
        return np.bincount(people, minlength=len(names))

    tries = count(pairs.first_person[pairs.same])
    rejections = count(pairs.first_person[pairs.same & ~pairs.accepted])
    let_in = pairs.only(~pairs.same & pairs.accepted)
    accepts = count(let_in.first_person) + count(let_in.second_person)

    failures = rejections + accepts + compared.faceless
    worst_first = np.argsort(-failures, kind="stable")[: np.count_nonzero(failures)]
    counts = np.column_stack([rejections, tries, accepts, compared.faceless])
    return [PersonFailures(names[person], *counts[person].tolist()) for person in worst_first]
