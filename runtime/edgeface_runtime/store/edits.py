"""Changes to a person other than enrolment. Each is in the audit trail, and returns what it changed, in words."""

from __future__ import annotations

import time
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Protocol

from edgeface_runtime.common import names
from edgeface_runtime.common.errors import EdgefaceError, EnrolmentError
from edgeface_runtime.store.audit import AuditTrail, Record
from edgeface_runtime.store.database import Database
from edgeface_runtime.store.name_marks import NameMarks
from edgeface_runtime.store.people import RULE_COLUMNS, People, Rules
from edgeface_runtime.store.samples import Samples


class Particulars(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def badges(self) -> Sequence[str]: ...
    @property
    def rules(self) -> Rules: ...


def _badge_changes(old: Particulars, new: Particulars) -> list[tuple[str, str]]:
    removed = [(badge, "removed") for badge in old.badges if badge not in new.badges]
    return removed + [(badge, "added") for badge in new.badges if badge not in old.badges]


def changes_between(old: Particulars, new: Particulars) -> list[str]:
    renamed = [f"renamed to {new.name}"] * (old.name != new.name)
    badges = [f"badge {badge} {verb}" for badge, verb in _badge_changes(old, new)]
    return renamed + badges + new.rules.changes_from(old.rules)


class Edits:
    def __init__(self, database: Database) -> None:
        self._database, self._people, self._audit = database, People(database), AuditTrail(database)

    def add(self, name: str) -> None:
        """Somebody with no face, who cannot enter yet."""
        with self._database.writing():
            if holder := self._people.find(name):
                raise EnrolmentError(f"{holder!r} is already in the store")
            insert = "INSERT INTO people (key, name, added) VALUES (?, ?, ?)"
            self._database.write(insert, names.key(name), names.tidy(name), time.time())
            self._people.touch(name)
            self._audit.record(Record("added", names.tidy(name)))

    def rename(self, name: str, new_name: str) -> list[str]:
        database, new_name = self._database, names.tidy(new_name)
        with database.writing():
            name = self._people.stored_name(name)
            if name == new_name:
                return []
            if self._people.find(new_name) not in (None, name):
                raise EnrolmentError(f"somebody else is already named {new_name!r}")
            person = self._people.touch(name)
            database.write("UPDATE people SET key = ?, name = ? WHERE id = ?", names.key(new_name), new_name, person)
            self._note_new_name(name, new_name)
        return [f"renamed to {new_name}"]

    def note_changes(self, old: Particulars, new: Particulars, cause: str) -> bool:
        """Put on record what a restore or a roster has changed of somebody. False if that is nothing."""
        if old.name != new.name:
            self._note_new_name(old.name, new.name)
        for badge, verb in _badge_changes(old, new):
            self._record(new.name, f"badge {verb} ({cause})", badge)
        if rules := new.rules.changes_from(old.rules):
            self._record(new.name, f"{'; '.join(rules)} ({cause})")
        return bool(changes_between(old, new))

    def _note_new_name(self, old_name: str, new_name: str) -> None:
        # Once they are removed, their old folder must not bring them back.
        NameMarks(self._database).add(self._people.uid(new_name), [old_name], former=True)
        move = "UPDATE OR REPLACE lockouts SET key = ? WHERE key = ?"
        self._database.write(move, names.key(new_name), names.key(old_name))
        self._database.invalidate()
        self._audit.record(Record("renamed", new_name, detail=f"was {old_name}"))

    def add_badges(self, name: str, badges: Sequence[str]) -> list[str]:
        with self._database.writing():
            held = self._people.badges(name)
            new = [badge for badge in dict.fromkeys(map(names.badge_id, badges)) if badge not in held]
            person = self._people.touch(name) if new else 0
            for badge in new:
                self._people.give_badge(person, badge)
                self._record(name, "badge added", badge)
        return [f"badge {badge} added" for badge in new]

    def remove_badges(self, name: str, badges: Sequence[str]) -> list[str]:
        with self._database.writing():
            held = self._people.badges(name)
            gone = list(dict.fromkeys(map(names.badge_id, badges)))
            for badge in gone:
                if badge not in held:
                    raise EdgefaceError(f"{name!r} has no badge {badge!r}; theirs are: {', '.join(held) or 'none'}")
                self._database.write("DELETE FROM badges WHERE badge = ?", badge)
                self._record(name, "badge removed", badge)
            if gone:
                self._people.touch(name)
        return [f"badge {badge} removed" for badge in gone]

    def set_rules(self, name: str, wanted: Mapping[str, Any]) -> list[str]:
        """`wanted` holds some of the fields of Rules."""
        with self._database.writing():
            name = self._people.stored_name(name)
            standing = self._people.standing(name)
            assert standing
            rules = standing.rules._replace(**wanted)
            if rules.valid_from and rules.valid_until and rules.valid_from > rules.valid_until:
                raise EdgefaceError(f"the first day, {rules.valid_from}, lies after the last, {rules.valid_until}")
            if rules.badge_only and standing.has_face:
                raise EnrolmentError(f"{name!r} has a face stored; remove them first, and add them as badge-only")
            changes = rules.changes_from(standing.rules)
            if changes:
                update = f"UPDATE people SET ({RULE_COLUMNS}) = (?, ?, ?, ?, ?) WHERE id = ?"
                self._database.write(update, *rules, self._people.touch(name))
                self._record(name, "; ".join(changes))
        return changes

    def note_resumed(self, name: str) -> None:
        """The admin's word that they may enter. It also ends a suspension that a roster's follower has imposed."""
        with self._database.writing():
            self._database.write("UPDATE people SET resumed = ? WHERE id = ?", time.time(), self._people.touch(name))

    def drop_samples(self, name: str, numbers: Collection[int]) -> list[str]:
        if not numbers:
            return []
        with self._database.writing():
            Samples(self._database).drop(self._people.touch(name), numbers)
            changes = [f"sample {number} dropped" for number in sorted(set(numbers))]
            self._record(name, "; ".join(changes))
        return changes

    def _record(self, name: str, detail: str, badge: str | None = None) -> None:
        self._audit.record(Record("edited", self._people.stored_name(name), detail=detail, badge=badge))
