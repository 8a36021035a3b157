"""Badges, days and yes or no, as spreadsheets write them. What could mean two things is refused."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime

from edgeface_runtime.common import names
from edgeface_runtime.common.errors import EdgefaceError
from edgeface_runtime.members.editing import NEVER

_YES = {"yes", "y", "true", "1", "x", "ja", "wahr", "oui", "vrai", "si", "sí", "verdadero"}
_NO = {"", "no", "n", "false", "0", "nein", "falsch", "non", "faux", "falso"}
_NO_BADGE = {"", "-", "\u2013", "\u2014", "n/a", "none", "?"}
_FORMULA_FAULT = re.compile(r"#(N/A|[A-Z/0]+[!?]|#+)")
_BETWEEN_BADGES = re.compile(r"[;,|\n]")
#: A long number that a spreadsheet has rounded, given decimals, or grouped in thousands.
_REFORMATTED = re.compile(r"\d[.,]\d+E\+?\d+|\dE\+\d+|\d+[.,]0+|\d{1,3}(,\d{3})+", re.IGNORECASE)
_MIDNIGHT = re.compile(r"[ T]+(0?0:00(:00(\.0+)?)?Z?|12:00(:00)? ?AM)$", re.IGNORECASE)
_PLAIN_DAYS = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y", "%d-%b-%Y", "%d-%b-%y")
_WORDED_DAYS = ("%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y")
_DAY_FIRST, _MONTH_FIRST = ("%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y"), ("%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y")


def text(cell: str) -> str:
    """Without what keeps a spreadsheet from taking it for a formula or a number."""
    quoted = re.fullmatch(r'="([^"]*)"', cell) or re.fullmatch(r"'([-=+@\d].*)", cell, re.DOTALL)
    return quoted[1] if quoted else cell


def require_value(cell: str) -> None:
    if _FORMULA_FAULT.fullmatch(cell):
        raise EdgefaceError(f"{cell} is a formula's error")


def yes_or_no(cell: str) -> bool:
    word = names.fold(cell)
    if word not in _YES | _NO:
        raise EdgefaceError(f"{cell!r} is neither yes nor no")
    return word in _YES


class BadgeCells:
    def __init__(self, known: Iterable[str]) -> None:
        self._known = set(known)
        self._by_digits = {badge.lstrip("0"): badge for badge in self._known if badge.isdecimal()}

    def read(self, cell: str) -> list[str]:
        """A spreadsheet drops a number's leading zeros. A badge that the store knows gets them back."""
        if cell in self._known:
            return [cell]
        ids = [names.badge_id(part) for part in _BETWEEN_BADGES.split(cell) if names.fold(part) not in _NO_BADGE]
        if damaged := next((one for one in (cell, *ids) if _REFORMATTED.fullmatch(one)), None):
            raise EdgefaceError(f"the badge {damaged!r} was changed as a number; format that column as text")
        return [badge if badge in self._known else self._by_digits.get(badge, badge) for badge in ids]


def _reading(cell: str, forms: Iterable[str]) -> str | None:
    for form in forms:
        with suppress(ValueError):
            day = datetime.strptime(_MIDNIGHT.sub("", cell), form).date()
            return day.replace(year=2000 + day.year % 100 if "%y" in form else day.year).isoformat()
    return None


class DayCells:
    """03/04/2027 is read only if another cell of the file, such as 31/12/2027, shows whether the day comes first."""

    def __init__(self, cells: Iterable[str]) -> None:
        self._readings: Mapping[str, list[str | None]] = {
            cell: [_reading(cell, forms) for forms in (_DAY_FIRST, _MONTH_FIRST)] for cell in set(cells)
        }
        slashed = [readings for readings in self._readings.values() if any(readings)]
        self._orders = [order for order in (0, 1) if all(readings[order] for readings in slashed)] or [0, 1]

    def read(self, cell: str) -> str | None:
        if names.fold(cell) in ("", NEVER):
            return None
        days = {day for order in self._orders if (day := self._readings[cell][order])}
        if len(days) > 1:
            raise EdgefaceError(f"{cell!r} may be {' or '.join(sorted(days))}; write days as YYYY-MM-DD")
        if day := next(iter(days), None) or _reading(cell, _PLAIN_DAYS + _WORDED_DAYS):
            return day
        raise EdgefaceError(f"{cell!r} is no day; write days as YYYY-MM-DD")
