"""The list of people as a CSV file. A column gives the whole value, and a missing one changes nothing."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from edgeface_runtime.common import names
from edgeface_runtime.common.errors import ConfigError, EdgefaceError, StoreError
from edgeface_runtime.common.files import PathLike
from edgeface_runtime.common.spreadsheets import FALLBACK_ENCODING, Row, Sheet, csv_text, read_sheet
from edgeface_runtime.members import cells, editing
from edgeface_runtime.members.listing import ListedPerson
from edgeface_runtime.store.audit import BADGE_SEPARATOR
from edgeface_runtime.store.store import Store

#: The headings of each column, in lower case and with spaces between words.
_HEADINGS = {
    "name": ("name", "full name", "person", "member"),
    "badges": ("badges", "badge", "badge id", "badge ids", "badge number", "card", "cards", "card id", "card number"),
    "badge_only": ("badge only",),
    "suspended": ("suspended", "suspend"),
    "hours": ("hours",),
    "valid_from": ("from", "valid from", "first day", "start", "start date"),
    "valid_until": (
        "until",
        "valid until",
        "last day",
        "to",
        "valid to",
        "end",
        "end date",
        "expires",
        "expiry",
        "expiry date",
    ),
}
_COLUMN_OF = {heading: column for column, headings in _HEADINGS.items() for heading in headings}
#: A column with another heading is ignored, unless that heading has one of these, and may be a rule.
_SIGNS_OF = {"valid_until": "expir|until|valid|thru", "hours": "hours", "suspended": "suspen|activ|block|disabled"}
#: Written for the reader alone.
_SHOWN_ONLY = ("samples", "last entry")
_MOST_FAULTS_SHOWN = 10


@dataclass(frozen=True)
class ImportedSheet:
    #: Those who were not in the store. Unless badge-only, they enter once their face is enrolled.
    added: list[str] = field(default_factory=list)
    #: What changed for each person, in words.
    changes: dict[str, list[str]] = field(default_factory=dict)
    #: Why each of the others was left out.
    refused: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


class _Wanted(NamedTuple):
    line: int
    name: str
    #: None if the file has no such column.
    badges: list[str] | None
    rules: dict[str, str | bool | None]


def as_csv(people: Sequence[ListedPerson]) -> str:
    header = ["name", "badges", "badge_only", "suspended", "hours", "from", "until", "samples", "last_entry"]
    rows = [
        [
            person.name,
            BADGE_SEPARATOR.join(person.badges),
            "yes" if person.badge_only else "no",
            "yes" if person.suspended else "no",
            person.hours,
            person.valid_from,
            person.valid_until,
            person.samples,
            person.last_entry,
        ]
        for person in people
    ]
    return csv_text([header, *rows])


def _heading(cell: str) -> str:
    """Its words alone, so that Badge_2 heads a column of badges."""
    return " ".join(re.findall(r"[^\W\d_]+", names.fold(cell)))


def _is_header(row: Sequence[str]) -> bool:
    return any(_COLUMN_OF.get(_heading(cell)) == "name" for cell in row)


def _columns(path: PathLike, header: Row, notes: list[str]) -> dict[str, list[int]]:
    """Each column's places. Only badges may have several."""
    if not _is_header(header.cells):
        raise ConfigError(f"{path}: no column is headed 'name'; `edgeface list --csv` shows the form")
    places: dict[str, list[int]] = {}
    for place, cell in enumerate(header.cells):
        heading = _heading(cell)
        column = _COLUMN_OF.get(heading)
        if column in places and column != "badges":
            raise ConfigError(f"{path}: the columns {header.cells[places[column][0]]!r} and {cell!r} mean the same")
        if column:
            places.setdefault(column, []).append(place)
        elif heading not in _SHOWN_ONLY:
            notes.append(f"the column {cell!r} is ignored")
    for cell in header.cells:  # A rule that is lost to a typing error would let people in.
        if _heading(cell) in _COLUMN_OF:
            continue
        suspects = [_HEADINGS[column][0] for column, signs in _SIGNS_OF.items() if re.search(signs, _heading(cell))]
        for near in difflib.get_close_matches(_heading(cell), _COLUMN_OF, 1, 0.8) + suspects:
            if _COLUMN_OF[near] not in places:
                raise ConfigError(f"{path}: is the column {cell!r} meant as {near!r}? Make it one, or delete it")
    return places


