"""Removing a person so that they stay out: of the list, of a later import, and of a look-alike's name."""

from __future__ import annotations

import json
import logging
import math
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from edgeface_runtime.common.errors import StoreError
from edgeface_runtime.model.scoring import Scoring, Term
from edgeface_runtime.store import copies, erasure, vectors
from edgeface_runtime.store.audit import BADGE_SEPARATOR, AuditTrail, Record
from edgeface_runtime.store.database import Database
from edgeface_runtime.store.migration import spellings
from edgeface_runtime.store.name_marks import NameMarks
from edgeface_runtime.store.people import People
from edgeface_runtime.store.pictures import Pictures
from edgeface_runtime.store.roster import Roster

log = logging.getLogger("edgeface")
#: A score is kept by those who had the removed person among this many nearest impostors. The nearest alone is not
#: enough, since that may be a second name of their own, which is removed next.
_NEAREST = 3
#: Kept scores are rounded up to one part in this many.
_PRECISION = 1000
#: Rewriting the file shuts its readers out. Above so many bytes, a roster's source gets time to publish first.
_SLOW_TO_REWRITE, _PUBLISHING_SECONDS = 20_000_000, 0.4


class KeptScore(NamedTuple):
    """What a removed person scored against someone who stays."""

    name: str
    fingerprint: str
    score: float


class Removed(NamedTuple):
    name: str
    #: Folders with their pictures, and backups with their vectors, that are still there.
    folders: list[Path]
    backups: list[Path]
    kept_scores: list[KeptScore]
    #: What an erasure has cleared besides the store.
    cleared: list[Path]


