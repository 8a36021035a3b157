"""The store, as the rest of edgeface sees it."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager

from edgeface_runtime.common.errors import StoreError
from edgeface_runtime.common.files import PathLike
from edgeface_runtime.store.audit import AuditTrail
from edgeface_runtime.store.backup import backup
from edgeface_runtime.store.calibrations import Calibrations
from edgeface_runtime.store.database import Database, Version
from edgeface_runtime.store.edits import Edits
from edgeface_runtime.store.entries import Entries, Entry
from edgeface_runtime.store.lockouts import Lockouts
from edgeface_runtime.store.people import People
from edgeface_runtime.store.pictures import Pictures
from edgeface_runtime.store.recovery import Recovered, recover
from edgeface_runtime.store.removals import Removals
from edgeface_runtime.store.replica import Replica
from edgeface_runtime.store.restore import Restored, restore
from edgeface_runtime.store.roster import Roster
from edgeface_runtime.store.samples import Samples


class Store:
    """A store that does not exist yet reads as empty, and is made by the first write. Threads may share one."""

    def __init__(self, path: PathLike) -> None:
        self._database = database = Database(path)
        self.path = database.path
        #: Held by each call and transaction. Whatever mirrors the store in memory takes this one too, and no other.
        self.lock = database.lock
        # Who may enter.
        self.people = People(database)
        self.samples = Samples(database)
        self.edits = Edits(database)
        self.removals = Removals(database)
        self.pictures = Pictures(database)
        # Its part in a roster.
        self.roster = Roster(database)
        self.entries = Entries(database)
        self.replica = Replica(database)
        # The door's own state.
        self.audit = AuditTrail(database)
        self.lockouts = Lockouts(database)
        self.calibrations = Calibrations(database)

    def __enter__(self) -> Store:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def label(self) -> str:
        return self._database.label

    def close(self) -> None:
        self._database.close()

    def transaction(self) -> AbstractContextManager[sqlite3.Connection]:
        """Everything inside happens, or nothing does, and no other process writes meanwhile."""
        return self._database.writing()

    @contextmanager
    def editing(self) -> Iterator[None]:
        """A transaction that changes people, which a roster's follower refuses."""
        with self._database.writing():
            self.roster.require_editable()
            yield

    def recover(self, offered: Iterable[Entry]) -> Recovered:
        return recover(self._database, offered)

    def version(self) -> Version | None:
        """Changes with everything that decisions depend on. None while there is no store."""
        return self._database.version()

    def descends_from(self, version: Version) -> bool:
        """Whether nobody has been removed or renamed, and no calibration changed, since that version."""
        return self._database.descends_from(version)

    def require_file(self) -> None:
        """For a door, which made its store at the start. It may be half copied, and a new one would ruin the copy."""
        if self.version() is None:
            raise StoreError(f"{self.path}: the store is gone")

    def is_writable(self) -> bool:
        """SQLite writes the file, and a journal beside it."""
        return os.access(self.path, os.W_OK) and os.access(self.path.parent, os.W_OK)

    def is_sound(self) -> bool:
        return self._database.is_sound()

    def backup(self, path: PathLike, force: bool = False) -> None:
        with self.lock:
            backup(self._database, path, force)

    @staticmethod
    def restore(store: PathLike, path: PathLike, force: bool = False) -> Restored:
        """This takes the store's path, since a damaged store cannot be opened and is just what a restore is for."""
        return restore(store, path, force)
