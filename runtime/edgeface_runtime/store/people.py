"""People, their samples and their templates. Vectors are kept by fingerprint, so models never overwrite each other."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgeface_runtime import names
from edgeface_runtime.arrays import Array
from edgeface_runtime.errors import EnrolmentError, StoreError, UnknownPersonError
from edgeface_runtime.metadata import Stage
from edgeface_runtime.store import audit
from edgeface_runtime.store.database import Database

log = logging.getLogger("edgeface")
_FLOAT = np.dtype("<f4")


@dataclass(frozen=True)
class Person:
    name: str
    samples: int
    badge: str | None
    fingerprints: tuple[str, ...]


@dataclass(frozen=True)
class Sample:
    #: A hash of the crop, so that enrolling a picture twice adds nothing.
    picture: str
    camera: str
    vector: Array


def decode(database: Database, blobs: Sequence[object], size: int) -> Array:
    if not all(isinstance(blob, bytes) and len(blob) == size * _FLOAT.itemsize for blob in blobs):
        raise StoreError(f"{database.path}: a stored vector is damaged; restore a backup")
    return np.frombuffer(b"".join(blobs), _FLOAT).reshape(-1, size)  # type: ignore[arg-type]


def everyone(database: Database, stages: Sequence[Stage] = ()) -> list[Person]:
    """With a model's stages, `samples` counts those that the model can use."""
    counts: dict[tuple[str, str | None], dict[str, int]] = {}
    query = "SELECT name, badge, fingerprint, samples FROM people JOIN templates ON person = id ORDER BY key"
    for name, badge, fingerprint, samples in database.rows(query):
        counts.setdefault((name, badge), {})[fingerprint] = samples
    return [
        Person(name, min(own.get(s.fingerprint, 0) for s in stages) if stages else max(own.values()), badge, tuple(own))
        for (name, badge), own in counts.items()
    ]


def stored_name(database: Database, name: str) -> str:
    for (spelled,) in database.rows("SELECT name FROM people WHERE key = ?", names.key(name)):
        return str(spelled)
    raise UnknownPersonError(f"nobody named {names.tidy(name)!r} is enrolled in {database.path}")


def badge_holder(database: Database, badge: str) -> str:
    for (name,) in database.rows("SELECT name FROM people WHERE badge = ?", names.tidy(badge, "badge id")):
        return str(name)
    raise UnknownPersonError("nobody is enrolled with that badge")


def sample_count(database: Database, name: str, stage: Stage) -> int:
    query = "SELECT samples FROM people JOIN templates ON person = id WHERE key = ? AND fingerprint = ?"
    return sum(samples for (samples,) in database.rows(query, names.key(name), stage.fingerprint))


def add(database: Database, name: str, stages: Sequence[Stage], samples: Sequence[Sample], badge: str | None) -> int:
    """Add samples, and renew the template, which is their mean. Returns how many the person now has."""
    key = names.key(name)
    with database.writing() as connection:
        connection.execute("UPDATE state SET revision = revision + 1")
        connection.execute("INSERT OR IGNORE INTO people VALUES (NULL, ?, ?, NULL, 0)", (key, names.tidy(name)))
        connection.execute("UPDATE people SET revision = (SELECT revision FROM state) WHERE key = ?", (key,))
        (person,) = connection.execute("SELECT id FROM people WHERE key = ?", (key,)).fetchone()
        if badge is not None:
            badge = names.tidy(badge, "badge id")
            for (holder,) in connection.execute("SELECT name FROM people WHERE badge = ? AND id != ?", (badge, person)):
                raise EnrolmentError(f"that badge already belongs to {holder!r}")
            connection.execute("UPDATE people SET badge = ? WHERE id = ?", (badge, person))
        for stage in stages:
            owner = (person, stage.fingerprint)
            rows = [(*owner, s.picture, s.camera, s.vector[stage.columns].astype(_FLOAT).tobytes()) for s in samples]
            connection.executemany("INSERT OR IGNORE INTO samples VALUES (?, ?, ?, ?, ?)", rows)
            blobs = connection.execute("SELECT vector FROM samples WHERE person = ? AND fingerprint = ?", owner)
            vectors = decode(database, [blob for (blob,) in blobs], stage.size)
            template = (*owner, len(vectors), vectors.mean(axis=0).astype(_FLOAT).tobytes())
            connection.execute("INSERT OR REPLACE INTO templates VALUES (?, ?, ?, ?)", template)
        audit.record(database, "enrolled", stored_name(database, name))
    return len(vectors)


def remove(database: Database, name: str) -> str:
    """Erase a person's vectors under every fingerprint."""
    name = stored_name(database, name)
    with database.writing() as connection:
        connection.execute("DELETE FROM people WHERE key = ?", (names.key(name),))
        connection.execute("DELETE FROM lockouts WHERE key = ?", (names.key(name),))
        database.invalidate()
        audit.record(database, "removed", name)
    try:  # secure_delete zeroes the rows, but not copies that earlier page splits left in unused space.
        database.rows("VACUUM")
    except StoreError as error:
        log.warning("%s is removed, but the file could not be rewritten to erase every trace: %s", name, error)
    return name


def all_samples(database: Database, stages: Sequence[Stage]) -> tuple[Array, Array, list[str]]:
    """Every sample that all the stages have: vectors, person numbers and cameras."""
    query = "SELECT person, picture, camera, vector FROM samples WHERE fingerprint = ? ORDER BY rowid"
    parts = [{tuple(row[:3]): row[3] for row in database.rows(query, stage.fingerprint)} for stage in stages]
    keys = [key for key in parts[0] if key in parts[-1]]
    columns = [
        decode(database, [part[key] for key in keys], stage.size) for part, stage in zip(parts, stages, strict=True)
    ]
    vectors = np.hstack(columns)
    sound = np.isfinite(vectors).all(axis=1)
    keys = [key for key, kept in zip(keys, sound, strict=True) if kept]
    return vectors[sound], np.array([key[0] for key in keys]), [key[2] for key in keys]
