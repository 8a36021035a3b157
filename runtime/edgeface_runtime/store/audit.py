"""The audit trail: who was enrolled, removed, accepted or rejected, and what went wrong.

Entries of one kind (event, reason and source) only ever push out older entries of that kind.
"""

from __future__ import annotations

import heapq
import json
import math
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, fields
from datetime import date, datetime
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import asdict

from edgeface_runtime.common import clock, names
from edgeface_runtime.store.database import Database

#: Of each kind.
KEPT = 10_000
#: More than so many unjudged entries of one kind within so many seconds are a flood, and are only counted.
_FLOOD, _FLOOD_SECONDS = 10, 60
#: Unknown badges keep their ids for longer, so that an admin can swipe a box of new ones.
_FLOOD_OF_BADGES = 30
#: Between the badges of a person who is removed.
BADGE_SEPARATOR = "; "
#: The sources of an admin's tests, which let nobody in.
STILL, TRY = "still", "try"
#: A door cannot write while somebody reads, so a long trail is read in parts.
_READ_AT_ONCE = 500
_ACTOR: ContextVar[str | None] = ContextVar("actor", default=None)
_OF_KIND = "event = ? AND reason IS ? AND source IS ?"
_COLUMNS = (
    "time, event, name, key, reason, score, door, source, count, detail, uid, threshold, liveness, quality, badge"
)


@dataclass(frozen=True)
class Entry:
    time: str
    event: str
    name: str | None
    reason: str | None
    score: float | None
    door: str | None
    #: At a door, "claim" or "hands-free". From a command or a program, "still", "clip" or "camera".
    #: Of a change that came over the web, "page" or the token.
    source: str | None
    #: How many times it happened, if a flood was folded into it.
    count: int
    #: Why it was refused, or what was changed, in words.
    detail: str | None
    threshold: float | None
    liveness: str | None
    #: The commonest fault of the frames that had one.
    quality: str | None
    badge: str | None


class Record(Struct, frozen=True):
    """An entry on its way into the trail."""

    event: str
    name: str | None = None
    reason: str | None = None
    score: float | None = None
    door: str | None = None
    source: str | None = None
    detail: str | None = None
    threshold: float | None = None
    liveness: str | None = None
    quality: str | None = None
    badge: str | None = None


class Selection(NamedTuple):
    """Which entries are wanted. Both days are included, in local time."""

    name: str | None = None
    since: date | None = None
    until: date | None = None
    events: Sequence[str] = ()

    def as_sql(self) -> tuple[str, tuple[object, ...]]:
        """A condition, and the values of its four parameters."""
        start = datetime.combine(self.since, datetime.min.time()).timestamp() if self.since else -math.inf
        end = datetime.combine(self.until, datetime.max.time()).timestamp() if self.until else math.inf
        key = None if self.name is None else names.key(self.name)
        of_person = "(?3 IS NULL OR key = ?3 OR uid = (SELECT uid FROM people WHERE key = ?3))"
        of_events = "(?4 = '[]' OR event IN (SELECT value FROM json_each(?4)))"
        return f"time BETWEEN ?1 AND ?2 AND {of_person} AND {of_events}", (start, end, key, json.dumps(self.events))


_ALL = Selection()


@contextmanager
def acting(actor: str) -> Iterator[None]:
    """What this thread records meanwhile has the actor as its source, unless it names another."""
    token = _ACTOR.set(actor)
    try:
        yield
    finally:
        _ACTOR.reset(token)


