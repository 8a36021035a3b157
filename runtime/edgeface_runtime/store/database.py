"""The store's file: its format, and transactions that leave the old state or the new."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from edgeface_runtime.errors import StoreError
from edgeface_runtime.files import PathLike

FORMAT = 1
APPLICATION_ID = int.from_bytes(b"EdgF", "big")
_BUSY_SECONDS = 15
_SCHEMA = (
    # `revision` counts enrolments, so readers fetch only what is new. A new `epoch` makes them read everything again.
    "CREATE TABLE state (epoch INTEGER NOT NULL, revision INTEGER NOT NULL)",
    "INSERT INTO state VALUES (random(), 0)",
    """CREATE TABLE people (
        id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, name TEXT NOT NULL, badge TEXT UNIQUE,
        revision INTEGER NOT NULL)""",
    "CREATE INDEX people_by_revision ON people (revision)",
    """CREATE TABLE samples (
        person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE, fingerprint TEXT NOT NULL,
        picture TEXT NOT NULL, camera TEXT NOT NULL, vector BLOB NOT NULL, UNIQUE (person, fingerprint, picture))""",
    """CREATE TABLE templates (
        person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE, fingerprint TEXT NOT NULL,
        samples INTEGER NOT NULL, vector BLOB NOT NULL, UNIQUE (person, fingerprint))""",
    """CREATE TABLE calibrations (
        scorer TEXT NOT NULL, camera TEXT NOT NULL, people INTEGER NOT NULL, mean REAL NOT NULL,
        deviation REAL NOT NULL, PRIMARY KEY (scorer, camera))""",
    """CREATE TABLE lockouts (
        key TEXT PRIMARY KEY, failures INTEGER NOT NULL, boot TEXT NOT NULL, uptime REAL NOT NULL)""",
    """CREATE TABLE log (
        id INTEGER PRIMARY KEY, time REAL NOT NULL, event TEXT NOT NULL, name TEXT, key TEXT, reason TEXT,
        score REAL, door TEXT)""",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT}",
)


class Database:
    """A store that does not exist yet reads as empty, and is made by the first write. Not for two threads at once."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).absolute()
        self._connection: sqlite3.Connection | None = None
        self._identity: tuple[int, int] | None = None
        self._formatted = False
        self.rows("SELECT 1")

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection, self._identity, self._formatted = None, None, False

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise StoreError(f"{self.path}: cannot use the store ({error})") from None
        except OSError as error:
            raise StoreError(f"{self.path}: cannot use the store ({error.strerror})") from None

    def connection(self) -> sqlite3.Connection | None:
        """Follows the path, so that a file deleted or replaced by hand does not live on in a running door."""
        if self._connection and self._connection.in_transaction:
            return self._connection
        try:
            status = os.stat(self.path)
        except FileNotFoundError:
            self.close()
            return None
        if (status.st_dev, status.st_ino) != self._identity:
            self.close()
            if not self.path.is_file():
                raise StoreError(f"{self.path}: a store is a file, and this is not one")
            uri = f"{self.path.as_uri()}?mode=rw"
            self._connection = sqlite3.connect(
                uri, _BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True
            )
            # EXTRA also syncs the folder once the journal is deleted, which is the moment of commit.
            for pragma in ("synchronous = EXTRA", "secure_delete = ON", "foreign_keys = ON", "temp_store = MEMORY"):
                self._connection.execute(f"PRAGMA {pragma}")
            self._identity = (status.st_dev, status.st_ino)
        return self._connection

    def _has_tables(self, connection: sqlite3.Connection) -> bool:
        if not self._formatted:
            application, version, tables = connection.execute(
                "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
            ).fetchone()
            # SQLite takes a file of one byte for an empty database.
            if not (application or version or tables or os.path.getsize(self.path) == 1):
                return False
            if application != APPLICATION_ID or version < 1:
                raise StoreError(f"{self.path}: not an edgeface store")
            if version > FORMAT:
                raise StoreError(
                    f"{self.path}: store format {version} is newer than this edgeface reads; upgrade edgeface"
                )
            self._formatted = True
        return True

    def rows(self, query: str, *values: object) -> list[Any]:
        with self.explained():
            connection = self.connection()
            return connection.execute(query, values).fetchall() if connection and self._has_tables(connection) else []

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction, with the write lock held from its start. An inner one joins the outer."""
        with self.explained():
            if not self.connection():
                os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY, 0o600))
            connection = self.connection()
            assert connection
            if connection.in_transaction:
                yield connection
                return
            try:
                connection.execute("BEGIN IMMEDIATE")
                if not self._has_tables(connection):
                    os.chmod(self.path, 0o600)  # The user may have made the empty file.
                    for statement in _SCHEMA:
                        connection.execute(statement)
                yield connection
                connection.execute("COMMIT")
            except BaseException:
                self._formatted = False
                connection.rollback()
                raise

    def invalidate(self) -> None:
        """Make every reader load the store anew."""
        with self.writing() as connection:
            connection.execute("UPDATE state SET epoch = random()")