class _Rows:
    def __init__(self, store: Store, sheet: Sheet, places: dict[str, list[int]]) -> None:
        self._places = places
        everyone = store.people.everyone()
        self._held = {names.key(person.name): list(person.badges) for person in everyone}
        self._badges = cells.BadgeCells(badge for person in everyone for badge in person.badges)
        dated = [*places.get("valid_from", ()), *places.get("valid_until", ())]
        self._days = cells.DayCells(cells.text(row.cells[place]) for row in sheet.rows for place in dated)

    def read(self, row: Row) -> _Wanted:
        found = {column: [cells.text(row.cells[place]) for place in own] for column, own in self._places.items()}
        for cell in chain.from_iterable(found.values()):
            cells.require_value(cell)
        name = names.tidy(found.pop("name")[0])
        badge_cells = found.pop("badges", None)
        badges = badge_cells and self._read_badges(name, badge_cells)
        return _Wanted(row.line, name, badges, {column: self._rule(column, cell) for column, (cell,) in found.items()})

    def _read_badges(self, name: str, badge_cells: list[str]) -> list[str]:
        held = self._held.get(names.key(name), [])
        if badge_cells == [BADGE_SEPARATOR.join(held)]:  # As it was written, whatever the ids hold.
            return list(held)
        return [badge for cell in badge_cells for badge in self._badges.read(cell)]

    def _rule(self, column: str, cell: str) -> str | bool | None:
        if column == "hours":
            return editing.stored_hours(cell or editing.ANY_HOUR)
        return cells.yes_or_no(cell) if column in ("badge_only", "suspended") else self._days.read(cell)


class _Faults:
    """Gathers every row's fault, so that one run shows them all."""

    def __init__(self, path: PathLike) -> None:
        self._path = path
        self._found: list[str] = []

    @contextmanager
    def on_line(self, line: int) -> Iterator[None]:
        try:
            yield
        except StoreError:
            raise
        except EdgefaceError as error:
            self._found.append(f"line {line}: {error}")

    def raise_any(self) -> None:
        if self._found:
            more = len(self._found) - _MOST_FAULTS_SHOWN
            shown = self._found[:_MOST_FAULTS_SHOWN] + [f"and {more} more"] * (more > 0)
            raise ConfigError(f"{self._path}: nothing was imported. {'. '.join(shown)}")


def _read(store: Store, path: PathLike, notes: list[str]) -> list[_Wanted]:
    sheet, faults = read_sheet(path, _is_header), _Faults(path)
    rows = _Rows(store, sheet, _columns(path, sheet.header, notes))
    people: dict[str, _Wanted] = {}
    owners: dict[str, _Wanted] = {}
    for row in sheet.rows:
        with faults.on_line(row.line):
            wanted = rows.read(row)
            first = people.setdefault(names.key(wanted.name), wanted)
            if first.rules != wanted.rules:
                raise EdgefaceError(f"line {first.line} gives {first.name!r} other rules")
            for badge in wanted.badges or ():
                if (owner := owners.setdefault(badge, first)) is not first:
                    raise EdgefaceError(f"line {owner.line} gives the badge {badge!r} to {owner.name!r}")
            if first is not wanted and first.badges is not None:  # One row for each of their badges.
                first.badges.extend(wanted.badges or ())
    faults.raise_any()
    if sheet.encoding == FALLBACK_ENCODING:
        notes.append(f"the file is not Unicode, and was read as {FALLBACK_ENCODING}; check names with accents")
    return list(people.values())


def import_sheet(store: Store, path: PathLike, force: bool = False) -> ImportedSheet:
    """A fault in any row changes nothing. People whom the file does not name stay as they are."""
    store.roster.require_editable()
    result = ImportedSheet()
    people = _read(store, path, result.notes)
    with store.editing():
        removed = () if force else store.removals.among([person.name for person in people])
        result.refused.update(dict.fromkeys(removed, "was removed from this store; delete the row, or use --force"))
        _apply(store, path, [person for person in people if person.name not in result.refused], result)
    return result


def _apply(store: Store, path: PathLike, people: Sequence[_Wanted], result: ImportedSheet) -> None:
    """Badges are taken away first, since they may go from one person to another."""
    edits, changes = store.edits, {}
    for _, name, badges, _ in people:
        if not store.people.find(name):
            edits.add(name)
            result.added.append(name)
        unlisted = [] if badges is None else [badge for badge in store.people.badges(name) if badge not in badges]
        changes[name] = edits.remove_badges(name, unlisted)
    for line, name, badges, rules in people:
        try:
            changes[name] += edits.add_badges(name, badges or []) + edits.set_rules(name, rules)
        except StoreError:
            raise
        except EdgefaceError as error:
            raise ConfigError(f"{path}: nothing was imported. line {line}: {error}") from None
        if changes[name]:
            result.changes[store.people.stored_name(name)] = changes[name]
            result.notes.extend(editing.notes_on(store, name))