class Removals:
    def __init__(self, database: Database) -> None:
        self._database, self._people = database, People(database)

    def remove(self, name: str, erase: bool = False) -> Removed:
        """Delete a person's vectors under every fingerprint. Somebody who was removed before can still be erased."""
        database = self._database
        if not (erase and self.was_removed(name)):
            self._people.stored_name(name)  # An unknown name must not create a store.
        with database.writing():
            removed = self._remove(name) if self._people.find(name) or not erase else Removed(name, [], [], [], [])
            if erase:
                erased = erasure.erase(database, self._removed_as(name), [removed.name])
                removed = removed._replace(folders=erased.folders, backups=erased.backups, cleared=erased.cleared)
        if Roster(database).role() == "source" and database.path.stat().st_size > _SLOW_TO_REWRITE:
            time.sleep(_PUBLISHING_SECONDS)
        self.compact()
        return removed

    def _remove(self, name: str) -> Removed:
        name, uid = self._people.stored_name(name), self._people.uid(name)
        if self._database.rows("SELECT 1 FROM replica WHERE uid = ?", uid):
            Roster(self._database).require_editable()
        kept_scores = self.keep_out(uid)
        self.delete(uid)
        for alias in erasure.every_id(self._database, [uid]):  # No restore brings them back under one of those.
            self._database.write("UPDATE removed SET by_restore = 0 WHERE uid = ?", alias)
        backups = [path for path in copies.known(self._database) if _holds(path, uid, name)]
        return Removed(name, Pictures(self._database).folders(uid), backups, kept_scores, [])

    def delete(self, uid: str, detail: str | None = None, successor: str | None = None) -> None:
        """If the store has them. This alone does not keep them out. `successor` is the id that they live on under."""
        database = self._database
        with database.writing():
            for name, key in database.rows("SELECT name, key FROM people WHERE uid = ?", uid):
                badges = BADGE_SEPARATOR.join(self._people.badges(name)) or None
                AuditTrail(database).record(Record("removed", name, detail=detail, badge=badges))
                database.write("DELETE FROM people WHERE uid = ?", uid)
                database.write("DELETE FROM lockouts WHERE key = ?", key)
                database.invalidate()
            if successor:
                self.hand_over(uid, successor)
            database.write("DELETE FROM impostor_scores WHERE uid = ?", uid)

    def compact(self) -> None:
        try:
            self._database.compact()
        except StoreError as error:
            log.warning("the removal stands, but the file could not be rewritten to erase every trace: %s", error)

    def _removed_as(self, name: str) -> set[str]:
        """The ids of those who left under this name, or if there are none, of those who once had it."""
        marks = [mark for mark in NameMarks(self._database).of_removed() if mark.fits(name)]
        return {mark.uid for mark in marks if not mark.former} or {mark.uid for mark in marks}

    def was_removed(self, name: str) -> bool:
        """And not enrolled again since."""
        return bool(self.among([name]))

    def among(self, candidates: Iterable[str]) -> list[str]:
        """Those of these names that `was_removed`."""
        absent = [name for name in candidates if not self._people.find(name)]
        marks = NameMarks(self._database).of_removed() if absent else []
        return [name for name in absent if any(mark.fits(name) for mark in marks)]

    def impostor_scores(self, fingerprint: str) -> dict[str, list[float]]:
        """By person's key, what removed people scored against them."""
        query = "SELECT key, score FROM impostor_scores JOIN people USING (uid) WHERE fingerprint = ?"
        scores: dict[str, list[float]] = {}
        for key, score in self._database.rows(query, fingerprint):
            scores.setdefault(key, []).append(score)
        return scores

    def retire(self, uid: str) -> None:
        """Nobody will have this id again."""
        self._database.write("INSERT OR IGNORE INTO removed (uid, time) VALUES (?, ?)", uid, time.time())

    def hand_over(self, old_uid: str, new_uid: str) -> None:
        """What this store knows of a person goes with them to their new id."""
        self._database.write("INSERT OR IGNORE INTO aliases VALUES (?, ?)", old_uid, new_uid)
        self._database.write("UPDATE name_marks SET former = 1 WHERE uid = ?", old_uid)
        for table in ("impostor_scores", "pictures", "name_marks", "log"):
            self._database.write(f"UPDATE OR IGNORE {table} SET uid = ? WHERE uid = ?", new_uid, old_uid)

    def change_id(self, old_uid: str, new_uid: str) -> None:
        self._database.write("UPDATE people SET uid = ? WHERE uid = ?", new_uid, old_uid)
        self.hand_over(old_uid, new_uid)

    def keep_out(self, uid: str) -> list[KeptScore]:
        """Remember of a person who is about to go what it takes to keep them out: a hash of the name, and scores."""
        database, marks = self._database, NameMarks(self._database)
        with database.writing():
            ((name,),) = database.rows("SELECT name FROM people WHERE uid = ?", uid)
            self.retire(uid)
            marks.release(uid, [other for (other,) in database.rows("SELECT name FROM people")])
            marks.add(uid, [one for one in spellings(name) if self._people.find(one) in (None, name)], former=False)
            return self.keep_scores(uid, uid)

    def keep_scores(self, uid: str, removed_as: str) -> list[KeptScore]:
        """Whoever had them among their nearest impostors keeps that one score, so their threshold does not fall.

        Nobody else keeps theirs, since scores against many templates would add up to the removed one.
        """
        fingerprints = self._database.rows(
            "SELECT fingerprint FROM templates JOIN people ON person = id WHERE uid = ?", uid
        )
        return [kept for (fingerprint,) in fingerprints for kept in self._keep_scores(uid, removed_as, fingerprint)]

    def _keep_scores(self, uid: str, removed_as: str, fingerprint: str) -> list[KeptScore]:
        database = self._database
        query = "SELECT uid, name, vector FROM templates JOIN people ON person = id WHERE fingerprint = ?"
        rows = sorted(database.rows(query, fingerprint), key=lambda row: row[0] != uid)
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
            insert = "INSERT OR REPLACE INTO impostor_scores VALUES (?, ?, ?, ?)"
            database.write(insert, other, fingerprint, rounded, removed_as)
            kept.append(KeptScore(name, fingerprint, rounded))
        return kept

    def _scoring(self, fingerprint: str, size: int) -> Scoring:
        """Until a migrated store has met its model, the plain cosine stands in."""
        rows = self._database.rows("SELECT terms FROM scorings WHERE fingerprint = ?", fingerprint)
        terms = json.loads(rows[0][0]) if rows else [[size]]
        return Scoring(tuple(Term(*term) for term in terms))


def _holds(backup: Path, uid: str, name: str) -> bool:
    with suppress(StoreError), closing(Database(backup, read_only=True)) as copy:
        return bool(copy.rows("SELECT 1 FROM people WHERE uid = ?", uid) or People(copy).find(name))
    return False
