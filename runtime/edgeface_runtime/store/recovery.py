"""For a roster's source that has gone back in time: taking in the later entries that it once published."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from edgeface_runtime.common import names
from edgeface_runtime.store import erasure, name_marks
from edgeface_runtime.store.audit import AuditTrail, Record
from edgeface_runtime.store.database import Database
from edgeface_runtime.store.entries import NO_EDITION, Entries, Entry, Member, Tombstone, namesakes
from edgeface_runtime.store.migration import LAST_MIGRATED_EDITION
from edgeface_runtime.store.name_marks import NameMarks
from edgeface_runtime.store.people import People
from edgeface_runtime.store.removals import Removals


class Recovered(NamedTuple):
    #: How many entries were taken in.
    entries: int
    #: The names that somebody else has here. An unknown person's record is then left out.
    passed_over: list[str]


def recover(database: Database, offered: Iterable[Entry]) -> Recovered:
    """Give it all that is at hand, since one entry may free the name or badge that another needs."""
    entries = Entries(database)
    with database.writing():
        own = entries.editions()
        later = {entry.uid: entry for entry in offered if entry.edition > own.get(entry.uid, NO_EDITION)}
        tombstones = [entry for entry in later.values() if isinstance(entry, Tombstone)]
        # Format 1 kept no id of a removed person, so only the name shows them in an earlier backup.
        migrated = database.rows("SELECT uid, name FROM people WHERE edition <= ?", LAST_MIGRATED_EDITION)
        twins = namesakes((row for row in migrated if row[0] not in later), [t for t in tombstones if t.uid not in own])
        entries.bury(tombstones, twins, "the roster knows that they were removed")

        members = [entry for entry in later.values() if isinstance(entry, Member)]
        removed = _retire_removed(database, [member for member in members if member.uid not in own])
        taken, passed_over = _with_free_names(database, [member for member in members if member.uid not in removed])
        # Whoever is known here takes everything but the name, since the rest may be a suspension.
        misnamed = [replace(one, name=name) for one in passed_over for name in entries.names([one.uid])]
        _put(database, [*taken, *misnamed], later)
    if tombstones:
        Removals(database).compact()
    return Recovered(len(tombstones) + len(taken) + len(misnamed), [member.name for member in passed_over])


def _retire_removed(database: Database, unknown: Sequence[Member]) -> set[str]:
    """The ids of those who were enrolled again under another id, and then removed."""
    marks = NameMarks(database).of_removed()
    removed = [member for member in unknown if name_marks.cover(marks, member.name, member.edition)]
    for member in removed:
        Removals(database).retire(member.uid)
        detail = "the roster's record is older than a removal of that name"
        AuditTrail(database).record(Record("removed", member.name, detail=detail))
    if removed:
        erasure.renew(database, in_doubt=())  # That entry must not name somebody who was erased.
    return {member.uid for member in removed}


def _with_free_names(database: Database, members: Sequence[Member]) -> tuple[list[Member], list[Member]]:
    """Those who can be taken in, oldest edition first, and the others. One who is not keeps their present name."""
    taken, passed_over = sorted(members, key=lambda member: member.edition), list[Member]()
    people = database.rows("SELECT key, uid FROM people")
    while True:
        replaced = {member.uid for member in taken}
        holders = {key: uid for key, uid in people if uid not in replaced}
        clashing = {one.uid for one in reversed(taken) if holders.setdefault(names.key(one.name), one.uid) != one.uid}
        if not clashing:
            return taken, passed_over
        passed_over += [member for member in taken if member.uid in clashing]
        taken = [member for member in taken if member.uid not in clashing]


def _put(database: Database, members: Sequence[Member], as_offered: Mapping[str, Entry]) -> None:
    """A badge that the admin has since given to somebody else stays theirs."""
    replaced = {member.uid for member in members}
    rows = database.rows("SELECT badge, edition, uid FROM badges JOIN people ON person = id")
    given_at = {badge: edition for badge, edition, uid in rows if uid not in replaced}
    kept = [
        replace(member, badges=[one for one in member.badges if given_at.get(one, NO_EDITION) < member.edition])
        for member in members
    ]
    Entries(database).put(kept, "recovered from the roster")
    for member in kept:
        if member != as_offered[member.uid]:
            People(database).touch(member.name)
