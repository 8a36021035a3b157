"""Where people's pictures lie: the files that edgeface saved, and the folders that it imported."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from edgeface_runtime.common import names
from edgeface_runtime.store.database import Database


class Pictures:
    """They are noted by a person's id, and stay noted after a removal, so that an erasure can still find them."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def note(self, name: str, paths: Iterable[Path], *, saved: bool) -> None:
        query = "INSERT OR IGNORE INTO pictures SELECT uid, ?, ? FROM people WHERE key = ?"
        with self._database.writing():
            for path in paths:
                self._database.write(query, os.fsencode(path.resolve()), saved, names.key(name))

    def paths(self, uid: str, *, saved: bool) -> list[Path]:
        """Those that are still there."""
        rows = self._database.rows("SELECT path FROM pictures WHERE uid = ? AND saved = ?", uid, saved)
        return [Path(os.fsdecode(path)) for (path,) in rows if os.path.exists(path)]

    def folders(self, uid: str) -> list[Path]:
        of_saved = [file.parent for file in self.paths(uid, saved=True)]
        return list(dict.fromkeys(of_saved + self.paths(uid, saved=False)))

    def owner(self, paths: Iterable[Path]) -> str | None:
        """The present name of whoever these were noted for, if that is one person."""
        query = "SELECT name FROM pictures JOIN people USING (uid) WHERE path = ?"
        owners = {name for path in paths for (name,) in self._database.rows(query, os.fsencode(path.resolve()))}
        return owners.pop() if len(owners) == 1 else None

    def forget(self, uid: str) -> None:
        self._database.write("DELETE FROM pictures WHERE uid = ?", uid)
