"""Erasure: taking every trace of removed people out of a store, its side copies and the faces that edgeface saved."""

from __future__ import annotations

import re
from collections.abc import Collection, Container, Iterable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from edgeface_runtime.common import names
from edgeface_runtime.common.errors import StoreError
from edgeface_runtime.media.folders import NAME_FILE
from edgeface_runtime.store import copies
from edgeface_runtime.store.audit import BADGE_SEPARATOR
from edgeface_runtime.store.database import Database
from edgeface_runtime.store.name_marks import Mark, NameMarks
from edgeface_runtime.store.pictures import Pictures

_BLANK = "(erased)"


class Erased(NamedTuple):
    #: Folders from which saved faces were deleted, and side copies that were purged.
    cleared: list[Path]
    #: Folders that still hold pictures, and copies of the store that hold, or may hold, something.
    folders: list[Path]
    backups: list[Path]


class Subjects(NamedTuple):
    """Removed people who are to be erased. They are known only by their ids and marks."""

    uids: Collection[str]
    marks: Sequence[Mark]
    #: The ids of everyone else whom the store knows by name. One of them may have had the same name.
    others: Container[str]

    @classmethod
    def of(cls, database: Database, uids: Collection[str], in_doubt: Collection[str] = ()) -> Subjects:
        """`in_doubt` are ids of the store's people that may be theirs."""
        known = {uid for (uid,) in database.rows("SELECT uid FROM people UNION SELECT uid FROM name_marks")}
        return cls(uids, NameMarks(database).of_removed(uids), known.difference(uids, in_doubt))

    def include(self, uid: str | None, name: str) -> bool:
        if uid in self.uids or uid in self.others:
            return uid in self.uids
        return bool(names.visible(name)) and any(mark.fits(name) for mark in self.marks)


class Traces:
    """What one file holds of them. A copy from before the removal holds the people themselves."""

    def __init__(self, database: Database, subjects: Subjects) -> None:
        self._database = database
        self._present = dict(row for row in database.rows("SELECT uid, name FROM people") if subjects.include(*row))
        logged = database.rows("SELECT DISTINCT uid, name FROM log WHERE name IS NOT NULL")
        self._logged = [row for row in logged if subjects.include(*row)]
        #: Every id that they had in this file.
        self.uids = {*subjects.uids, *self._present, *(uid for uid, _ in self._logged if uid)}

    def __bool__(self) -> bool:
        return bool(self._present or self._logged)

    def purge(self, other_names: Iterable[str] = ()) -> None:
        """Their entries stay in the audit trail, and no longer say whose they are."""
        database = self._database
        their_names = {*other_names, *self._present.values(), *(name for _, name in self._logged)}
        with database.writing() as connection:
            badges = self._badges()
            for uid in self.uids:
                database.write("DELETE FROM people WHERE uid = ?", uid)
                database.write("DELETE FROM impostor_scores WHERE uid = ?", uid)
                Pictures(database).forget(uid)
            blank = "UPDATE log SET (name, key, badge, detail, uid) = (NULL, NULL, NULL, NULL, NULL)"
            connection.executemany(f"{blank} WHERE uid IS ? AND name = ?", self._logged)
            unheld = "UPDATE log SET badge = NULL WHERE badge = ? AND badge NOT IN (SELECT badge FROM badges)"
            connection.executemany(unheld, [(badge,) for badge in badges])
            unowned = "DELETE FROM lockouts WHERE key = ? AND key NOT IN (SELECT key FROM people)"
            connection.executemany(unowned, [(names.key(name),) for name in their_names])
            self._blank_mentions(their_names)
            database.invalidate()

    def _badges(self) -> set[str]:
        """Also former ones, which may be in the trail as unknown badges."""
        held = "SELECT badge FROM badges JOIN people ON person = id WHERE uid = ?"
        logged = "SELECT DISTINCT badge FROM log WHERE uid IS ? AND name = ? AND badge IS NOT NULL"
        rows = [row for uid in self._present for row in self._database.rows(held, uid)]
        rows += [row for uid, name in self._logged for row in self._database.rows(logged, uid, name)]
        return {badge for (listed,) in rows for badge in (listed, *listed.split(BADGE_SEPARATOR))}

    def _blank_mentions(self, their_names: Collection[str]) -> None:
        """The cause of a fault may name people."""
        if not their_names:
            return
        spellings = {spelling for name in their_names for spelling in (name, repr(name)[1:-1])}
        longest_first = sorted(spellings, key=len, reverse=True)
        mention = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, longest_first))})(?!\w)")
        faults = "(reason = 'error' OR event IN ('not_ready', 'output_fault', 'roster'))"
        for number, detail in self._database.rows(f"SELECT id, detail FROM log WHERE {faults} AND detail IS NOT NULL"):
            if mention.search(detail):
                self._database.write("UPDATE log SET detail = ? WHERE id = ?", mention.sub(_BLANK, detail), number)


