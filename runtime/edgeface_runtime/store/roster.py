"""A store's part in a roster. The door notes it here, so that every command and program obeys it."""

from __future__ import annotations

import logging
from typing import Literal

import msgspec
from msgspec.structs import replace

from edgeface_runtime.common.clock import Moment, now_if_set
from edgeface_runtime.common.errors import RosterError, StoreError
from edgeface_runtime.store.audit import AuditTrail, Record
from edgeface_runtime.store.database import Database

log = logging.getLogger("edgeface")
Role = Literal["source", "follower"]
#: In a follower's replica, the edition of members who came under earlier keys.
INHERITED = -1
#: A follower that has been silent for longer counts as retired.
_SILENT_SECONDS = 90 * 86_400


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
    #: At the source, each follower's id, and about when it was last heard, if the clock was set.
    followers: dict[str, float | None] = {}

    @property
    def age(self) -> float | None:
        """Of a follower's copy, in seconds, if it is known."""
        return self.confirmed.age() if self.confirmed else None

    @property
    def known_followers(self) -> dict[str, float | None]:
        now = now_if_set()
        return {
            door: when for door, when in self.followers.items() if not (now and when and now - when > _SILENT_SECONDS)
        }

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

    def join(self, wanted: RosterState | None) -> None:
        """Take up the part that door.toml gives this store, and keep what was learnt in that same part."""
        database = self._database
        with database.writing():
            old = self.state()
            database.new_revision()  # The part may bring a rule.
            if wanted and old:
                wanted = replace(wanted, followers=old.followers if wanted.role == "source" else {})
            if wanted and old and (old.role, old.key_id) == (wanted.role, wanted.key_id):
                self.put(replace(wanted, source=wanted.source or old.source, confirmed=old.confirmed))
                return
            detail = f"now a {wanted.role}, with the keys {wanted.key_id}" if wanted else "now in no roster"
            if wanted and wanted.role == "source" and (local := self.local_people()):
                detail += f"; every door now admits those who were enrolled only here: {', '.join(local)}"
                log.warning("this door is %s", detail)
            if wanted and wanted.role == "follower":  # What earlier keys sealed proves nothing to this source.
                database.write("DELETE FROM replica WHERE uid NOT IN (SELECT uid FROM people)")
                database.write("UPDATE replica SET edition = ?, sealed = NULL", INHERITED)
            else:
                database.write("DELETE FROM replica")
            self.put(wanted)
            AuditTrail(database).record(Record("roster", detail=detail))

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
