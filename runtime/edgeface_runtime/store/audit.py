"""The audit trail: who was enrolled, removed, accepted or rejected, and when. It keeps the newest entries only."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass
from datetime import date, datetime

from edgeface_runtime import names
from edgeface_runtime.decision import Decision
from edgeface_runtime.store.database import Database

KEPT = 10_000


@dataclass(frozen=True)
class Entry:
    time: str
    event: str
    name: str | None
    reason: str | None
    score: float | None
    door: str | None


def record(
    database: Database,
    event: str,
    name: str | None = None,
    reason: str | None = None,
    score: float | None = None,
    door: str | None = None,
) -> None:
    with database.writing() as connection:
        entry = (time.time(), event, name, name and names.key(name), reason, score, door)
        newest = connection.execute("INSERT INTO log VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", entry).lastrowid
        connection.execute("DELETE FROM log WHERE id <= ? - ?", (newest, KEPT))


def record_decision(database: Database, decision: Decision, door: str | None = None) -> None:
    record(
        database, "accepted" if decision.accepted else "rejected", decision.name, decision.reason, decision.score, door
    )


def entries(
    database: Database, name: str | None = None, since: date | None = None, until: date | None = None
) -> list[Entry]:
    """Oldest first. Both days are included, in local time."""
    start = datetime.combine(since, datetime.min.time()).timestamp() if since else -math.inf
    end = datetime.combine(until, datetime.max.time()).timestamp() if until else math.inf
    key = None if name is None else names.key(name)
    query = """SELECT time, event, name, reason, score, door FROM log
        WHERE time BETWEEN ? AND ? AND (? IS NULL OR key = ?) ORDER BY id"""
    return [
        Entry(datetime.fromtimestamp(when).astimezone().isoformat(timespec="seconds"), *rest)
        for when, *rest in database.rows(query, start, end, key, key)
    ]
