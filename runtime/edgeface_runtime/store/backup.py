"""Backup and restore. Both are safe beside a running door."""

from __future__ import annotations

import os
import shutil
from collections.abc import Container, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgeface_runtime.common.errors import StoreError
from edgeface_runtime.common.files import PathLike, give_to_folder_owner, replacing
from edgeface_runtime.store import copies, name_marks, schema
from edgeface_runtime.store.audit import AuditTrail, Record
from edgeface_runtime.store.database import Database
from edgeface_runtime.store.erasure import Traces
from edgeface_runtime.store.name_marks import NameMarks
from edgeface_runtime.store.people import People
from edgeface_runtime.store.removals import Removals
from edgeface_runtime.store.roster import Roster

#: The door's own tables to which a backup adds the rows that they lack.
_COMPLETED = ("scorings", "removed", "name_marks", "impostor_scores", "pictures", "copies")


@dataclass(frozen=True)
class Restored:
    people: int
    appeared: list[str]
    disappeared: list[str]
    #: Where the store that was replaced now lies.
    kept: str | None
    #: Those in the backup who stay out: they were erased, or removed from a roster.
    left_out: list[str]


def _require_sound(database: Database) -> None:
    if not database.is_sound():
        raise StoreError(f"{database.path}: the store is damaged")
    if database.version() is None:
        raise StoreError(f"{database.path}: no store is there")


def _require_two_files(store: PathLike, other: PathLike) -> None:
    if os.path.exists(store) and os.path.exists(other) and os.path.samefile(store, other):
        raise StoreError(f"{other} is the store itself")


def _is_of_one_store(earlier: Database, database: Database) -> bool:
    same_id = earlier.rows("SELECT id FROM state") == database.rows("SELECT id FROM state")
    return same_id or AuditTrail(database).continues(AuditTrail(earlier))


def _is_backup_of(other: Database, database: Database) -> bool:
    """A copy that has since been used as a store is no longer a backup."""
    return other.rows("SELECT untouched FROM state") == [(1,)] and _is_of_one_store(other, database)


def backup(database: Database, path: PathLike, force: bool = False) -> None:
    _require_two_files(database.path, path)
    _require_sound(database)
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


def restore(store: PathLike, path: PathLike, force: bool = False) -> Restored:
    """Replace the people. The door keeps its own log, lockouts and calibrations."""
    _require_two_files(store, path)
    store = Path(store)
    kept = copies.new_side_path(store, "restore")
    with closing(Database(path, read_only=True)) as source:
        _require_sound(source)
        present, left_out, sound = _survey(store, source)
        incoming = {person.name for person in People(source).everyone()} - left_out
        appeared, disappeared = sorted(incoming - present), sorted(present - incoming)
        if not force and (present or not sound):
            changes = f"appear: {', '.join(appeared) or 'nobody'}; disappear: {', '.join(disappeared) or 'nobody'}"
            raise StoreError(
                f"{store} {'holds people' if sound else 'cannot be read'}; --force replaces it ({changes})"
            )
        if sound:
            _restore_in_place(store, source, kept)
        else:
            _restore_as_new_file(store, source, kept)
    return Restored(len(incoming), appeared, disappeared, str(kept) if kept.exists() else None, sorted(left_out))


def _survey(store: Path, source: Database) -> tuple[set[str], set[str], bool]:
    """The names in a store, those of the backup that it will leave out, and whether it is sound."""
    try:
        with closing(Database(store)) as database:
            present, sound = {person.name for person in People(database).everyone()}, database.is_sound()
            if not sound:
                return present, set(), False
            Roster(database).require_editable()
            return present, set(_removed_among(source, database, _barred(database)).values()), True
    except StoreError:
        return set(), set(), False


def _barred(database: Database) -> set[str]:
    """The ids that no restore brings back. A roster's followers would refuse whoever was removed."""
    is_source = Roster(database).role() == "source"
    return {uid for (uid,) in database.rows("SELECT uid FROM removed WHERE erased OR ?", is_source)}


