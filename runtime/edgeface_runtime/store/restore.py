"""`store restore`: replacing the people with a backup's. It is safe beside a running door."""

from __future__ import annotations

import logging
import os
import shutil
from collections.abc import Collection, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from edgeface_runtime.common import names
from edgeface_runtime.common.errors import StoreError
from edgeface_runtime.common.files import PathLike, give_to_folder_owner, replacing
from edgeface_runtime.store import copies, erasure, name_marks, schema
from edgeface_runtime.store.audit import AuditTrail, Record
from edgeface_runtime.store.backup import is_of_one_store, require_sound, require_two_files
from edgeface_runtime.store.database import Database
from edgeface_runtime.store.edits import Edits, changes_between
from edgeface_runtime.store.name_marks import NameMarks
from edgeface_runtime.store.people import People, Person
from edgeface_runtime.store.removals import Removals
from edgeface_runtime.store.roster import Roster

log = logging.getLogger("edgeface")
#: The door's own tables to which a backup adds the rows that they lack.
_COMPLETED = ("scorings", "removed", "name_marks", "aliases", "impostor_scores", "pictures", "copies")
#: What is taken from a damaged store besides its audit trail, so that those whom it removed stay out.
_SALVAGED = ("removed", "name_marks", "aliases", "settings")


@dataclass(frozen=True)
class Restored:
    people: int
    appeared: list[str]
    disappeared: list[str]
    #: In words, what the backup changes of the names, badges and rules of those who stay.
    changed: dict[str, list[str]]
    #: Those in the backup who stay out: they were erased, or removed from a roster.
    left_out: list[str]
    #: Where the store that was replaced now lies.
    kept: str | None = None
    notes: tuple[str, ...] = ()


def restore(store: PathLike, path: PathLike, force: bool = False) -> Restored:
    """The door keeps its own log, lockouts and calibrations."""
    require_two_files(store, path)
    store = Path(store)
    kept = copies.new_side_path(store, "restore")
    with closing(Database(path, read_only=True)) as source:
        require_sound(source)
        outcome, has_people, sound = _survey(store, source)
        if not force and (has_people or not sound):
            lists = {"appear": outcome.appeared, "disappear": outcome.disappeared, "change": outcome.changed}
            changes = "; ".join(f"{word}: {', '.join(listed) or 'nobody'}" for word, listed in lists.items())
            raise StoreError(
                f"{store} {'holds people' if sound else 'cannot be read'}; --force replaces it ({changes})"
            )
        if sound:
            _restore_in_place(store, source, kept)
        else:
            _restore_as_new_file(store, source, kept)
        is_new_source = not (has_people and sound) and Roster(source).role() == "source"
    advice = "this is a roster's source: start its door before any edit, so that it takes back the later changes first"
    return replace(outcome, kept=str(kept) if kept.exists() else None, notes=(advice,) * is_new_source)


def _survey(store: Path, source: Database) -> tuple[Restored, bool, bool]:
    """What the restore would do, whether the store holds people, and whether it is sound."""
    present, left_out, removed, sound = dict[str, Person](), set[str](), set[str](), False
    with suppress(StoreError), closing(Database(store)) as database:
        with suppress(StoreError):
            present, sound = People(database).by_uid(), database.is_sound()
        left_out, removed = _left_out(source, database), _removed_on_purpose(database)
        if sound:
            Roster(database).require_editable()
    in_backup = People(source).by_uid()
    incoming = {uid: person for uid, person in in_backup.items() if uid not in left_out}
    pairs = _pairs(present, incoming, removed)
    changes = {present[old].name: changes_between(present[old], incoming[new]) for old, new in pairs.items()}
    outcome = Restored(
        people=len(incoming),
        appeared=sorted(incoming[uid].name for uid in incoming.keys() - pairs.values()),
        disappeared=sorted(present[uid].name for uid in present.keys() - pairs.keys()),
        changed={name: words for name, words in changes.items() if words},
        left_out=sorted(in_backup[uid].name for uid in left_out),
    )
    return outcome, bool(present), sound


def _removed_on_purpose(database: Database) -> set[str]:
    return {uid for (uid,) in database.rows("SELECT uid FROM removed WHERE NOT by_restore")}


def _pairs(present: Mapping[str, Person], incoming: Mapping[str, Person], removed: Collection[str]) -> dict[str, str]:
    """The backup's id of each present person who stays. Without their id, their name ties them to it."""
    newcomers = {names.key(one.name): uid for uid, one in incoming.items() if uid not in present and uid not in removed}
    found = {uid: uid if uid in incoming else newcomers.get(names.key(one.name)) for uid, one in present.items()}
    return {uid: other for uid, other in found.items() if other}


def _left_out(source: Database, target: Database) -> set[str]:
    """The erased. At a roster's source, also whoever the admin removed: the followers would refuse them."""
    is_source = Roster(target).role() == "source"
    barred = target.rows("SELECT uid FROM removed WHERE erased OR (? AND NOT by_restore)", is_source)
    return _removed_among(source, target, {uid for (uid,) in barred})


