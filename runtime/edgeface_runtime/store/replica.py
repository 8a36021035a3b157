"""The store as a roster sees it: one entry for each id, which is a member or a tombstone.

An entry only ever gives way to a later edition, and a tombstone is later than any member. So nothing that is replayed
or restored can bring back somebody whom this store knows to be removed.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from edgeface_runtime.common import names
from edgeface_runtime.store import copies, erasure, name_marks
from edgeface_runtime.store.audit import AuditTrail, Record
from edgeface_runtime.store.database import Database
from edgeface_runtime.store.edits import Edits
from edgeface_runtime.store.name_marks import Mark, NameMarks
from edgeface_runtime.store.people import RULE_COLUMNS, People, Rules
from edgeface_runtime.store.removals import Removals
from edgeface_runtime.store.roster import Roster, RosterState

#: The edition of a tombstone. That of an erasure is one more.
REMOVED = 2**62
#: In a follower's replica, the edition of members who came under earlier keys.
_INHERITED = -1
_NOT_IN_REPLICA = "uid NOT IN (SELECT uid FROM replica)"


class Member(Struct, frozen=True, tag=True):
    uid: str
    edition: int
    name: str
    added: float | None
    consented: float | None
    rules: Rules
    badges: list[str]
    #: Each fingerprint, the number of samples, and their mean.
    templates: list[tuple[str, int, bytes]]


class Tombstone(Struct, frozen=True, tag=True):
    uid: str
    time: float
    erased: bool
    #: The salt and hash of each name.
    marks: list[tuple[bytes, bytes]]
    #: Whose threshold they raise: an id, a fingerprint and a score.
    scores: list[tuple[str, str, float]]

    @property
    def edition(self) -> int:
        return REMOVED + self.erased


Entry = Member | Tombstone


class SetAside(NamedTuple):
    """People whom a follower had, and who gave way to the roster without the source removing them."""

    names: list[str]
    #: The side copy that still holds them.
    kept: Path


class Replica:
    def __init__(self, database: Database) -> None:
        self._database, self._people, self._audit = database, People(database), AuditTrail(database)
        self._removals = Removals(database)

    def join(self, wanted: RosterState | None) -> None:
        """Take up the part that door.toml gives this store, and keep what was learnt in that same part."""
        database, roster = self._database, Roster(self._database)
        with database.writing():
            old = roster.state()
            database.new_revision()  # The part may bring a rule.
            if wanted and old and (old.role, old.key_id) == (wanted.role, wanted.key_id):
                roster.put(replace(wanted, source=wanted.source or old.source, confirmed=old.confirmed))
                return
            if wanted and wanted.role == "follower":  # What earlier keys sealed proves nothing to this source.
                database.write("DELETE FROM replica WHERE uid NOT IN (SELECT uid FROM people)")
                database.write("UPDATE replica SET edition = ?, sealed = NULL", _INHERITED)
            else:
                database.write("DELETE FROM replica")
            roster.put(wanted)
            if wanted or old:
                detail = f"now a {wanted.role}, with the keys {wanted.key_id}" if wanted else "now in no roster"
                self._audit.record(Record("roster", detail=detail))

    # The source's side.

    def editions(self) -> dict[str, int]:
        query = f"SELECT uid, edition FROM people UNION ALL SELECT uid, {REMOVED} + erased FROM removed"
        return dict(self._database.rows(query))

    def entries(self, uids: Iterable[str]) -> list[Entry]:
        with self._database.reading():
            found = (self._tombstone(uid) or self._member(uid) for uid in uids)
            return [entry for entry in found if entry]

    def _member(self, uid: str) -> Member | None:
        rows = self._database.rows
        for person, edition, name, added, consented, *rules in rows(
            f"SELECT id, edition, name, added, consented, {RULE_COLUMNS} FROM people WHERE uid = ?", uid
        ):
            templates = rows("SELECT fingerprint, samples, vector FROM templates WHERE person = ?", person)
            return Member(uid, edition, name, added, consented, Rules.of(*rules), self._people.badges(name), templates)
        return None

    def _tombstone(self, uid: str) -> Tombstone | None:
        rows = self._database.rows
        for when, erased in rows("SELECT time, erased FROM removed WHERE uid = ?", uid):
            marks = rows("SELECT salt, hash FROM name_marks WHERE uid = ?", uid)
            scores = rows("SELECT uid, fingerprint, score FROM impostor_scores WHERE removed = ?", uid)
            return Tombstone(uid, when, bool(erased), marks, scores)
        return None

    def recover(self, entries: Iterable[Entry]) -> list[Entry]:
        """For a source that has gone back in time: take in what it once published. Returns what was new to it."""
        with self._database.writing():
            own = self.editions()
            latest = {entry.uid: entry for entry in sorted(entries, key=lambda entry: entry.edition)}
            later = [entry for entry in latest.values() if entry.edition > own.get(entry.uid, _INHERITED)]
            tombstones = [entry for entry in later if isinstance(entry, Tombstone)]
            namesakes = self._namesakes_of([entry for entry in tombstones if entry.uid not in own])
            self._bury(tombstones, namesakes, "the roster knows that they were removed")
            marks = NameMarks(self._database).of_removed()
            for member in (entry for entry in later if isinstance(entry, Member)):
                self._recover_member(member, marks, is_known=member.uid in own)
            self._database.invalidate()
        if tombstones:
            self._removals.compact()
        return later

    def _recover_member(self, member: Member, marks: Sequence[Mark], is_known: bool) -> None:
        """Where the admin has since given their name or a badge to somebody else, that stands."""
        free = [badge for badge in member.badges if self._holder("badge", badge) in (None, member.uid)]
        is_name_taken = self._holder("key", names.key(member.name)) not in (None, member.uid)
        if not is_known and (is_name_taken or name_marks.cover(marks, member.name, member.edition)):
            self._removals.retire(member.uid)
            return
        name = self.names([member.uid])[0] if is_name_taken else member.name
        self._put([replace(member, name=name, badges=free)], "recovered from the roster")
        if (name, free) != (member.name, member.badges):
            self._people.touch(name)

    def _holder(self, column: str, value: str) -> str | None:
        table = "people JOIN badges ON person = id" if column == "badge" else "people"
        return next((uid for (uid,) in self._database.rows(f"SELECT uid FROM {table} WHERE {column} = ?", value)), None)

    def names(self, uids: Iterable[str]) -> list[str]:
        return [name for uid in uids for (name,) in self._database.rows("SELECT name FROM people WHERE uid = ?", uid)]

    # A follower's side.

    def received(self) -> dict[str, int]:
        """The edition of each entry that came under the present keys."""
        return dict(self._database.rows("SELECT uid, edition FROM replica WHERE edition != ?", _INHERITED))

    def sealed(self, uids: Iterable[str]) -> list[bytes]:
        """Those entries as the source signed them."""
        return [
            blob for uid in uids for (blob,) in self._database.rows("SELECT sealed FROM replica WHERE uid = ?", uid)
        ]

    def has_inherited(self) -> bool:
        return bool(self._database.rows("SELECT 1 FROM replica WHERE edition = ? LIMIT 1", _INHERITED))

    def held_back(self) -> list[str]:
        """The ids of members whom this follower knows to be removed, but cannot prove it."""
        query = "SELECT uid FROM replica JOIN removed USING (uid) WHERE edition < ?"
        return [uid for (uid,) in self._database.rows(query, REMOVED)]

    def apply(self, arrived: Sequence[tuple[Entry, bytes]]) -> SetAside | None:
        """Bring a follower up to the source's list, in one transaction. Each entry comes with its sealed form."""
        database = self._database
        with database.writing() as connection:
            own = self.received()
            later = [(entry, sealed) for entry, sealed in arrived if entry.edition > own.get(entry.uid, _INHERITED)]
            tombstones = [entry for entry, _ in later if isinstance(entry, Tombstone)]
            members = [entry for entry, _ in later if isinstance(entry, Member)]
            barred = self._barred(members)
            members = [member for member in members if member.uid not in barred]
            named = {entry.uid for entry, _ in later} - barred
            displaced = self._displaced_by(members, named)
            inherited = database.rows("SELECT uid FROM replica WHERE edition = ?", _INHERITED)
            orphans = {uid for (uid,) in inherited} - named - set(displaced)
            namesakes = self._namesakes_of(tombstones) - named - set(displaced)
            set_aside = self._set_aside([*displaced, *orphans, *namesakes])

            for uid, successor in displaced.items():
                self._removals.hand_over(uid, successor)
                self._drop(uid, "the roster has somebody of this name")
            for uid in orphans:
                self._drop(uid, "the roster's new source does not have them")
            for uid in barred:
                self._removals.retire(uid)
                self._removals.delete(uid, "this door knows that they were removed")
            self._bury(tombstones, namesakes, "by the roster's source")
            self._put(members, "from the roster's source")
            rows = [(entry.uid, entry.edition, sealed) for entry, sealed in later]
            connection.executemany("INSERT OR REPLACE INTO replica VALUES (?, ?, ?)", rows)
            database.invalidate()
        if tombstones or set_aside:
            self._removals.compact()
        return set_aside

    def _barred(self, members: Sequence[Member]) -> set[str]:
        """Members who were removed here. One of edition 0 is from a format 1 store, and may have any id."""
        removed = {uid for (uid,) in self._database.rows("SELECT uid FROM removed")}
        received = {uid for (uid,) in self._database.rows("SELECT uid FROM replica")}
        marks = NameMarks(self._database).of_removed(received)
        return {
            member.uid
            for member in members
            if member.uid in removed or (member.edition == 0 and name_marks.cover(marks, member.name, 0))
        }

    def _displaced_by(self, members: Sequence[Member], named: Collection[str]) -> dict[str, str]:
        """Whoever has a member's name here under an id that the change leaves alone, and that member's id."""
        holders = dict(self._database.rows("SELECT key, uid FROM people"))
        pairs = ((holders.get(names.key(member.name)), member.uid) for member in members)
        return {holder: uid for holder, uid in pairs if holder and holder not in named}

    def _set_aside(self, uids: Sequence[str]) -> SetAside | None:
        if not uids:
            return None
        kept = copies.new_side_path(self._database.path, "roster")
        copies.keep_aside(self._database, kept)
        return SetAside(sorted(self.names(uids)), kept)

    def _drop(self, uid: str, cause: str) -> None:
        self._removals.delete(uid, f"{cause}; a side copy of the store holds them")
        self._database.write("DELETE FROM replica WHERE uid = ?", uid)

    # Both sides.

    def _namesakes_of(self, tombstones: Sequence[Tombstone]) -> set[str]:
        """The ids under which this store itself enrolled these removed people."""
        marks = [Mark(salt, digest, one.uid, one.time) for one in tombstones for salt, digest in one.marks]
        people = self._database.rows(f"SELECT uid, name, edition FROM people WHERE {_NOT_IN_REPLICA}") if marks else []
        return {uid for uid, name, edition in people if name_marks.cover(marks, name, edition)}

    def _bury(self, tombstones: Sequence[Tombstone], namesakes: Collection[str], cause: str) -> None:
        write = self._database.write
        for uid in namesakes:
            self._removals.keep_out(uid)
            self._removals.delete(uid, cause)
        for one in tombstones:
            self._removals.delete(one.uid, cause)
            write("INSERT OR IGNORE INTO removed (uid, time) VALUES (?, ?)", one.uid, one.time)
            for mark in one.marks:
                write("INSERT OR IGNORE INTO name_marks VALUES (?, ?, ?)", *mark, one.uid)
            for score in one.scores:
                write("INSERT OR IGNORE INTO impostor_scores VALUES (?, ?, ?, ?)", *score, one.uid)
        if erased := {one.uid for one in tombstones if one.erased}:
            erasure.erase(self._database, erased)

    def _put(self, members: Sequence[Member], cause: str) -> None:
        """Names and badges are freed first, since two people may have swapped theirs."""
        old_names = {member.uid: self.names([member.uid]) for member in members}
        for member in members:
            self._database.write("UPDATE people SET key = char(0) || uid WHERE uid = ?", member.uid)
            self._database.write("DELETE FROM badges WHERE person = (SELECT id FROM people WHERE uid = ?)", member.uid)
        for member in members:
            self._write_member(member)
            if old_names[member.uid] in ([], [member.name]):
                self._audit.record(Record("edited" if old_names[member.uid] else "added", member.name, detail=cause))
            else:
                Edits(self._database).note_new_name(old_names[member.uid][0], member.name)

    def _write_member(self, member: Member) -> None:
        database, columns = self._database, f"key, name, revision, edition, added, consented, {RULE_COLUMNS}"
        key, revision = names.key(member.name), database.new_revision()
        values = (key, member.name, revision, member.edition, member.added, member.consented, *member.rules)
        places = ", ".join("?" * len(values))
        upsert = f"""INSERT INTO people (uid, {columns}) VALUES (?, {places})
            ON CONFLICT (uid) DO UPDATE SET ({columns}) = ({places})"""
        database.write(upsert, member.uid, *values, *values)
        ((person,),) = database.rows("SELECT id FROM people WHERE uid = ?", member.uid)
        for badge in member.badges:
            for holder in self.names(filter(None, [self._holder("badge", badge)])):
                self._audit.record(Record("edited", holder, detail="badge lost to the roster", badge=badge))
            database.write("INSERT OR REPLACE INTO badges VALUES (?, ?)", badge, person)
        for old in database.rows("SELECT fingerprint, samples, vector FROM templates WHERE person = ?", person):
            if old not in member.templates:  # Its samples no longer add up to the template.
                database.write("DELETE FROM samples WHERE person = ? AND fingerprint = ?", person, old[0])
                database.write("DELETE FROM templates WHERE person = ? AND fingerprint = ?", person, old[0])
        for template in member.templates:
            database.write("INSERT OR IGNORE INTO templates VALUES (?, ?, ?, ?)", person, *template)
