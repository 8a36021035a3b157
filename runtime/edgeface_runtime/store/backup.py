"""`store backup`. It is safe beside a running door."""

from __future__ import annotations

import os
from contextlib import closing, suppress

from edgeface_runtime.common.errors import StoreError
from edgeface_runtime.common.files import PathLike, replacing
from edgeface_runtime.store import copies
from edgeface_runtime.store.audit import AuditTrail
from edgeface_runtime.store.database import Database


def require_sound(database: Database) -> None:
    if not database.is_sound():
        raise StoreError(f"{database.path}: the store is damaged")
    if database.version() is None:
        raise StoreError(f"{database.path}: no store is there")


def require_two_files(store: PathLike, other: PathLike) -> None:
    if os.path.exists(store) and os.path.exists(other) and os.path.samefile(store, other):
        raise StoreError(f"{other} is the store itself")


def is_of_one_store(earlier: Database, database: Database) -> bool:
    same_id = earlier.rows("SELECT id FROM state") == database.rows("SELECT id FROM state")
    return same_id or AuditTrail(database).continues(AuditTrail(earlier))


def _is_backup_of(other: Database, database: Database) -> bool:
    """A copy that has since been used as a store is no longer a backup."""
    return other.rows("SELECT untouched FROM state") == [(1,)] and is_of_one_store(other, database)


def backup(database: Database, path: PathLike, force: bool = False) -> None:
    require_two_files(database.path, path)
    require_sound(database)
    try:
        other = Database(path, read_only=True)
    except StoreError as error:
        raise StoreError(f"{error}; a backup never replaces a file that is no sound store") from None
    with closing(other):
        if not (force or other.version() is None or _is_backup_of(other, database)):
            raise StoreError(f"{path} is another store, or a backup that has since been used; --force replaces it")
    with replacing(path, 0o600) as partial:
        copies.copy(database, partial)
    with suppress(StoreError):  # A read-only store is worth a backup too.
        copies.note(database, path)
