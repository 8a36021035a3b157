"""Removing a person so that they stay out: of the list, of a later import, and of a look-alike's name."""

from __future__ import annotations

import json
import logging
import math
import os
import time
from contextlib import closing, suppress
from typing import NamedTuple

from edgeface_runtime.common import names
from edgeface_runtime.common.errors import StoreError
from edgeface_runtime.model.scoring import Scoring, Term
from edgeface_runtime.store import vectors
from edgeface_runtime.store.audit import AuditTrail, Record
from edgeface_runtime.store.database import Database
from edgeface_runtime.store.migration import removal_marks
from edgeface_runtime.store.people import People

log = logging.getLogger("edgeface")
#: A score is kept by those who had the removed person among this many nearest impostors. The nearest alone is not
#: enough, since that may be a second name of their own, which is removed next.
_NEAREST = 3
#: Kept scores are rounded up to one part in this many.
_PRECISION = 1000


class KeptScore(NamedTuple):
    """What a removed person scored against someone who stays."""

    name: str
    fingerprint: str
    score: float


class Removed(NamedTuple):
    name: str
    #: Folders with their pictures, and backups with their vectors, that are still there.
    folders: list[str]
    backups: list[str]
    kept_scores: list[KeptScore]


class Removals:
    def __init__(self, database: Database) -> None:
        self._database, self._people = database, People(database)

    def remove(self, name: str) -> Removed:
        """Erase a person's vectors under every fingerprint."""
        database, key = self._database, names.key(name)
        self._people.stored_name(name)  # An unknown name must not create a store.
        with database.writing():
            name = self._people.stored_name(name)
            ((person,),) = database.rows("SELECT id FROM people WHERE key = ?", key)
            folders = self._paths("SELECT folder FROM saved_faces WHERE person = ?", person)
            kept_scores = self.keep_out(person)
            AuditTrail(database).record(Record("removed", name))
            database.write("DELETE FROM people WHERE id = ?", person)
            database.write("DELETE FROM lockouts WHERE key = ?", key)
            database.invalidate()
        try:  # secure_delete zeroes the rows, but not copies that earlier page splits left in unused space.
            database.rows("VACUUM")
        except StoreError as error:
            log.warning("%s is removed, but the file could not be rewritten to erase every trace: %s", name, error)
        backups = [path for path in self._paths("SELECT path FROM copies ORDER BY time") if _holds(path, name)]
        return Removed(name, folders, backups, kept_scores)

    def _paths(self, query: str, *values: object) -> list[str]:
        return [os.fsdecode(path) for (path,) in self._database.rows(query, *values) if os.path.exists(path)]

    def was_removed(self, name: str) -> bool:
        """And not enrolled again since."""
        if self._people.find(name):
            return False
        marks = self._database.rows("SELECT salt, hash FROM removed")
        return any(names.salted(name, salt) == digest for salt, digest in marks)

    def impostor_scores(self, fingerprint: str) -> dict[str, list[float]]:
        """By person's key, what removed people scored against them."""
        query = "SELECT key, score FROM impostor_scores JOIN people ON person = id WHERE fingerprint = ?"
        scores: dict[str, list[float]] = {}
        for key, score in self._database.rows(query, fingerprint):
            scores.setdefault(key, []).append(score)
        return scores

    def keep_out(self, person: int) -> list[KeptScore]:
        """Remember of a person who is about to go what it takes to keep them out: a hash of the name, and a few scores.

        Whoever had them among their nearest impostors keeps that one score, so their threshold does not fall.
        Nobody else keeps theirs, since scores against many templates would add up to the removed one.
        """
        database = self._database
        with database.writing():
            ((name, uid),) = database.rows("SELECT name, uid FROM people WHERE id = ?", person)
            for mark in removal_marks(name, time.time()):
                database.write("INSERT INTO removed (salt, hash, time, uid) VALUES (?, ?, ?, ?)", *mark, uid)
            fingerprints = database.rows("SELECT fingerprint FROM templates WHERE person = ?", person)
            return [kept for (fingerprint,) in fingerprints for kept in self._keep_scores(person, fingerprint)]

    def _keep_scores(self, person: int, fingerprint: str) -> list[KeptScore]:
        database = self._database
        query = (
            "SELECT id, name, vector FROM templates JOIN people ON person = id WHERE fingerprint = ? ORDER BY id != ?"
        )
        rows = database.rows(query, fingerprint, person)
        blobs = [blob for _, _, blob in rows]
        try:
            scoring = self._scoring(fingerprint, len(blobs[0]) // vectors.FLOAT.itemsize)
            templates = scoring.normalised(vectors.defused(vectors.decode(database, blobs, scoring.size)))
        except (StoreError, TypeError, ValueError):  # Removing a damaged template is how it is mended.
            return []

        leaving, staying = templates[:1], templates[1:]
        scores = scoring.scores(leaving, staying)[0]
        kept = []
        for row in scoring.outscored_by_few(staying, scores, _NEAREST).tolist():
            other, name, _ = rows[1 + row]
            rounded = math.ceil(float(scores[row]) * _PRECISION) / _PRECISION
            database.write("INSERT OR IGNORE INTO impostor_scores VALUES (?, ?, ?)", other, fingerprint, rounded)
            kept.append(KeptScore(name, fingerprint, rounded))
        return kept

    def _scoring(self, fingerprint: str, size: int) -> Scoring:
        """Until a migrated store has met its model, the plain cosine stands in."""
        rows = self._database.rows("SELECT terms FROM scorings WHERE fingerprint = ?", fingerprint)
        terms = json.loads(rows[0][0]) if rows else [[size]]
        return Scoring(tuple(Term(*term) for term in terms))


def _holds(backup: str, name: str) -> bool:
    with suppress(StoreError), closing(Database(backup, read_only=True)) as copy:
        return People(copy).find(name) is not None
    return False
