"""A follower's copy of a roster: the entries as they came, and bringing the store's people in line with them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from edgeface_runtime.common import names
from edgeface_runtime.store import copies
from edgeface_runtime.store.database import Database
from edgeface_runtime.store.entries import REMOVED, Entries, Entry, Member, Tombstone, namesakes
from edgeface_runtime.store.removals import Removals
from edgeface_runtime.store.roster import INHERITED


class SetAside(NamedTuple):
    """People whom a follower had, and who gave way to the roster without the source removing them."""

    #: Without those who are erased.
    names: list[str]
    has_erased: bool
    #: The side copy that still holds them.
    kept: Path


class Replica:
    def __init__(self, database: Database) -> None:
        self._database, self._entries, self._removals = database, Entries(database), Removals(database)

    def _uids(self, query: str, *values: object) -> set[str]:
        return {uid for (uid,) in self._database.rows(query, *values)}

    def received(self) -> dict[str, int]:
        """The edition of each entry that came under the present keys."""
        return dict(self._database.rows("SELECT uid, edition FROM replica WHERE edition != ?", INHERITED))

    def inherited(self) -> set[str]:
        """The ids of members who came under earlier keys."""
        return self._uids("SELECT uid FROM replica WHERE edition = ?", INHERITED)

    def sealed(self, uids: Iterable[str]) -> list[bytes]:
        """Those entries as the source signed them."""
        query = "SELECT sealed FROM replica WHERE uid = ?"
        return [blob for uid in uids for (blob,) in self._database.rows(query, uid)]

    def held_back(self) -> list[str]:
        """The ids of members whom this door refuses, since it knows of a removal or a change that the source lost."""
        query = "SELECT uid FROM replica WHERE disputed OR (edition < ? AND uid IN (SELECT uid FROM removed))"
        return sorted(self._uids(query, REMOVED))

    def apply(self, arrived: Sequence[tuple[Entry, bytes]]) -> SetAside | None:
        """Take in the source's changes, in one transaction. Each entry comes with its sealed form."""
        with self._database.writing() as connection:
            own, removed = self.received(), self._uids("SELECT uid FROM removed")
            later = [(entry, sealed) for entry, sealed in arrived if entry.edition > own.get(entry.uid, INHERITED)]
            tombstones = [entry for entry, _ in later if isinstance(entry, Tombstone)]
            members = [entry for entry, _ in later if isinstance(entry, Member) and entry.uid not in removed]
            disputed_before = self._uids("SELECT uid FROM replica WHERE disputed")
            disputed = {member.uid for member in members if self._is_disputed(member, member.uid in disputed_before)}
            members = [_suspended(member) if member.uid in disputed else member for member in members]

            set_aside = self._make_room(members, tombstones)
            self._entries.put(members, "from the roster's source")
            rows = [(entry.uid, entry.edition, entry.uid in disputed, sealed) for entry, sealed in later]
            connection.executemany("INSERT OR REPLACE INTO replica VALUES (?, ?, ?, ?)", rows)
        if tombstones or set_aside:
            self._removals.compact()
        return set_aside

    def _is_disputed(self, member: Member, was_disputed: bool) -> bool:
        """Whether it comes from an older backup than this door's record, and may give back a right that was taken.

        That lasts until the admin suspends or resumes the person.
        """
        held = self._entries.member(member.uid)
        if held is None or member.rules.suspended:
            return False
        if was_disputed:
            return member.resumed == held.resumed
        if member.may_descend_from(held.edition):
            return False
        return member.rules != held.rules or not set(member.badges) <= set(held.badges)

    def _make_room(self, members: Sequence[Member], tombstones: Sequence[Tombstone]) -> SetAside | None:
        """Remove whoever the change removes, and whoever else cannot stay beside it."""
        database = self._database
        named = {member.uid for member in members} | {tombstone.uid for tombstone in tombstones}
        local = dict(database.rows("SELECT uid, name FROM people WHERE uid NOT IN (SELECT uid FROM replica)"))
        displaced = self._displaced_by(members, named)
        for uid, member in list(displaced.items()):
            if uid in local and not (member.templates or member.rules.badge_only or self._entries.member(member.uid)):
                self._removals.change_id(uid, member.uid)  # The source only lists them, so they keep their face.
                del displaced[uid], local[uid]
        orphans = self.inherited() - named - displaced.keys()
        twins = namesakes((row for row in local.items() if row[0] not in named and row[0] not in displaced), tombstones)

        set_aside = None
        if leaving := [*displaced, *orphans, *twins]:
            to_be_named = [uid for uid in leaving if not (uid in twins and twins[uid].erased)]
            kept = copies.new_side_path(database.path, "roster")
            set_aside = SetAside(sorted(self._entries.names(to_be_named)), to_be_named != leaving, kept)
            copies.keep_aside(database, kept)
        for uid, member in displaced.items():
            self._drop(uid, "the roster has somebody of this name", member.uid)
        for uid in orphans:
            self._drop(uid, "the roster's new source does not have them")
        self._entries.bury(tombstones, twins, "by the roster's source")
        return set_aside

    def _displaced_by(self, members: Sequence[Member], named: Collection[str]) -> dict[str, Member]:
        """Whoever has a member's name here, under an id that the change leaves alone."""
        holders = dict(self._database.rows("SELECT key, uid FROM people"))
        pairs = ((holders.get(names.key(member.name)), member) for member in members)
        return {holder: member for holder, member in pairs if holder and holder not in named}

    def _drop(self, uid: str, cause: str, successor: str | None = None) -> None:
        self._removals.delete(uid, f"{cause}; a side copy of the store holds them", successor)
        self._database.write("DELETE FROM replica WHERE uid = ?", uid)


def _suspended(member: Member) -> Member:
    return replace(member, rules=member.rules._replace(suspended=True))
