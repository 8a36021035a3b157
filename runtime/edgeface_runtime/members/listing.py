"""People as an admin sees them: with their rules, their lockout and their last entry."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from edgeface_runtime.access.lockout import Lockout
from edgeface_runtime.model.stage import Stage
from edgeface_runtime.store.people import Person
from edgeface_runtime.store.store import Store


@dataclass(frozen=True)
class ListedPerson(Person):
    #: The seconds that their lockout still runs, or 0.
    locked_for: int
    last_entry: str | None
    #: Whether a roster's follower has them from before, and the source does not.
    local: bool


def listed(store: Store, stages: Sequence[Stage] = (), name: str | None = None) -> list[ListedPerson]:
    """Everyone, or one person."""
    people = store.people.everyone(stages) if name is None else [store.people.get(name, stages)]
    locks = {failing: math.ceil(Lockout(store, failing).seconds_left()) for failing in store.lockouts.names()}
    last_entries, local = store.audit.last_entries(), set(store.roster.local_people())
    return [
        ListedPerson(
            **vars(person),
            locked_for=locks.get(person.name, 0),
            last_entry=last_entries.get(person.name),
            local=person.name in local,
        )
        for person in people
    ]