def _removed_among(source: Database, target: Database, uids: set[str]) -> dict[str, str]:
    """By id, the names of those in the backup whom the target has removed under one of these ids."""
    marks = NameMarks(target).of_removed(uids)
    present = {uid for (uid,) in target.rows("SELECT uid FROM people")}
    return {
        uid: name
        for uid, name, edition in source.rows("SELECT uid, name, edition FROM people")
        if uid in uids or (uid not in present and name_marks.cover(marks, name, edition))
    }


def _restore_in_place(store: Path, source: Database, kept: Path) -> None:
    with closing(Database(store)) as target:
        existed = target.version() is not None
        with target.writing():
            if existed:
                copies.keep_aside(target, kept)
            # A calibration that this store had, and lacks now, was undone on purpose.
            _take_over(target, source, calibrations_too=not _is_of_one_store(source, target))
        with suppress(StoreError):  # Leaves no vectors of those who disappeared in unused space.
            target.compact()


def _restore_as_new_file(store: Path, source: Database, kept: Path) -> None:
    trail: Sequence[Any] = []
    with suppress(StoreError), closing(Database(store, read_only=True)) as damaged:
        trail = AuditTrail(damaged).rows()
    with replacing(kept, 0o600) as partial:
        shutil.copyfile(store, partial)
        give_to_folder_owner(partial)
    with replacing(store, 0o600) as partial, closing(Database(partial)) as fresh:
        give_to_folder_owner(partial)
        with fresh.writing():
            with suppress(StoreError, TypeError):  # The damage may reach into the trail's values.
                AuditTrail(fresh).merge(trail)
            copies.note(fresh, kept)
            _take_over(fresh, source, calibrations_too=True)
        Path(f"{store}-journal").unlink(missing_ok=True)


def _take_over(target: Database, source: Database, calibrations_too: bool) -> None:
    with target.writing() as connection:
        left_out = _removed_among(source, target, _barred(target))
        returning = _removed_among(source, target, {uid for (uid,) in target.rows("SELECT uid FROM removed")})
        _see_off(target, source, left_out)
        editions = dict(target.rows("SELECT uid, edition FROM people"))

        connection.execute("DELETE FROM people")
        for table in (*schema.PEOPLE, *_COMPLETED):
            _add_rows(target, source, table)
        if calibrations_too:
            _add_rows(target, source, "calibrations")
        connection.execute(schema.RESET_REVISIONS)
        copies.note(target, source.path)
        AuditTrail(target).merge(AuditTrail(source).rows())
        _keep_erased(target, left_out)
        connection.executemany("DELETE FROM people WHERE uid = ?", [(uid,) for uid in left_out])
        connection.execute("DELETE FROM removed WHERE uid IN (SELECT uid FROM people)")

        for uid, name, edition in target.rows("SELECT uid, name, edition FROM people"):
            if uid in returning or editions.get(uid, edition) != edition:  # A roster must take this for the latest.
                connection.execute("UPDATE people SET edition = ? WHERE uid = ?", (editions.get(uid, edition), uid))
                People(target).touch(name)
        target.invalidate()
        AuditTrail(target).record(Record("restored"))


def _see_off(target: Database, source: Database, left_out: Container[str]) -> None:
    """Those whom the backup lacks count as removed. If it has their name under another id, only the id ends."""
    removals, known = Removals(target), {uid for (uid,) in target.rows("SELECT uid FROM people")}
    incoming = {key: uid for key, uid in source.rows("SELECT key, uid FROM people") if uid not in left_out}
    staying = set(incoming.values())
    for uid, key in target.rows("SELECT uid, key FROM people"):
        if uid in staying:
            continue
        if key in incoming and incoming[key] not in known:
            removals.hand_over(uid, incoming[key])
            removals.retire(uid)
        else:
            removals.keep_out(uid)


def _keep_erased(target: Database, left_out: Container[str]) -> None:
    """The backup has brought their names back into the audit trail."""
    if erased := {uid for (uid,) in target.rows("SELECT uid FROM removed WHERE erased")}:
        Traces(target, erased, NameMarks(target).of_removed(erased), among=left_out).purge()


def _add_rows(target: Database, source: Database, table: str) -> None:
    reader = source.connection()
    assert reader
    with target.writing() as connection, closing(reader.execute(f"SELECT * FROM {table}")) as rows:
        places = ", ".join("?" * len(rows.description))
        connection.executemany(f"INSERT OR IGNORE INTO {table} VALUES ({places})", rows)
