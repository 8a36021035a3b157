"""Counts of failed attempts, by claimed name."""

from __future__ import annotations

from typing import NamedTuple

from edgeface_runtime.common import names
from edgeface_runtime.store.audit import AuditTrail, Record
from edgeface_runtime.store.database import Database
from edgeface_runtime.store.people import People


class Failures(NamedTuple):
    in_a_row: int
    #: When the last one happened: the boot's id, and the seconds since that boot.
    boot: str
    uptime: float


def _key(name: str | None) -> str:
    """`identify` claims no name, and has the one key that no name can have."""
    return "" if name is None else names.key(name)


class Lockouts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, name: str | None) -> Failures | None:
        rows = self._database.rows("SELECT failures, boot, uptime FROM lockouts WHERE key = ?", _key(name))
        return Failures(*rows[0]) if rows else None

    def names(self) -> list[str]:
        """Everyone who has a count."""
        return [name for (name,) in self._database.rows("SELECT name FROM lockouts JOIN people USING (key)")]

    def put(self, name: str | None, failures: Failures) -> None:
        self._database.write("INSERT OR REPLACE INTO lockouts VALUES (?, ?, ?, ?)", _key(name), *failures)

    def clear(self, name: str | None) -> None:
        self._database.write("DELETE FROM lockouts WHERE key = ?", _key(name))

    def unlock(self, name: str | None) -> str | None:
        """An admin's clearing of every count, or of the two that can shut one person out: theirs and `identify`'s.

        Returns the name as it is stored.
        """
        database = self._database
        name = None if name is None else People(database).stored_name(name)
        if database.path.exists():
            with database.writing():
                database.write("DELETE FROM lockouts WHERE ? OR key IN (?, ?)", name is None, _key(name), _key(None))
                AuditTrail(database).record(Record("unlocked", name))
        return name
