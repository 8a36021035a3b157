"""Error rates within each group of people, at the model's own threshold."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from edgeface_export.evaluation.comparisons import Comparisons, Outcomes
from edgeface_export.evaluation.intervals import Figure, accepted_share, count_couples, qualified_far
from edgeface_runtime.common import names
from edgeface_runtime.common.arrays import Array

#: Resampling fewer people than this gives no interval worth the name.
_FEWEST_PEOPLE = 5
_NO_GROUP = -1


@dataclass(frozen=True)
class GroupRates:
    """The fields mean what `Evaluation`'s do. A pair counts only if both of its people are in the group."""

    people: int
    pictures: int
    failures_to_find: int
    unclear_faces: int
    genuine_pairs: int
    impostor_pairs: int
    false_rejections: int
    false_accepts: int
    accept_at_threshold: Figure
    far_at_threshold: Figure


def _accept_rate(pairs: Outcomes, kind: str) -> Figure:
    people = len(np.union1d(pairs.first_person, pairs.second_person))
    if people < _FEWEST_PEOPLE:
        return Figure(None, note=f"it needs {_FEWEST_PEOPLE} people with {kind} pairs, and has {people}")
    return accepted_share(pairs.accepted, pairs.first_person, pairs.second_person)


def _group_rates(pairs: Outcomes, pictures: Array, faceless: Array, unclear: Array) -> GroupRates:
    """The arrays hold a count for each member."""
    genuine, impostors = pairs.only(pairs.same), pairs.only(~pairs.same)
    couples = count_couples(impostors.first_person, impostors.second_person)
    return GroupRates(
        people=int((pictures > 0).sum()),
        pictures=int(pictures.sum()),
        failures_to_find=int(faceless.sum()),
        unclear_faces=int(unclear.sum()),
        genuine_pairs=len(genuine.accepted),
        impostor_pairs=len(impostors.accepted),
        false_rejections=int((~genuine.accepted).sum()),
        false_accepts=int(impostors.accepted.sum()),
        accept_at_threshold=_accept_rate(genuine, "same-person"),
        far_at_threshold=qualified_far(_accept_rate(impostors, "impostor"), couples),
    )


def rates_by_group(compared: Comparisons, group_of: dict[str, str]) -> dict[str, GroupRates]:
    """The groups of one grouping, the largest first."""
    groups = sorted(set(group_of.values()), key=names.key)
    number_of = {group: number for number, group in enumerate(groups)}
    numbers = np.array([number_of[group_of[name]] if name in group_of else _NO_GROUP for name in compared.faces.names])

    pairs = compared.outcomes
    within = pairs.only(numbers[pairs.first_person] == numbers[pairs.second_person])
    pair_numbers = numbers[within.first_person]
    pictures = np.bincount(compared.faces.people, minlength=len(numbers))

    rates = {}
    for group, number in number_of.items():
        members = numbers == number
        counts = pictures[members], compared.faceless[members], compared.unclear[members]
        rates[group] = _group_rates(within.only(pair_numbers == number), *counts)
    return dict(sorted(rates.items(), key=lambda item: -item[1].people))