class AuditTrail:
    def __init__(self, database: Database) -> None:
        self._database = database

    def record(self, happened: Record, when: float | None = None, count: int = 1) -> None:
        values = asdict(happened) | {
            "time": time.time() if when is None else when,
            "key": happened.name and names.key(happened.name),
            "count": count,
            "source": happened.source or _ACTOR.get(),
        }
        columns, places = ", ".join(values), ", ".join(f":{column}" for column in values)
        person = "(SELECT uid FROM people WHERE key = :key)"
        too_old = f"SELECT id FROM log WHERE {_OF_KIND} ORDER BY id DESC LIMIT -1 OFFSET {KEPT}"
        unjudged = happened.reason is not None and happened.score is None and happened.event != "accepted"
        with self._database.writing() as connection:
            is_decision = happened.name and happened.event in ("accepted", "rejected")
            if is_decision and not connection.execute("SELECT 1 FROM people WHERE key = :key", values).fetchone():
                values |= dict.fromkeys(["name", "key", "badge"])  # They may have been erased during the attempt.
            if not (unjudged and _fold(connection, values)):
                connection.execute(f"INSERT INTO log ({columns}, uid) VALUES ({places}, {person})", values)
                self._database.defer(f"DELETE FROM log WHERE id IN ({too_old})", *_kind(values))

    def turn_into_fault(self, event: str, when: float, detail: str) -> None:
        """For something that was recorded first, and then did not happen."""
        update = "UPDATE log SET event = 'output_fault', detail = ? WHERE event = ? AND time = ?"
        self._database.write(update, detail, event, when)

    def entries(self, selection: Selection = _ALL) -> list[Entry]:
        """Oldest first."""
        condition, values = selection.as_sql()
        entries: list[Entry] = []
        last = 0
        while part := self._by_id(f"{condition} AND id > ?5 ORDER BY id LIMIT {_READ_AT_ONCE}", *values, last):
            entries += part.values()
            last = max(part)
        return entries

    def latest(self, selection: Selection, most: int, skipped: int = 0) -> list[Entry]:
        """Newest first."""
        condition, values = selection.as_sql()
        return self._entries(f"{condition} ORDER BY id DESC LIMIT ?5 OFFSET ?6", *values, most, skipped)

    def _entries(self, condition: str, *values: object) -> list[Entry]:
        return list(self._by_id(condition, *values).values())

    def _by_id(self, condition: str, *values: object) -> dict[int, Entry]:
        query = f"SELECT id, {', '.join(field.name for field in fields(Entry))} FROM log WHERE {condition}"
        return {id: Entry(clock.in_words(when), *rest) for id, when, *rest in self._database.rows(query, *values)}

    def newest(self) -> Entry | None:
        return next(iter(self._entries("1 ORDER BY id DESC LIMIT 1")), None)

    def newest_unknown_badge(self) -> Entry | None:
        """Unless somebody has it by now."""
        unknown = "event = 'rejected' AND reason = 'unknown_person' AND source = 'claim'"
        unheld = "badge IS NOT NULL AND badge NOT IN (SELECT badge FROM badges)"
        return next(iter(self._entries(f"{unknown} AND {unheld} ORDER BY id DESC LIMIT 1")), None)

    def last_entries(self, people: Sequence[str]) -> dict[str, str]:
        """By name, when each of these people was last accepted. An admin's test is no entry."""
        query = f"""SELECT people.name, time FROM people JOIN (
            SELECT uid, time, max(id) FROM log
            WHERE event = 'accepted' AND source IS NOT '{STILL}' AND source IS NOT '{TRY}'
                AND uid IN (SELECT uid FROM people WHERE key IN (SELECT value FROM json_each(?)))
            GROUP BY uid
        ) USING (uid)"""
        keys = json.dumps([names.key(name) for name in people])
        return {name: clock.in_words(when) for name, when in self._database.rows(query, keys)}

    def expire(self, days: float) -> None:
        """Delete older entries. A clock that is not set cannot tell which those are."""
        now = clock.now_if_set()
        if now and self._database.rows("SELECT 1 FROM log WHERE time < ? LIMIT 1", oldest := now - days * 86_400):
            self._database.write("DELETE FROM log WHERE time < ?", oldest)

    def rows(self) -> list[Any]:
        """The whole trail, for `merge`."""
        return self._database.rows(f"SELECT {_COLUMNS} FROM log ORDER BY id")

    def merge(self, other_rows: Sequence[Any]) -> None:
        """Add the entries of another store's trail that this one lacks, in the order of time."""
        with self._database.writing() as connection:
            own = self.rows()
            known = {row[:3] for row in own}  # Time, event and name, which may have been erased.
            missing = [row for row in other_rows if known.isdisjoint([row[:3], (*row[:2], None)])]
            if missing:
                places = ", ".join("?" * len(missing[0]))
                merged = heapq.merge(missing, own, key=lambda row: row[0])
                connection.execute("DELETE FROM log")
                connection.executemany(f"INSERT INTO log ({_COLUMNS}) VALUES ({places})", merged)

    def continues(self, earlier: AuditTrail) -> bool:
        """Whether this trail holds the other's newest entry, as it does if the other is an earlier copy."""
        # A migration may have added entries of its own.
        newest = earlier._database.rows("SELECT time, event FROM log WHERE event != 'renamed' ORDER BY id DESC LIMIT 1")
        return bool(newest and self._database.rows("SELECT 1 FROM log WHERE time = ? AND event = ?", *newest[0]))


def as_rows(entries: Sequence[Entry]) -> list[list[Any]]:
    """A header, and a row for each."""
    header = [field.name for field in fields(Entry)]
    rows = ([round(cell, 3) if isinstance(cell, float) else cell for cell in vars(one).values()] for one in entries)
    return [header, *rows]


def _kind(values: dict[str, Any]) -> tuple[object, ...]:
    return values["event"], values["reason"], values["source"]


def _fold(connection: sqlite3.Connection, values: dict[str, Any]) -> bool:
    """In a flood, add to the count of the newest entry like this one. A flood's unknown badges lose their ids."""
    is_unknown_badge = values["badge"] is not None and values["key"] is None
    flood = _FLOOD_OF_BADGES if is_unknown_badge else _FLOOD
    newest = f"SELECT id, time, key, door, badge FROM log WHERE {_OF_KIND} ORDER BY id DESC LIMIT {flood}"
    rows = connection.execute(newest, _kind(values))
    recent = [row for row in rows if abs(values["time"] - row[1]) < _FLOOD_SECONDS]
    if len(recent) < flood:
        return False
    if is_unknown_badge:
        values["badge"] = None
    alike = [row[0] for row in recent if row[2:] == (values["key"], values["door"], values["badge"])]
    if alike:
        connection.execute("UPDATE log SET count = count + ? WHERE id = ?", (values["count"], alike[0]))
    return bool(alike)
