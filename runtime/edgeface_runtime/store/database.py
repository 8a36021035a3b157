"""The store's file: opening it in any format, and transactions that leave the old state or the new."""

from __future__ import annotations

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

from edgeface_runtime.common.errors import StoreError
from edgeface_runtime.common.files import PathLike, give_to_folder_owner
from edgeface_runtime.store import schema
from edgeface_runtime.store.migration import migrate

_BUSY_SECONDS = 15
#: A file's change time moves in steps of up to 10 ms, so a second change this soon after the first may not show.
_CLOCK_STEP_NS = 20_000_000
#: A revision of the people, and the random stamp that tells it from the same revision of another store.
Version = tuple[int, int]


class Database:
    """A store that does not exist yet reads as empty, and is made by the first write.

    A store of an older format is migrated when it is opened. If it cannot be written, or `read_only` is given, it is
    read through a migrated copy in memory.
    """

    def __init__(self, path: PathLike, read_only: bool = False) -> None:
        self.path = Path(path).absolute()
        self.lock = threading.RLock()
        self._read_only = read_only
        self._connection: sqlite3.Connection | None = None
        self._signature: tuple[int, ...] | None = None
        self._formatted = False
        self._deferred: set[tuple[str, tuple[object, ...]]] = set()
        #: Why the file is still in its older format.
        self._unmigrated: sqlite3.Error | None = None
        try:
            self.rows("SELECT 1")
        except StoreError:
            self.close()
            raise

    @property
    def label(self) -> str:
        """For saying that somebody is not in it, which a mistyped path would explain."""
        return str(self.path) if self.path.exists() else f"{self.path} (there is no such file)"

    def close(self) -> None:
        with self.lock:
            if self._connection:
                self._connection.close()
            self._connection = self._signature = self._unmigrated = None
            self._formatted = False

    @contextmanager
    def using(self) -> Iterator[None]:
        """Hold the lock, and turn whatever goes wrong with the file into a StoreError."""
        try:
            with self.lock:
                yield
        except sqlite3.Error as error:
            raise StoreError(f"{self.path}: cannot use the store ({error})") from None
        except OSError as error:
            raise StoreError(f"{self.path}: cannot use the store ({error.strerror})") from None

    def connection(self) -> sqlite3.Connection | None:
        """Opens the file anew whenever it has changed. SQLite alone would not notice one copied or moved over it."""
        if self._connection and self._connection.in_transaction:
            return self._connection
        try:
            status = os.stat(self.path)
        except FileNotFoundError:
            self.close()
            return None
        signature = (status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns)
        if signature != self._signature:
            settled = abs(time.time_ns() - status.st_ctime_ns) > _CLOCK_STEP_NS
            self._open()
            self._signature = signature if settled else None
        return self._connection

    def _open(self) -> None:
        self.close()
        if not self.path.is_file():
            raise StoreError(f"{self.path}: a store is a file, and this is not one")
        # Not `as_uri`, which imports all of urllib.
        self._connection = connection = _connect(f"file://{quote(bytes(self.path))}?mode=rw")
        found = self._format(connection)
        self._formatted = found > 0
        if found in (0, schema.FORMAT):
            return
        try:
            if self._read_only:
                raise sqlite3.OperationalError("it was opened for reading")
            migrate(connection)
        except sqlite3.OperationalError as error:  # Read-only, or the disk is full.
            self._unmigrated, self._connection = error, _connect("file::memory:")
            connection.backup(self._connection)
            connection.close()
            migrate(self._connection)

    def _format(self, connection: sqlite3.Connection) -> int:
        """0 for an empty file."""
        application, version, tables = connection.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        # SQLite takes a file of one byte for an empty database.
        if not (application or version or tables or os.path.getsize(self.path) == 1):
            return 0
        if application != schema.APPLICATION_ID or version < 1:
            raise StoreError(f"{self.path}: not an edgeface store")
        if version > schema.FORMAT:
            raise StoreError(f"{self.path}: store format {version} is newer than this edgeface reads; upgrade edgeface")
        return int(version)

    def rows(self, query: str, *values: object) -> list[Any]:
        with self.using():
            connection = self.connection()
            return connection.execute(query, values).fetchall() if connection and self._formatted else []

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Every query inside sees one state of the store. Nothing inside may write."""
        with self.using():
            connection = self.connection()
            if connection is None or connection.in_transaction:
                yield
                return
            connection.execute("BEGIN")
            try:
                yield
            finally:
                connection.rollback()

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction, with the write lock held from its start. An inner one joins the outer."""
        with self.using():
            if self._unmigrated:
                self.close()  # The disk may have room by now.
            connection = self.connection() or self._create()
            if self._unmigrated:
                raise self._unmigrated
            if connection.in_transaction:
                yield connection
                return
            try:
                connection.execute("BEGIN IMMEDIATE")
                if not self._format(connection):
                    os.chmod(self.path, 0o600)  # The user may have made the empty file.
                    for statement in schema.CREATE:
                        connection.execute(statement)
                self._formatted = True
                connection.execute("UPDATE state SET untouched = 0 WHERE untouched")
                self._deferred.clear()
                yield connection
                for statement, values in self._deferred:
                    connection.execute(statement, values)
                connection.execute("COMMIT")
            except BaseException:
                self.close()  # That rolls it back.
                raise

    def write(self, statement: str, *values: object) -> int:
        """Returns how many rows it changed."""
        with self.writing() as connection:
            return connection.execute(statement, values).rowcount

    def defer(self, statement: str, *values: object) -> None:
        """Inside `writing`: run it just before the transaction ends, and once however often it is asked for."""
        self._deferred.add((statement, values))

    def _create(self) -> sqlite3.Connection:
        os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY, 0o600))
        give_to_folder_owner(self.path.resolve())
        self._open()
        assert self._connection
        return self._connection

    def version(self) -> Version | None:
        """Changes with everything that decisions depend on. None while there is no store."""
        return next(iter(self.rows("SELECT revision, stamp FROM revisions ORDER BY revision DESC LIMIT 1")), None)

    def descends_from(self, version: Version) -> bool:
        """Whether nobody has been removed or renamed, and no calibration changed, since that version."""
        return bool(self.rows("SELECT 1 FROM revisions WHERE revision = ? AND stamp = ?", *version))

    def new_revision(self) -> int:
        with self.writing() as connection:
            return connection.execute("INSERT INTO revisions DEFAULT VALUES").lastrowid or 0

    def invalidate(self) -> None:
        """Make every reader load the store anew."""
        with self.writing():
            self.write("DELETE FROM revisions WHERE revision < ?", self.new_revision())

    def compact(self) -> None:
        """secure_delete zeroes deleted rows, but not the copies that earlier page splits left in unused space."""
        self.rows("VACUUM")

    def is_sound(self) -> bool:
        """A store that does not exist yet is sound."""
        return self.rows("PRAGMA integrity_check(1)") in ([], [("ok",)])


def _connect(uri: str) -> sqlite3.Connection:
    connection = sqlite3.connect(uri, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True)
    try:
        # EXTRA also syncs the folder once the journal is deleted, which is the moment of commit.
        for pragma in ("synchronous = EXTRA", "secure_delete = ON", "foreign_keys = ON", "temp_store = MEMORY"):
            connection.execute(f"PRAGMA {pragma}")
    except sqlite3.Error:
        connection.close()
        raise
    return connection
