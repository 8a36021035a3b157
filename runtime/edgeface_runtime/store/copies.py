"""Copies of a store: making one, and knowing where they are, so that a removal can say so."""

from __future__ import annotations

import itertools
import os
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from edgeface_runtime.common.files import PathLike, give_to_folder_owner, replacing
from edgeface_runtime.store.database import Database

_OCCASIONS = ("restore", "roster", "upgrade")
_PAGES_A_STEP, _MOST_STARTS = 256, 3


class _KeepsChangingError(Exception):
    pass


def _copy_pages(reader: sqlite3.Connection, writer: sqlite3.Connection) -> None:
    """A door can write between two steps. That starts the copy again, so a busy store is at last copied in one."""
    steps = itertools.count()

    def give_up_in_time(status: int, remaining: int, total: int) -> None:
        if remaining and next(steps) * _PAGES_A_STEP > _MOST_STARTS * total:
            raise _KeepsChangingError

    writer.execute("PRAGMA synchronous = OFF")  # The caller syncs the file, once the store is free again.
    try:
        reader.backup(writer, pages=_PAGES_A_STEP, progress=give_up_in_time)
    except _KeepsChangingError:
        reader.backup(writer)


def copy(database: Database, empty_file: Path) -> None:
    with closing(Database(empty_file)) as other, other.using():
        reader, writer = database.connection(), other.connection()
        assert reader and writer
        _copy_pages(reader, writer)
        writer.execute("DELETE FROM replica")  # A second, sealed form of each person, which an erasure would miss.
        writer.execute("UPDATE state SET untouched = 1")


def note(database: Database, path: PathLike) -> None:
    database.write("INSERT OR REPLACE INTO copies VALUES (?, ?)", os.fsencode(Path(path).resolve()), time.time())


def noted(database: Database) -> list[Path]:
    """Those that are still there."""
    rows = database.rows("SELECT path FROM copies ORDER BY time")
    return [Path(os.fsdecode(path)) for (path,) in rows if os.path.exists(path)]


def new_side_path(store: Path, occasion: str) -> Path:
    """For a side copy, which edgeface makes by itself before it replaces people. The installer's is named alike."""
    assert occasion in _OCCASIONS
    return store.with_name(f"{store.name}.before-{occasion}-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}")


def side_copies(store: Path) -> list[Path]:
    starts = tuple(f"{store.name}.before-{occasion}-" for occasion in _OCCASIONS)
    beside = sorted(store.parent.iterdir())
    return [path.resolve() for path in beside if path.name.startswith(starts) and not path.name.endswith("-journal")]


def known(database: Database) -> list[Path]:
    return list(dict.fromkeys([*side_copies(database.path), *noted(database)]))


def keep_aside(database: Database, path: Path) -> None:
    """Call it first in a transaction, so that nothing changes between the copy and what follows."""
    with closing(Database(database.path)) as reader, replacing(path, 0o600) as partial:
        copy(reader, partial)
        give_to_folder_owner(partial)
    note(database, path)
