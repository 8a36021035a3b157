"""Backup and restore through SQLite's own copying, which is safe beside a running door."""

from __future__ import annotations

import os
import shutil
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from edgeface_runtime.errors import StoreError
from edgeface_runtime.files import PathLike, replacing
from edgeface_runtime.store import audit, people
from edgeface_runtime.store.database import Database


@dataclass(frozen=True)
class Restored:
    people: int
    appeared: list[str]
    disappeared: list[str]
    #: Where the store that was replaced now lies.
    kept: str | None


def _copy(source: Database, target: Database) -> None:
    with target.writing():  # Makes the file, with its mode.
        pass
    with target.explained():
        reader, writer = source.connection(), target.connection()
        assert reader and writer
        reader.backup(writer)


def _require_sound(database: Database) -> None:
    verdict = database.rows("PRAGMA integrity_check(1)")
    if verdict != [("ok",)]:
        raise StoreError(f"{database.path}: {'the store is damaged' if verdict else 'no store is there'}")


def _require_two_files(store: PathLike, other: PathLike) -> None:
    if os.path.exists(store) and os.path.exists(other) and os.path.samefile(store, other):
        raise StoreError(f"{other} is the store itself")


def backup(database: Database, path: PathLike) -> None:
    _require_two_files(database.path, path)
    _require_sound(database)
    Database(path).close()  # An older backup may be replaced; any other file is refused.
    with replacing(path, 0o600) as partial, closing(Database(partial)) as copy:
        _copy(database, copy)


def restore(store: PathLike, path: PathLike, force: bool = False) -> Restored:
    """Takes the store's path, since a damaged store cannot be opened and is just what a restore is for."""
    _require_two_files(store, path)
    store = Path(store)
    kept = store.with_name(f"{store.name}.before-restore-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}")
    with closing(Database(path)) as source:
        _require_sound(source)
        incoming = {person.name for person in people.everyone(source)}
        try:
            with closing(Database(store)) as target:
                present = {person.name for person in people.everyone(target)}
                sound = target.rows("PRAGMA integrity_check(1)") in ([], [("ok",)])
        except StoreError:
            present, sound = set(), False
        appeared, disappeared = sorted(incoming - present), sorted(present - incoming)
        if not force and (present or not sound):
            changes = f"appear: {', '.join(appeared) or 'nobody'}; disappear: {', '.join(disappeared) or 'nobody'}"
            raise StoreError(
                f"{store} {'holds people' if sound else 'cannot be read'}; --force replaces it ({changes})"
            )
        if not sound:
            with replacing(kept, 0o600) as partial:
                shutil.copyfile(store, partial)
            with replacing(store, 0o600) as partial, closing(Database(partial)) as fresh:
                _copy(source, fresh)
                Path(f"{store}-journal").unlink(missing_ok=True)
        with closing(Database(store)) as target:
            if sound and present:
                backup(target, kept)
            if sound:
                _copy(source, target)
            with target.writing():
                target.invalidate()
                audit.record(target, "restored")
    return Restored(len(incoming), appeared, disappeared, str(kept) if kept.exists() else None)
