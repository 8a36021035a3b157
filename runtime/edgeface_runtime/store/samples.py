"""A person's samples, and their template, which is the samples' mean."""

from __future__ import annotations

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import asdict

from edgeface_runtime.common import clock, names
from edgeface_runtime.common.arrays import Array
from edgeface_runtime.common.errors import EdgefaceError
from edgeface_runtime.store import vectors
from edgeface_runtime.store.database import Database

if TYPE_CHECKING:
    from edgeface_runtime.model.stage import Stage

# A picture that comes again, under another model, is still from the camera that took it.
_ADD = """INSERT INTO samples VALUES (:person, :fingerprint, :picture, :size, :vector, :file,
        coalesce(:camera, (SELECT max(camera) FROM samples INDEXED BY samples_by_picture
            WHERE picture = :picture AND person = :person)),
        :origin, :time)
    ON CONFLICT (person, fingerprint, picture) DO UPDATE
    SET file = coalesce(excluded.file, file), camera = coalesce(excluded.camera, camera)"""
# A roster carries templates alone. When pictures are added to such a template, it counts as one sample.
_KEEP_BARE_TEMPLATE = """INSERT INTO samples (person, fingerprint, picture, size, vector, origin)
    SELECT person, fingerprint, 'template', 'unknown', vector, 'roster' FROM templates
    WHERE person = :person AND fingerprint = :fingerprint
        AND NOT EXISTS (SELECT 1 FROM samples WHERE person = :person AND fingerprint = :fingerprint)"""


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


@dataclass(frozen=True)
class SampleFacts:
    #: From 1, oldest first.
    number: int
    #: Also the name of its file among saved faces.
    picture: str
    time: str | None
    origin: str | None
    camera: str | None
    size: str


class Samples:
    """`person` is a row of the table `people`."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def of(self, name: str) -> list[SampleFacts]:
        """A picture comes once, however many models it was enrolled with."""
        people = self._database.rows("SELECT id FROM people WHERE key = ?", names.key(name))
        return [sample for (person,) in people for sample in self._facts(person)]

    def _facts(self, person: int) -> list[SampleFacts]:
        query = """SELECT min(rowid) AS first, picture, time, origin, camera, size FROM samples
            WHERE person = ? GROUP BY picture ORDER BY first"""
        return [
            SampleFacts(number, picture, when and clock.in_words(when), *rest)
            for number, (_, picture, when, *rest) in enumerate(self._database.rows(query, person), 1)
        ]

    def add(self, person: int, stage: Stage, samples: Sequence[Sample]) -> int:
        """Returns how many the person now has."""
        owner = {"person": person, "fingerprint": stage.fingerprint, "time": time.time()}
        with self._database.writing() as connection:
            connection.execute(_KEEP_BARE_TEMPLATE, owner)
            for sample in samples:
                vector = {"vector": vectors.encode(sample.vector[stage.columns])}
                connection.execute(_ADD, asdict(sample) | owner | vector)
            return self._renew_template(person, stage.fingerprint, stage.size)

    def drop(self, person: int, numbers: Collection[int]) -> None:
        database = self._database
        with database.writing():
            pictures = {sample.number: sample.picture for sample in self._facts(person)}
            sizes = dict(database.rows("SELECT fingerprint, length(vector) FROM samples WHERE person = ?", person))
            for number in numbers:
                if number not in pictures:
                    raise EdgefaceError(f"there is no sample {number}; `edgeface list NAME` shows the {len(pictures)}")
                database.write("DELETE FROM samples WHERE person = ? AND picture = ?", person, pictures[number])
            for fingerprint, size in sizes.items():
                self._renew_template(person, fingerprint, size // vectors.FLOAT.itemsize)

    def _renew_template(self, person: int, fingerprint: str, size: int) -> int:
        database, query = self._database, "SELECT vector FROM samples WHERE person = ? AND fingerprint = ?"
        blobs = [blob for (blob,) in database.rows(query, person, fingerprint)]
        if not blobs:
            raise EdgefaceError("that would leave no sample; enrol new pictures first, or remove the person")
        mean = vectors.encode(vectors.decode(database, blobs, size).mean(axis=0))
        database.write("INSERT OR REPLACE INTO templates VALUES (?, ?, ?, ?)", person, fingerprint, len(blobs), mean)
        return len(blobs)
