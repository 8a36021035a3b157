"""People, their rules and their templates. Vectors are kept by fingerprint, so models never overwrite each other."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from msgspec.structs import astuple

from edgeface_runtime.common import clock, names
from edgeface_runtime.common.arrays import Array
from edgeface_runtime.common.errors import EnrolmentError, UnknownPersonError
from edgeface_runtime.store import vectors
from edgeface_runtime.store.audit import AuditTrail, Record
from edgeface_runtime.store.database import Database
from edgeface_runtime.store.name_marks import EDITIONS_A_SECOND
from edgeface_runtime.store.samples import Sample, Samples

if TYPE_CHECKING:
    from edgeface_runtime.model.stage import Stage

_READ_AT_ONCE = 1000
#: So many earlier editions of a person are remembered.
_LINEAGE = 16
_HAS_FACE = "EXISTS (SELECT 1 FROM templates WHERE person = id)"
_FOUND = "(instr(key, ?1) OR id IN (SELECT person FROM badges WHERE instr(lower(badge), lower(?2))))"
_LAST_REMOVAL = "(SELECT coalesce(max(time), 0) FROM removed)"
# It rises whatever the clock says, and passes every removal. The random step keeps two copies of a store from giving
# different changes one edition.
_NEXT_EDITION = f"max(edition, CAST(max(?, {_LAST_REMOVAL}) * {EDITIONS_A_SECOND} AS INT)) + 1 + abs(random() % 1000)"


class Rules(NamedTuple):
    """When, and how, a person may enter. Both days are included, and are in ISO 8601."""

    badge_only: bool = False
    suspended: bool = False
    hours: str | None = None
    valid_from: str | None = None
    valid_until: str | None = None

    @classmethod
    def of(cls, *fields: Any) -> Rules:
        badge_only, suspended, *times = fields
        return cls(bool(badge_only), bool(suspended), *times)

    @property
    def needs_clock(self) -> bool:
        return bool(self.hours or self.valid_from or self.valid_until)

    def _in_words(self) -> tuple[str, ...]:
        return (
            "badge only" if self.badge_only else "needs their face",
            "suspended" if self.suspended else "resumed",
            self.hours or "at any hour",
            f"from {self.valid_from}" if self.valid_from else "no first day",
            f"until {self.valid_until}" if self.valid_until else "no last day",
        )

    def changes_from(self, earlier: Rules) -> list[str]:
        """In words."""
        return [new for new, old in zip(self._in_words(), earlier._in_words(), strict=True) if new != old]


RULE_COLUMNS = ", ".join(Rules._fields)


class Standing(NamedTuple):
    has_face: bool
    rules: Rules


@dataclass(frozen=True)
class Person:
    name: str
    samples: int
    #: The first of `badges`.
    badge: str | None
    fingerprints: tuple[str, ...]
    badges: tuple[str, ...]
    badge_only: bool
    suspended: bool
    hours: str | None
    valid_from: str | None
    valid_until: str | None
    #: When it was put on record that they agree to have their face stored.
    consented: str | None

    @property
    def rules(self) -> Rules:
        return Rules(self.badge_only, self.suspended, self.hours, self.valid_from, self.valid_until)

    @property
    def is_stale(self) -> bool:
        """Whether their face was enrolled only with other models."""
        return bool(self.fingerprints) and not self.samples


class Template(NamedTuple):
    #: One stage's columns.
    vector: Array
    #: How many samples it is the mean of.
    samples: int


class TemplateBatch(NamedTuple):
    keys: Sequence[str]
    names: Sequence[str]
    #: One row a person, with the columns of every stage.
    vectors: Array


def _sought(search: str) -> tuple[str, str]:
    """As it would stand in a name's key, and in a badge id."""
    return names.fold(search), names.visible(search)