def _removed_among(source: Database, target: Database, uids: Collection[str]) -> set[str]:
    """The ids in the backup of those whom the target has removed under one of these ids."""
    marks = NameMarks(target).of_removed(uids)
    present = set[str]()
    with suppress(StoreError):  # The target may be damaged.
        present = {uid for (uid,) in target.rows("SELECT uid FROM people")}
    return {
        uid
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
            _take_over(target, source, calibrations_too=not is_of_one_store(source, target))
        with suppress(StoreError):  # Leaves no vectors of those who disappeared in unused space.
            target.compact()


def _restore_as_new_file(store: Path, source: Database, kept: Path) -> None:
    with replacing(kept, 0o600) as partial:
        shutil.copyfile(store, partial)
        give_to_folder_owner(partial)
    with replacing(store, 0o600) as partial, closing(Database(partial)) as fresh:
        give_to_folder_owner(partial)
        _salvage(fresh, store)
        with fresh.writing():
            copies.note(fresh, kept)
            _take_over(fresh, source, calibrations_too=True)
        Path(f"{store}-journal").unlink(missing_ok=True)


def _salvage(fresh: Database, store: Path) -> None:
    with suppress(StoreError, TypeError), closing(Database(store, read_only=True)) as damaged:
        AuditTrail(fresh).merge(AuditTrail(damaged).rows())  # The damage may reach into the trail's values.
    try:
        with closing(Database(store, read_only=True)) as damaged, fresh.writing():
            for table in _SALVAGED:
                _add_rows(fresh, damaged, table)
            Roster(fresh).state()  # Raises if it is damaged.
    except StoreError:
        log.warning("the damaged store cannot say who was removed or erased after the backup; remove them again")


def _take_over(target: Database, source: Database, calibrations_too: bool) -> None:
    with target.writing() as connection:
        present, left_out = People(target).by_uid(), _left_out(source, target)
        incoming = {uid: person for uid, person in People(source).by_uid().items() if uid not in left_out}
        returning = _removed_among(source, target, {uid for (uid,) in target.rows("SELECT uid FROM removed")})
        pairs = _pairs(present, incoming, _removed_on_purpose(target))
        _see_off(target, present.keys() - pairs.keys(), pairs)
        editions = {uid: tuple(rest) for uid, *rest in target.rows("SELECT uid, edition, lineage FROM people")}

        connection.execute("DELETE FROM people")
        for table in (*schema.PEOPLE, *_COMPLETED, *["calibrations"] * calibrations_too):
            _add_rows(target, source, table)
        connection.execute(schema.RESET_REVISIONS)
        copies.note(target, source.path)
        AuditTrail(target).merge(AuditTrail(source).rows())
        _learn_removals(target, source)
        erasure.renew(target, left_out)
        connection.executemany("DELETE FROM people WHERE uid = ?", [(uid,) for uid in left_out])

        for old, new in pairs.items():
            Edits(target).note_changes(present[old], incoming[new], "by a restore")
        _readmit(target)
        _mark_as_latest(target, editions, {incoming[uid].name for uid in returning - left_out})
        target.invalidate()
        AuditTrail(target).record(Record("restored"))


def _see_off(target: Database, leaving: Collection[str], pairs: Mapping[str, str]) -> None:
    """Those whom the backup lacks count as removed. Where it has somebody under another id, only the id ends."""
    removals, changing = Removals(target), {old: new for old, new in pairs.items() if old != new}
    for uid in leaving:
        removals.keep_out(uid)
        removals.delete(uid, "by a restore")
    for old, new in changing.items():
        removals.hand_over(old, new)
        removals.retire(old)
    for uid in (*leaving, *changing):
        target.write("UPDATE removed SET by_restore = 1 WHERE uid = ?", uid)


def _learn_removals(target: Database, source: Database) -> None:
    """Where both know of a removal, the stronger word counts."""
    known_as_erased = {uid for (uid,) in target.rows("SELECT uid FROM removed WHERE erased")}
    for uid in _removed_on_purpose(source):
        target.write("UPDATE removed SET by_restore = 0 WHERE uid = ?", uid)
    if erased := {uid for (uid,) in source.rows("SELECT uid FROM removed WHERE erased")} - known_as_erased:
        erasure.erase(target, erased)


def _readmit(target: Database) -> None:
    """A roster never takes a removed id back, so there whoever returns gets a new one."""
    is_source = Roster(target).role() == "source"
    for (uid,) in target.rows("SELECT uid FROM people JOIN removed USING (uid)"):
        if is_source:
            Removals(target).change_id(uid, os.urandom(16).hex())
        else:
            target.write("DELETE FROM removed WHERE uid = ?", uid)


def _mark_as_latest(target: Database, editions: Mapping[str, tuple[int, str]], returning: Collection[str]) -> None:
    """What the admin has restored over another record must follow that one, in a roster too."""
    for uid, name, edition in target.rows("SELECT uid, name, edition FROM people"):
        is_changed = uid in editions and editions[uid][0] != edition
        if is_changed:
            target.write("UPDATE people SET (edition, lineage) = (?, ?) WHERE uid = ?", *editions[uid], uid)
        if is_changed or name in returning:
            People(target).touch(name)


def _add_rows(target: Database, source: Database, table: str) -> None:
    with source.using(), target.writing() as connection:
        reader = source.connection()
        assert reader
        with closing(reader.execute(f"SELECT * FROM {table}")) as rows:
            places = ", ".join("?" * len(rows.description))
            connection.executemany(f"INSERT OR IGNORE INTO {table} VALUES ({places})", rows)
