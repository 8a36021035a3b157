"""A store's part in a roster. The door notes it here, so that every command and program obeys it."""

from __future__ import annotations

from typing import Literal

import msgspec

from edgeface_runtime.common.clock import Moment
from edgeface_runtime.common.errors import RosterError, StoreError
from edgeface_runtime.store.database import Database

Role = Literal["source", "follower"]


class RosterState(msgspec.Struct, frozen=True):
    role: Role
    broker: str
    #: Tells one pair of keys from another.
    key_id: str
    #: The source door's id, once it is known.
    source: str | None = None
    max_age_hours: float | None = None
    #: When a follower's copy was last known to equal the source's list.
    confirmed: Moment | None = None

    @property
    def age(self) -> float | None:
        """Of a follower's copy, in seconds, if it is known."""
        return self.confirmed.age() if self.confirmed else None

    @property
    def is_too_old(self) -> bool:
        if self.max_age_hours is None:
            return False
        age = self.age
        return age is None or age > self.max_age_hours * 3600


class Roster:
    def __init__(self, database: Database) -> None:
        self._database = database

    def state(self) -> RosterState | None:
        """None if the store stands alone."""
        rows = self._database.rows("SELECT value FROM settings WHERE name = 'roster'")
        try:
            return msgspec.json.decode(rows[0][0], type=RosterState) if rows else None
        except msgspec.DecodeError:
            raise StoreError(f"{self._database.path}: the roster's state is damaged; restore a backup") from None

    def role(self) -> Role | None:
        state = self.state()
        return state.role if state else None

    def put(self, state: RosterState | None) -> None:
        if state is None:
            self._database.write("DELETE FROM settings WHERE name = 'roster'")
        else:
            value = msgspec.json.encode(state).decode()
            self._database.write("INSERT OR REPLACE INTO settings VALUES ('roster', ?)", value)

    def local_people(self) -> list[str]:
        """Those who were enrolled on a follower before it followed, and whom the source does not have."""
        query = "SELECT name FROM people WHERE uid NOT IN (SELECT uid FROM replica) ORDER BY key"
        return [name for (name,) in self._database.rows(query)] if self.role() == "follower" else []

    def require_editable(self) -> None:
        state = self.state()
        if state and state.role == "follower":
            source = f"the door {state.source!r}" if state.source else "a door that it has not heard from yet"
            raise RosterError(
                f"this store follows a roster; make the change at its source, {source} (broker {state.broker})"
            )