class People:
    def __init__(self, database: Database) -> None:
        self._database = database

    def count_faces(self) -> int:
        """How many people have a template, under any model."""
        return sum(count for (count,) in self._database.rows("SELECT count(DISTINCT person) FROM templates"))

    def everyone(self, stages: Sequence[Stage] = ()) -> list[Person]:
        """With a model's stages, `samples` counts those of the one that decides."""
        return self._listed(stages, "1")

    def following(self, after: str | None, most: int, search: str = "", stages: Sequence[Stage] = ()) -> list[Person]:
        """The next people in the order of names, of those who have `search` in their name or a badge."""
        chosen = f"id IN (SELECT id FROM people WHERE key > ?3 AND {_FOUND} ORDER BY key LIMIT ?4)"
        return self._listed(stages, chosen, *_sought(search), names.key(after) if after else "", most)

    def count(self, search: str = "") -> int:
        rows = self._database.rows(f"SELECT count(*) FROM people WHERE {_FOUND}", *_sought(search))
        return sum(count for (count,) in rows)

    def by_uid(self) -> dict[str, Person]:
        with self._database.reading():
            uids = dict(self._database.rows("SELECT name, uid FROM people"))
            return {uids[person.name]: person for person in self.everyone()}

    def get(self, name: str, stages: Sequence[Stage] = ()) -> Person:
        with self._database.reading():
            return self._listed(stages, "key = ?", names.key(self.stored_name(name)))[0]

    def _listed(self, stages: Sequence[Stage], condition: str, *values: object) -> list[Person]:
        rows, chosen = self._database.rows, f"JOIN people ON person = id WHERE {condition}"
        counts: dict[int, dict[str, int]] = {}
        badges: dict[int, list[str]] = {}
        with self._database.reading():
            for person, fingerprint, count in rows(f"SELECT id, fingerprint, samples FROM templates {chosen}", *values):
                counts.setdefault(person, {})[fingerprint] = count
            for person, badge in rows(f"SELECT id, badge FROM badges {chosen} ORDER BY badges.rowid", *values):
                badges.setdefault(person, []).append(badge)
            columns = f"id, name, consented, {RULE_COLUMNS}"
            found = rows(f"SELECT {columns} FROM people WHERE {condition} ORDER BY key", *values)
        people = []
        for person, name, consented, *rules in found:
            own, held = counts.get(person, {}), tuple(badges.get(person, ()))
            samples = own.get(stages[-1].fingerprint, 0) if stages else max(own.values(), default=0)
            first_badge, when = held[0] if held else None, consented and clock.in_words(consented)
            people.append(Person(name, samples, first_badge, tuple(own), held, *Rules.of(*rules), when))
        return people

    def standing(self, name: str) -> Standing | None:
        """None if nobody has the name."""
        rows = self._database.rows(f"SELECT {_HAS_FACE}, {RULE_COLUMNS} FROM people WHERE key = ?", names.key(name))
        return Standing(bool(rows[0][0]), Rules.of(*rows[0][1:])) if rows else None

    def is_faceless(self, name: str) -> bool:
        """Whether somebody has the name, and is badge-only or has yet to be enrolled."""
        standing = self.standing(name)
        return standing is not None and not standing.has_face

    def uid(self, name: str) -> str:
        return str(self._database.rows("SELECT uid FROM people WHERE key = ?", names.key(self.stored_name(name)))[0][0])

    def badges(self, name: str) -> list[str]:
        query = "SELECT badge FROM badges JOIN people ON person = id WHERE key = ? ORDER BY badges.rowid"
        return [badge for (badge,) in self._database.rows(query, names.key(name))]

    def find(self, name: str) -> str | None:
        """The name as it is stored, if anyone has it."""
        rows = self._database.rows("SELECT name FROM people WHERE key = ?", names.key(name))
        return str(rows[0][0]) if rows else None

    def stored_name(self, name: str) -> str:
        if spelled := self.find(name):
            return spelled
        raise UnknownPersonError(f"nobody named {names.tidy(name)!r} is enrolled in {self._database.label}")

    def badge_holder(self, badge: str) -> str:
        query = "SELECT name FROM badges JOIN people ON person = id WHERE badge = ?"
        if rows := self._database.rows(query, names.badge_id(badge)):
            return str(rows[0][0])
        raise UnknownPersonError("nobody is enrolled with that badge")

    def template(self, name: str, stage: Stage) -> Template | None:
        query = "SELECT vector, samples FROM people JOIN templates ON person = id WHERE key = ? AND fingerprint = ?"
        rows = self._database.rows(query, names.key(name), stage.fingerprint)
        if not rows:
            return None
        blob, samples = rows[0]
        return Template(vectors.defused(vectors.decode(self._database, [blob], stage.size))[0], samples)

    def templates_after(self, revision: float, stages: Sequence[Stage]) -> Iterator[TemplateBatch]:
        """Of everyone who changed after that revision and has a template for the last stage, which decides.

        A missing template of another stage is all zeros.
        """
        aliases = [f"t{number}" for number in range(len(stages))]
        sizes = [stage.size * vectors.FLOAT.itemsize for stage in stages]
        columns = ", ".join(f"coalesce({t}.vector, zeroblob({size}))" for t, size in zip(aliases, sizes, strict=True))
        joins = " ".join(f"LEFT JOIN templates {t} ON {t}.person = id AND {t}.fingerprint = ?" for t in aliases)
        query = f"""SELECT revision, key, name, {columns} FROM people {joins}
            WHERE revision > ? AND {aliases[-1]}.person IS NOT NULL ORDER BY revision LIMIT ?"""
        fingerprints = [stage.fingerprint for stage in stages]
        while rows := self._database.rows(query, *fingerprints, revision, _READ_AT_ONCE):
            revisions, keys, spellings, *blobs = zip(*rows, strict=True)
            parts = [vectors.decode(self._database, own, stage.size) for stage, own in zip(stages, blobs, strict=True)]
            yield TemplateBatch(keys, spellings, vectors.defused(np.hstack(parts)))
            revision = revisions[-1]

    def samples(self, stage: Stage, size: int) -> list[tuple[int, Sample]]:
        """Each sound sample of one stage, after its person's number. Vectors have that size, and zeros elsewhere."""
        query = "SELECT person, picture, size, camera, vector FROM samples WHERE fingerprint = ? ORDER BY rowid"
        rows = self._database.rows(query, stage.fingerprint)
        padded = np.zeros((len(rows), size), np.float32)
        padded[:, stage.columns] = vectors.decode(self._database, [row[-1] for row in rows], stage.size)
        return [
            (person, Sample(picture, picture_size, vector, camera))
            for (person, picture, picture_size, camera, _), vector in zip(rows, padded, strict=True)
            if np.isfinite(vector).all()
        ]

    def picture_hashes(self, name: str) -> set[str]:
        """The hashes of the crops and files from which a person was enrolled, under any model."""
        query = "SELECT picture, file FROM people JOIN samples ON person = id WHERE key = ?"
        return {digest for row in self._database.rows(query, names.key(name)) for digest in row if digest}

    def holders_of(self, sample: Sample) -> list[str]:
        """Whoever was enrolled from this very picture, under any model."""
        query = "SELECT DISTINCT name FROM samples JOIN people ON person = id WHERE picture = ?"
        return [name for (name,) in self._database.rows(query, sample.picture)]

    def add(
        self,
        name: str,
        stages: Sequence[Stage],
        samples: Sequence[Sample],
        badge: str | None = None,
        detail: str | None = None,
    ) -> int:
        """Add samples, and renew the templates. Returns how many samples the person now has.

        A badge that is new to them takes the place of their others. `detail` is for the audit trail.
        """
        database, badge = self._database, badge and names.badge_id(badge)
        upsert = "INSERT INTO people (key, name, added) VALUES (?, ?, ?) ON CONFLICT (key) DO UPDATE SET badge_only = 0"
        with database.writing():
            database.write(upsert, names.key(name), names.tidy(name), time.time())
            person, name = self.touch(name), self.stored_name(name)
            if badge is not None and badge not in (replaced := self.badges(name)):
                database.write("DELETE FROM badges WHERE person = ?", person)
                self.give_badge(person, badge)
                for old in replaced:
                    AuditTrail(database).record(Record("edited", name, detail="badge removed", badge=old))
            counts = [Samples(database).add(person, stage, samples) for stage in stages]
            self.note_scorings(stages)
            AuditTrail(database).record(Record("enrolled", name, detail=detail, badge=badge))
        return counts[-1]

    def note_consent(self, name: str) -> None:
        """The first time stays."""
        update = "UPDATE people SET consented = coalesce(consented, ?) WHERE key = ?"
        self._database.write(update, time.time(), names.key(name))

    def touch(self, name: str) -> int:
        """Mark a person as changed, for this store's readers and for a roster. Returns their row."""
        database, key = self._database, names.key(self.stored_name(name))
        with database.writing():
            ((person, lineage, edition),) = database.rows("SELECT id, lineage, edition FROM people WHERE key = ?", key)
            lineage = " ".join([*lineage.split(), str(edition)][-_LINEAGE:])
            update = f"UPDATE people SET revision = ?, lineage = ?, edition = {_NEXT_EDITION} WHERE id = ?"
            database.write(update, database.new_revision(), lineage, time.time(), person)
        return int(person)

    def give_badge(self, person: int, badge: str) -> None:
        if holders := self._database.rows("SELECT name FROM badges JOIN people ON person = id WHERE badge = ?", badge):
            raise EnrolmentError(f"the badge {badge!r} already belongs to {holders[0][0]!r}")
        self._database.write("INSERT INTO badges VALUES (?, ?)", badge, person)

    def note_scorings(self, stages: Sequence[Stage]) -> None:
        """Keep how these stages' vectors are scored, for a removal that is given no model."""
        with self._database.writing():
            for stage in stages:
                terms = json.dumps([astuple(term) for term in stage.scoring.terms])
                self._database.write("INSERT OR REPLACE INTO scorings VALUES (?, ?)", stage.fingerprint, terms)
