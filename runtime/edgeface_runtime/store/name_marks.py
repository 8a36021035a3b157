"""Salted hashes of the names that people have had. They recognise a removed person without holding the name."""

from __future__ import annotations

from collections.abc import Collection, Container, Iterable
from typing import NamedTuple

from edgeface_runtime.common import names
from edgeface_runtime.store.database import Database

#: A person's edition starts from the time of their last change, in so many parts of a second.
EDITIONS_A_SECOND = 1_000_000


class Mark(NamedTuple):
    """Of a removed person."""

    salt: bytes
    digest: bytes
    #: Whether they had another name by then.
    former: bool
    uid: str
    removed_at: float

    def fits(self, name: str) -> bool:
        return names.salted(name, self.salt) == self.digest


def cover(marks: Iterable[Mark], name: str, edition: int) -> bool:
    """Whether somebody left under this name after this edition of a person was made.

    It finds a person whose removal is known under another id, as after they were enrolled twice.
    """
    return any(not mark.former and edition < mark.removed_at * EDITIONS_A_SECOND and mark.fits(name) for mark in marks)


class NameMarks:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, uid: str, spellings: Iterable[str], *, former: bool) -> None:
        for spelling in spellings:
            self._database.write("INSERT INTO name_marks VALUES (?, ?, ?, ?)", *names.mark(spelling), former, uid)

    def of_removed(self, uids: Container[str] | None = None) -> list[Mark]:
        """Of those people, or of everyone who was removed."""
        rows = self._database.rows("SELECT salt, hash, former, uid, time FROM name_marks JOIN removed USING (uid)")
        return [Mark(*row) for row in rows if uids is None or row[3] in uids]

    def release(self, uid: str, taken: Collection[str]) -> None:
        """Forget those of a person's former names that others have now."""
        for salt, digest in self._database.rows("SELECT salt, hash FROM name_marks WHERE uid = ?", uid):
            if any(names.salted(name, salt) == digest for name in taken):
                self._database.write("DELETE FROM name_marks WHERE salt = ?", salt)