def every_id(database: Database, uids: Iterable[str]) -> set[str]:
    """These people's ids, with the others that a restore or a roster has given them."""
    query = """WITH RECURSIVE ids(uid) AS (VALUES (?)
        UNION SELECT CASE uid WHEN old THEN new ELSE old END FROM ids JOIN aliases ON uid = old OR uid = new)
        SELECT uid FROM ids"""
    return {alias for uid in uids for (alias,) in database.rows(query, uid)}


def erase(database: Database, uids: Collection[str], other_names: Iterable[str] = ()) -> Erased:
    """Of people who were removed. Files go before the commit, so that a crash cannot leave them behind unlisted."""
    with database.writing() as connection:
        uids = every_id(database, uids) - {uid for (uid,) in database.rows("SELECT uid FROM people")}
        connection.executemany("UPDATE removed SET erased = 1 WHERE uid = ?", [(uid,) for uid in uids])
        subjects, pictures = Subjects.of(database, uids), Pictures(database)
        traces = Traces(database, subjects)
        folders = list(dict.fromkeys(folder for uid in traces.uids for folder in pictures.folders(uid)))
        cleared = _delete_saved_faces([file for uid in traces.uids for file in pictures.paths(uid, saved=True)])
        cleared += [path for path in copies.side_copies(database.path) if _purge_copy(path, subjects)]
        backups = [path for path in copies.known(database) if _may_hold(path, subjects)]
        traces.purge(other_names)
    return Erased(cleared, [folder for folder in folders if folder.exists()], backups)


def renew(database: Database, in_doubt: Collection[str]) -> None:
    """Erase again whatever a restore or a recovery has brought back of people who were erased."""
    if erased := {uid for (uid,) in database.rows("SELECT uid FROM removed WHERE erased")}:
        Traces(database, Subjects.of(database, erased, in_doubt)).purge()


def _delete_saved_faces(files: Sequence[Path]) -> list[Path]:
    """Returns the folders that they are gone from. Whatever else is in one stays."""
    for file in files:
        with suppress(OSError):
            file.unlink()
    failed = {file.parent for file in files if file.exists()}
    folders = [folder for folder in dict.fromkeys(file.parent for file in files) if folder not in failed]
    for folder in folders:
        with suppress(OSError):
            if all(entry.name == NAME_FILE for entry in folder.iterdir()):
                (folder / NAME_FILE).unlink(missing_ok=True)
                folder.rmdir()
    return folders


def _purge_copy(path: Path, subjects: Subjects) -> bool:
    if not _may_hold(path, subjects):  # Opening it for writing would migrate it, and an old release may need it.
        return False
    with suppress(StoreError), closing(Database(path)) as copy:
        if traces := Traces(copy, subjects):
            traces.purge()
            copy.write("DELETE FROM replica")  # The installer copies the whole file.
            copy.compact()
            return True
    return False


def _may_hold(path: Path, subjects: Subjects) -> bool:
    with suppress(StoreError), closing(Database(path, read_only=True)) as copy:
        return bool(Traces(copy, subjects))
    return True
