"""People as an admin sees them: with their rules, their lockout and their last entry."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from edgeface_runtime.access.lockout import running_lockouts
from edgeface_runtime.model.stage import Stage
from edgeface_runtime.store.people import Person
from edgeface_runtime.store.store import Store

#: A door cannot write while somebody reads, so a long list is read in parts.
_READ_AT_ONCE = 500


@dataclass(frozen=True)
class ListedPerson(Person):
    #: The seconds that their lockout still runs, or 0.
    locked_for: int
    last_entry: str | None
    #: Whether a roster's follower has them from before, and the source does not.
    local: bool


def listed(store: Store, stages: Sequence[Stage] = (), name: str | None = None, search: str = "") -> list[ListedPerson]:
    """One person, or everyone who has `search` in their name or a badge."""
    if name is not None:
        return _with_state(store, [store.people.get(name, stages)])
    people: list[Person] = []
    while part := store.people.following(people[-1].name if people else None, _READ_AT_ONCE, search, stages):
        people += part
    return _with_state(store, people)


def following(store: Store, stages: Sequence[Stage], after: str | None, most: int, search: str) -> list[ListedPerson]:
    """A part of that list."""
    return _with_state(store, store.people.following(after, most, search, stages))


def _with_state(store: Store, people: Sequence[Person]) -> list[ListedPerson]:
    locks = running_lockouts(store)
    last_entries = store.audit.last_entries([person.name for person in people])
    local = set(store.roster.local_people())
    return [
        ListedPerson(
            **vars(person),
            locked_for=locks.get(person.name, 0),
            last_entry=last_entries.get(person.name),
            local=person.name in local,
        )
        for person in people
    ]
