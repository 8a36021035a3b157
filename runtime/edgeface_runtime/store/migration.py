"""From store format 1 to the current one, in one transaction."""

from __future__ import annotations

import hashlib
import os
import sqlite3
import time
from collections.abc import Container
from itertools import chain, count
from typing import Any

from edgeface_runtime.common import names
from edgeface_runtime.store import schema

_REBUILT = ("state", "people", "calibrations", "lockouts", "log")
_NAMELESS = "unnamed"
#: A migrated person's edition is their revision, a small count. Every later one is a time, far above this.
LAST_MIGRATED_EDITION = 10**9


def migrate(connection: sqlite3.Connection) -> None:
    connection.execute("PRAGMA foreign_keys = OFF")  # Or dropping `people` would take the samples with it.
    try:
        connection.execute("BEGIN IMMEDIATE")
        if connection.execute("PRAGMA user_version").fetchone() == (1,):  # Another process may have come first.
            _from_format_1(connection)
        connection.execute("COMMIT")
    finally:
        connection.rollback()
        connection.execute("PRAGMA foreign_keys = ON")


def _from_format_1(connection: sqlite3.Connection) -> None:
    old = {table: connection.execute(f"SELECT * FROM {table} ORDER BY rowid").fetchall() for table in _REBUILT}
    for table in _REBUILT:
        connection.execute(f"DROP TABLE {table}")
    # The vectors are most of the file, and stay where they are.
    connection.execute("ALTER TABLE samples RENAME COLUMN camera TO size")
    for column in ("file TEXT", "camera TEXT", "origin TEXT", "time REAL"):
        connection.execute(f"ALTER TABLE samples ADD COLUMN {column}")
    for statement in schema.CREATE:
        connection.execute(statement)

    keys = _move_people(connection, old["people"], old["log"])
    for old_key, *counter in old["lockouts"]:
        connection.execute("INSERT OR IGNORE INTO lockouts VALUES (?, ?, ?, ?)", (keys.get(old_key, old_key), *counter))
    for scorer, size, *evidence in old["calibrations"]:  # Format 1 knew a camera only by the size of its pictures.
        connection.execute(
            "INSERT INTO calibrations VALUES (?, ?, 0, ?, ?, ?)", (scorer, f"{size} pictures", *evidence)
        )
    connection.execute("UPDATE log SET uid = (SELECT uid FROM people WHERE key = log.key)")
    _remember_removals(connection, old["log"], keys)


def _move_people(connection: sqlite3.Connection, people: list[Any], log: list[Any]) -> dict[str, str]:
    """Move the people and their log. Returns each person's new key by their old one.

    Format 1 told apart names that differ only in invisible characters. Of such namesakes, whoever had the plain name
    keeps it, and the others get a number.
    """
    keys: dict[str, str] = {}
    taken: set[str] = set()
    renamed = []
    for person, old_key, old_name, _, revision in sorted(people, key=lambda row: names.visible(row[2]) != row[2]):
        name = _free_name(old_name, taken)
        keys[old_key] = names.key(name)
        taken.add(keys[old_key])
        row = (person, _uid(connection, person, old_key), keys[old_key], name, revision)
        connection.execute("INSERT INTO people (id, uid, key, name, edition) VALUES (?, ?, ?, ?, ?)", row)
        if names.visible(name) != names.visible(old_name):
            renamed.append((time.time(), name, keys[old_key], f"was {old_name!a}"))
    connection.execute(schema.RESET_REVISIONS)

    badges = {badge: person for person, _, _, badge, _ in people if badge is not None}
    for badge in list(badges):
        if (plain := names.visible(badge)) and plain not in badges:
            badges[plain] = badges.pop(badge)
        elif plain != badge:
            name, key = connection.execute("SELECT name, key FROM people WHERE id = ?", (badges[badge],)).fetchone()
            renamed.append((time.time(), name, key, f"the badge {badge!a} no longer claims them; give them another"))
    connection.executemany("INSERT INTO badges VALUES (?, ?)", badges.items())

    for number, when, event, name, old_key, *rest in log:
        key = keys.get(old_key) or (name and _key_of(name))
        connection.execute(
            "INSERT INTO log (id, time, event, name, key, reason, score, door) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (number, when, event, name, key, *rest),
        )
    connection.executemany("INSERT INTO log (time, event, name, key, detail) VALUES (?, 'renamed', ?, ?, ?)", renamed)
    return keys


def _uid(connection: sqlite3.Connection, person: int, old_key: str) -> str:
    """The same in every backup of the store, so that a roster knows them there. The name alone does not give it."""
    first_sample = "SELECT picture, hex(vector) FROM samples WHERE person = ? ORDER BY rowid LIMIT 1"
    known = (old_key, connection.execute(first_sample, (person,)).fetchone() or os.urandom(16))
    return hashlib.sha256(ascii(known).encode()).hexdigest()[:32]


def _key_of(old_name: str) -> str:
    return names.key(names.visible(old_name) or _NAMELESS)


def _free_name(old_name: str, taken: Container[str]) -> str:
    name = names.tidy(old_name) if names.visible(old_name) else _NAMELESS
    numbered = (f"{name[: names.MAX_LENGTH - 10]} ({number})" for number in count(2))
    return next(choice for choice in chain([name], numbered) if names.key(choice) not in taken)


def _remember_removals(connection: sqlite3.Connection, log: list[Any], keys: dict[str, str]) -> None:
    """The audit trail is all that format 1 has of who was removed."""
    removed = {name: when for _, when, event, name, old_key, *_ in log if event == "removed" and old_key not in keys}
    taken = set(keys.values())
    for name, when in removed.items():
        if names.visible(name):
            uid = os.urandom(16).hex()
            connection.execute("INSERT INTO removed (uid, time) VALUES (?, ?)", (uid, when))
            free = [spelling for spelling in spellings(name) if names.key(spelling) not in taken]
            marks = [(*names.mark(spelling), uid) for spelling in free]
            connection.executemany("INSERT INTO name_marks VALUES (?, ?, 0, ?)", marks)


def spellings(name: str) -> set[str]:
    """A name, and the folder in which a format 1 store's faces were saved under it."""
    folder = name.replace("/", "_").replace("\\", "_")
    return {name, f"_{folder}"[: names.MAX_LENGTH] if folder.startswith(".") else folder}
