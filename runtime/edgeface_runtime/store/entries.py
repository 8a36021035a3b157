"""The store as a roster sees it: one entry for each id, which is a member or a tombstone.

An entry only ever gives way to a later edition, and a tombstone is later than any member. So nothing that is replayed
or restored can bring back somebody whom this store knows to be removed.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from edgeface_runtime.common import names
from edgeface_runtime.store import erasure
from edgeface_runtime.store.audit import AuditTrail, Record
from edgeface_runtime.store.database import Database
from edgeface_runtime.store.edits import Edits
from edgeface_runtime.store.people import RULE_COLUMNS, People, Rules
from edgeface_runtime.store.removals import Removals

#: The edition of a tombstone. That of an erasure is one more.
REMOVED = 2**62
#: Below every edition.
NO_EDITION = -1
_TIMES = "added, consented, resumed"


class Member(Struct, frozen=True, tag=True):
    uid: str
    edition: int
    #: The last few editions that led up to this one, with spaces between them.
    lineage: str
    #: The ids that they had before this one, which an erasure must reach too.
    aliases: list[str]
    name: str
    added: float | None
    consented: float | None
    resumed: float | None
    rules: Rules
    badges: list[str]
    #: Each fingerprint, the number of samples, and their mean.
    templates: list[tuple[str, int, bytes]]

    def may_descend_from(self, edition: int) -> bool:
        """False if this record was made in ignorance of that edition, as from an older backup."""
        line = [*map(int, self.lineage.split()), self.edition]
        return edition in line or edition < line[0]


class Tombstone(Struct, frozen=True, tag=True):
    uid: str
    time: float
    erased: bool
    #: The salt and hash of each name, and whether it is a former one.
    marks: list[tuple[bytes, bytes, int]]
    #: Whose threshold they raise: an id, a fingerprint and a score.
    scores: list[tuple[str, str, float]]

    @property
    def edition(self) -> int:
        return REMOVED + self.erased


Entry = Member | Tombstone


def namesakes(people: Iterable[tuple[str, str]], tombstones: Sequence[Tombstone]) -> dict[str, Tombstone]:
    """Of these ids and names, those that a removed person left under, with another id."""
    marks = [(salt, digest, one) for one in tombstones for salt, digest, former in one.marks if not former]
    return {uid: one for uid, name in people for salt, digest, one in marks if names.salted(name, salt) == digest}


class Entries:
    def __init__(self, database: Database) -> None:
        self._database, self._people, self._removals = database, People(database), Removals(database)

    def editions(self) -> dict[str, int]:
        query = f"SELECT uid, edition FROM people UNION ALL SELECT uid, {REMOVED} + erased FROM removed"
        return dict(self._database.rows(query))

    def read(self, uids: Iterable[str]) -> list[Entry]:
        with self._database.reading():
            found = (self._tombstone(uid) or self.member(uid) for uid in uids)
            return [entry for entry in found if entry]

    def names(self, uids: Iterable[str]) -> list[str]:
        return [name for uid in uids for (name,) in self._database.rows("SELECT name FROM people WHERE uid = ?", uid)]

    def member(self, uid: str) -> Member | None:
        rows = self._database.rows
        query = f"SELECT id, edition, lineage, name, {_TIMES}, {RULE_COLUMNS} FROM people WHERE uid = ?"
        for person, edition, lineage, name, added, consented, resumed, *rules in rows(query, uid):
            templates = rows("SELECT fingerprint, samples, vector FROM templates WHERE person = ?", person)
            badges, aliases = self._people.badges(name), sorted(erasure.every_id(self._database, [uid]) - {uid})
            return Member(
                uid, edition, lineage, aliases, name, added, consented, resumed, Rules.of(*rules), badges, templates
            )
        return None

    def _tombstone(self, uid: str) -> Tombstone | None:
        rows = self._database.rows
        for when, erased in rows("SELECT time, erased FROM removed WHERE uid = ?", uid):
            marks = rows("SELECT salt, hash, former FROM name_marks WHERE uid = ?", uid)
            scores = rows("SELECT uid, fingerprint, score FROM impostor_scores WHERE removed = ?", uid)
            return Tombstone(uid, when, bool(erased), marks, scores)
        return None

    def bury(self, tombstones: Sequence[Tombstone], twins: Mapping[str, Tombstone], cause: str) -> None:
        """`twins` are their `namesakes`, who go with them."""
        write, removals = self._database.write, self._removals
        for uid, one in twins.items():
            removals.keep_scores(uid, one.uid)
            removals.delete(uid, cause, successor=one.uid)
        for one in tombstones:
            removals.delete(one.uid, cause)
            write("INSERT OR IGNORE INTO removed (uid, time) VALUES (?, ?)", one.uid, one.time)
            for mark in one.marks:
                write("INSERT OR IGNORE INTO name_marks VALUES (?, ?, ?, ?)", *mark, one.uid)
            for score in one.scores:
                write("INSERT OR IGNORE INTO impostor_scores VALUES (?, ?, ?, ?)", *score, one.uid)
        if erased := {one.uid for one in tombstones if one.erased}:
            erasure.erase(self._database, erased)

    def put(self, members: Sequence[Member], cause: str) -> None:
        """Their names must be free, or be each other's. A badge goes to whoever comes last with it."""
        database = self._database
        before = [self.member(member.uid) for member in members]
        for member in members:
            database.write("UPDATE people SET key = char(0) || uid WHERE uid = ?", member.uid)
            database.write("DELETE FROM badges WHERE person = (SELECT id FROM people WHERE uid = ?)", member.uid)
        for old, member in zip(before, members, strict=True):
            person = self._put_person(member)
            for alias in member.aliases:
                database.write("INSERT OR IGNORE INTO aliases VALUES (?, ?)", alias, member.uid)
            self._put_badges(person, member)
            self._put_templates(person, member)
            if not (old and Edits(database).note_changes(old, member, cause)):
                event = "enrolled" if member.templates else "added"
                AuditTrail(database).record(Record(event, member.name, detail=cause))
        database.invalidate()

    def _put_person(self, member: Member) -> int:
        database, columns = self._database, f"key, name, revision, edition, lineage, {_TIMES}, {RULE_COLUMNS}"
        versions = (database.new_revision(), member.edition, member.lineage)
        times = (member.added, member.consented, member.resumed)
        values = (names.key(member.name), member.name, *versions, *times, *member.rules)
        places = ", ".join("?" * len(values))
        upsert = f"""INSERT INTO people (uid, {columns}) VALUES (?, {places})
            ON CONFLICT (uid) DO UPDATE SET ({columns}) = ({places})"""
        database.write(upsert, member.uid, *values, *values)
        return int(database.rows("SELECT id FROM people WHERE uid = ?", member.uid)[0][0])

    def _put_badges(self, person: int, member: Member) -> None:
        database = self._database
        for badge in member.badges:
            for (holder,) in database.rows("SELECT name FROM people JOIN badges ON person = id WHERE badge = ?", badge):
                AuditTrail(database).record(Record("edited", holder, detail="badge lost to the roster", badge=badge))
            database.write("INSERT OR REPLACE INTO badges VALUES (?, ?)", badge, person)

    def _put_templates(self, person: int, member: Member) -> None:
        database = self._database
        awaits_enrolment = not (member.templates or member.rules.badge_only)
        if awaits_enrolment and database.rows("SELECT 1 FROM samples WHERE person = ? LIMIT 1", person):
            return  # The face that this door enrolled serves until the source has one.
        for old in database.rows("SELECT fingerprint, samples, vector FROM templates WHERE person = ?", person):
            if old not in member.templates:  # Its samples no longer add up to the template.
                database.write("DELETE FROM samples WHERE person = ? AND fingerprint = ?", person, old[0])
                database.write("DELETE FROM templates WHERE person = ? AND fingerprint = ?", person, old[0])
        for template in member.templates:
            database.write("INSERT OR IGNORE INTO templates VALUES (?, ?, ?, ?)", person, *template)
