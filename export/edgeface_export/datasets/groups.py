"""Who belongs to which group: a CSV file with the person in its first column, and a grouping in each other one."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field

from edgeface_runtime.common import names
from edgeface_runtime.common.errors import ConfigError, EdgefaceError
from edgeface_runtime.common.files import PathLike
from edgeface_runtime.common.spreadsheets import FALLBACK_ENCODING, Row, Sheet, read_sheet
from edgeface_runtime.media.folders import folder_name

_MOST_NAMED = 10


@dataclass(frozen=True)
class UnmatchedRow:
    line: int
    person: str

    def __str__(self) -> str:
        return f"{self.person!r} (line {self.line})"


@dataclass(frozen=True)
class Groups:
    #: By grouping, then by person, their group. Someone with no row or an empty cell is left out.
    groupings: dict[str, dict[str, str]] = field(default_factory=dict)
    people_without_row: list[str] = field(default_factory=list)
    unmatched_rows: list[UnmatchedRow] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def read_groups(path: PathLike, everyone: Collection[str], evaluated: Collection[str]) -> Groups:
    """A row may name anyone in the folder, but only those who are evaluated need one."""
    sheet = read_sheet(path)
    if len(sheet.header.cells) < 2:
        raise ConfigError(f"{path}: it needs a column of people and one of groups, split by commas, semicolons or tabs")
    rows_of, unmatched = _match_rows(path, sheet, everyone)

    groupings, warnings = {}, []
    for column, grouping in enumerate(_grouping_names(path, sheet.header), 1):
        group_of = _read_column(path, rows_of, column, grouping)
        groupings[grouping] = {person: group_of[person] for person in evaluated if person in group_of}
        if empty := [repr(person) for person in evaluated if person in rows_of and person not in group_of]:
            warnings.append(f"{path} gives no {grouping!r}, and so no such group, for {_some(empty)}")

    without_row = [person for person in evaluated if person not in rows_of]
    if without_row:
        warnings.append(f"{path} has no row, and so no group, for {_some(list(map(repr, without_row)))}")
    if unmatched:
        warnings.append(f"{path} has rows that match nobody: {_unmatched_in_words(sheet, unmatched)}")
    return Groups(groupings, without_row, unmatched, warnings)


def _some(items: list[str]) -> str:
    named = ", ".join(items[:_MOST_NAMED])
    return f"{named} and {len(items) - _MOST_NAMED} more" if len(items) > _MOST_NAMED else named


def _unmatched_in_words(sheet: Sheet, unmatched: list[UnmatchedRow]) -> str:
    words = _some(list(map(str, unmatched)))
    if sheet.encoding == FALLBACK_ENCODING and not all(row.person.isascii() for row in unmatched):
        return f'{words}; it was read as {FALLBACK_ENCODING}, so if letters look wrong, save it as "CSV UTF-8"'
    return words


def _match_rows(
    path: PathLike, sheet: Sheet, everyone: Collection[str]
) -> tuple[dict[str, list[Row]], list[UnmatchedRow]]:
    """Each person's rows, and the rest. A person goes by their name, or by their folder's where the two differ."""
    known = {names.fold(folder_name(person)): person for person in everyone}
    known |= {names.fold(person): person for person in everyone}
    rows_of: dict[str, list[Row]] = {}
    unmatched = []
    for row in sheet.rows:
        if person := known.get(names.fold(row.cells[0])):
            rows_of.setdefault(person, []).append(row)
        else:
            unmatched.append(UnmatchedRow(row.line, row.cells[0]))

    in_header = known.get(names.fold(sheet.header.cells[0]))
    if in_header and in_header not in rows_of:
        raise ConfigError(f"{path}, line {sheet.header.line}: the first row must name the columns, not {in_header!r}")
    if not sheet.rows:
        raise ConfigError(f"{path}: it holds no rows below the header")
    if not rows_of:
        found = _unmatched_in_words(sheet, unmatched)
        raise ConfigError(f"{path}: the first column must name the people's subfolders, but holds {found}")
    return rows_of, unmatched


def _label(path: PathLike, row: Row, column: int) -> str:
    """A cell as it is shown, which may be empty."""
    cell = row.cells[column]
    try:
        return names.tidy(cell, "cell") if names.visible(cell) else ""
    except EdgefaceError as error:
        raise ConfigError(f"{path}, line {row.line}: {error}") from None


def _grouping_names(path: PathLike, header: Row) -> list[str]:
    by_key: dict[str, str] = {}
    for column in range(1, len(header.cells)):
        grouping = _label(path, header, column)
        if not grouping:
            raise ConfigError(f"{path}, line {header.line}: the column after {header.cells[column - 1]!r} has no name")
        if names.key(grouping) in by_key:
            raise ConfigError(f"{path}, line {header.line}: two columns are named {grouping!r}")
        by_key[names.key(grouping)] = grouping
    return list(by_key.values())


def _read_column(path: PathLike, rows_of: dict[str, list[Row]], column: int, grouping: str) -> dict[str, str]:
    """Each person's group. Values are compared as names are, and keep their first spelling."""
    spelling: dict[str, str] = {}
    group_of = {}
    for person, rows in rows_of.items():
        line_of: dict[str, int] = {}
        for row in rows:
            if value := _label(path, row, column):
                group_of[person] = spelling.setdefault(names.key(value), value)
                line_of.setdefault(group_of[person], row.line)
        if len(line_of) > 1:
            claims = " but ".join(f"{group!r} on line {line}" for group, line in line_of.items())
            raise ConfigError(f"{path}: the {grouping!r} of {person!r} is {claims}")
    return group_of
