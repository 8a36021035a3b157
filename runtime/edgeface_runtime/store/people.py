"""People, their samples and their templates. Vectors are kept by fingerprint, so models never overwrite each other."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict, astuple

from edgeface_runtime.common import names
from edgeface_runtime.common.arrays import Array
from edgeface_runtime.common.errors import EnrolmentError, UnknownPersonError
from edgeface_runtime.store import vectors
from edgeface_runtime.store.audit import AuditTrail, Record
from edgeface_runtime.store.database import Database

if TYPE_CHECKING:
    from edgeface_runtime.model.stage import Stage

_READ_AT_ONCE = 1000
# A picture that comes again, under another model, is still from the camera that took it.
_ADD_SAMPLE = """INSERT INTO samples VALUES (:person, :fingerprint, :picture, :size, :vector, :file,
        coalesce(:camera, (SELECT max(camera) FROM samples INDEXED BY samples_by_picture
            WHERE picture = :picture AND person = :person)),
        :origin, :time)
    ON CONFLICT (person, fingerprint, picture) DO UPDATE
    SET file = coalesce(excluded.file, file), camera = coalesce(excluded.camera, camera)"""


@dataclass(frozen=True)
class Person:
    name: str
    samples: int
    badge: str | None
    fingerprints: tuple[str, ...]


class Sample(Struct, frozen=True):
    #: A hash of the crop, so that enrolling a picture twice adds nothing.
    picture: str
    #: The picture's, as in "640x480".
    size: str
    vector: Array
    #: The camera's identity, if it is known.
    camera: str | None = None
    #: "still", "clip" or "camera".
    origin: str = "still"
    #: A hash of the file that holds the picture. Unlike the crop, it is the same under every model and on every board.
    file: str | None = None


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


class People:
    def __init__(self, database: Database) -> None:
        self._database = database

    def count(self) -> int:
        return sum(count for (count,) in self._database.rows("SELECT count(*) FROM people"))

    def everyone(self, stages: Sequence[Stage] = ()) -> list[Person]:
        """With a model's stages, `samples` counts those of the one that decides."""
        query = """SELECT name, (SELECT badge FROM badges WHERE person = id ORDER BY rowid), fingerprint, samples
            FROM people JOIN templates ON person = id ORDER BY key"""
        counts: dict[tuple[str, str | None], dict[str, int]] = {}
        for name, badge, fingerprint, samples in self._database.rows(query):
            counts.setdefault((name, badge), {})[fingerprint] = samples
        people = []
        for (name, badge), by_fingerprint in counts.items():
            samples = by_fingerprint.get(stages[-1].fingerprint, 0) if stages else max(by_fingerprint.values())
            people.append(Person(name, samples, badge, tuple(by_fingerprint)))
        return people

    def find(self, name: str) -> str | None:
        """The name as it is stored, if anyone has it."""
        rows = self._database.rows("SELECT name FROM people WHERE key = ?", names.key(name))
        return str(rows[0][0]) if rows else None

    def stored_name(self, name: str) -> str:
        if spelled := self.find(name):
            return spelled
        raise UnknownPersonError(f"nobody named {names.tidy(name)!r} is enrolled in {self._database.path}")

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

    def add(self, name: str, stages: Sequence[Stage], samples: Sequence[Sample], badge: str | None = None) -> int:
        """Add samples, and renew the templates. Returns how many samples the person now has."""
        database, key = self._database, names.key(name)
        upsert = """INSERT INTO people (key, name, revision, added) VALUES (?, ?, ?, ?)
            ON CONFLICT (key) DO UPDATE SET revision = excluded.revision"""
        with database.writing():
            database.write(upsert, key, names.tidy(name), database.new_revision(), time.time())
            ((person, spelled),) = database.rows("SELECT id, name FROM people WHERE key = ?", key)
            if badge is not None:
                self._replace_badge(person, names.badge_id(badge))
            counts = [self._add_samples(person, stage, samples) for stage in stages]
            self.note_scorings(stages)
            AuditTrail(database).record(Record("enrolled", spelled))
        return counts[-1]

    def _add_samples(self, person: int, stage: Stage, samples: Sequence[Sample]) -> int:
        """The template is the mean of all of the person's samples."""
        database = self._database
        with database.writing() as connection:
            for sample in samples:
                owner = {"person": person, "fingerprint": stage.fingerprint, "time": time.time()}
                vector = {"vector": vectors.encode(sample.vector[stage.columns])}
                connection.execute(_ADD_SAMPLE, asdict(sample) | owner | vector)
            query = "SELECT vector FROM samples WHERE person = ? AND fingerprint = ?"
            blobs = [blob for (blob,) in database.rows(query, person, stage.fingerprint)]
            mean = vectors.encode(vectors.decode(database, blobs, stage.size).mean(axis=0))
            database.write(
                "INSERT OR REPLACE INTO templates VALUES (?, ?, ?, ?)", person, stage.fingerprint, len(blobs), mean
            )
        return len(blobs)

    def _replace_badge(self, person: int, badge: str) -> None:
        query = "SELECT name FROM badges JOIN people ON person = id WHERE badge = ? AND id != ?"
        if holders := self._database.rows(query, badge, person):
            raise EnrolmentError(f"that badge already belongs to {holders[0][0]!r}")
        self._database.write("DELETE FROM badges WHERE person = ?", person)
        self._database.write("INSERT INTO badges VALUES (?, ?)", badge, person)

    def note_scorings(self, stages: Sequence[Stage]) -> None:
        """Keep how these stages' vectors are scored, for a removal that is given no model."""
        with self._database.writing():
            for stage in stages:
                terms = json.dumps([astuple(term) for term in stage.scoring.terms])
                self._database.write("INSERT OR REPLACE INTO scorings VALUES (?, ?)", stage.fingerprint, terms)

    def note_pictures(self, name: str, folder: Path) -> None:
        """Keep where a person's pictures lie, so that a removal can say so."""
        query = "INSERT OR IGNORE INTO saved_faces SELECT id, ? FROM people WHERE key = ?"
        self._database.write(query, os.fsencode(folder.resolve()), names.key(name))
