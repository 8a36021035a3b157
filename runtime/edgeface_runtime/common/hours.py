"""Weekly hours, such as "Mon-Fri 08:00-18:00; Sat 22:00-02:00". They go by the clock on the wall."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from edgeface_runtime.common import names
from edgeface_runtime.common.errors import EdgefaceError

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY = 24 * 60
_WEEK = len(_DAYS) * _DAY
_DASH = re.compile(r" ?[-\u2010-\u2015\u2212] ?")
_COMMA_BEFORE_DAYS = re.compile(r"(?<=\d) ?, ?(?=[a-z])")
_DAYS_THEN_TIMES = re.compile(r"(\D*)(.*)")
_TIME = re.compile(r"([0-9]{1,2})[:.]([0-5][0-9])")
_EXAMPLE = 'write them as in "Mon-Fri 08:00-18:00; Sat 22:00-02:00", or "any"'


class Hours(NamedTuple):
    #: In the spelling that is stored and shown.
    text: str
    #: Each opening's start, in minutes since Monday's midnight, and its length.
    openings: tuple[tuple[int, int], ...]

    def include(self, moment: datetime) -> bool:
        minute = moment.weekday() * _DAY + moment.hour * 60 + moment.minute
        return any((minute - start) % _WEEK < length for start, length in self.openings)


@lru_cache(maxsize=256)
def parse(text: str) -> Hours:
    """An opening that crosses midnight belongs to the day on which it starts."""
    plain = _DASH.sub("-", names.fold(text.replace("\n", ";")))
    plain = _COMMA_BEFORE_DAYS.sub(";", plain)
    try:
        parts = [_part(part.strip()) for part in plain.split(";") if _words(part)]
    except ValueError as error:
        raise EdgefaceError(f"the hours {text!r} cannot be read: {error}; {_EXAMPLE}") from None
    if not parts:
        raise EdgefaceError(f"the hours are empty; {_EXAMPLE}")
    return Hours("; ".join(part.text for part in parts), tuple(one for part in parts for one in part.openings))


def _part(text: str) -> Hours:
    """Days alone mean all day, and times alone every day."""
    found = _DAYS_THEN_TIMES.fullmatch(text)
    assert found
    day_ranges = [_day_range(word) for word in _words(found[1].replace("daily", "mon-sun")) or ["mon-sun"]]
    spans = [_span(word) for word in _words(found[2]) or ["00:00-24:00"]]
    days = ",".join(map(_range_in_words, day_ranges))
    times = ",".join(f"{_time_in_words(start)}-{_time_in_words(end)}" for start, end in spans)
    return Hours(f"{days} {times}", tuple(_openings(day_ranges, spans)))


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _openings(day_ranges: list[tuple[int, int]], spans: list[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    for first, last in day_ranges:
        for day in range(first, first + (last - first) % len(_DAYS) + 1):
            for start, end in spans:
                yield day * _DAY + start, end - start if end > start else end - start + _DAY


def _day_range(word: str) -> tuple[int, int]:
    first, dash, last = word.partition("-")
    return _day(first), _day(last if dash else first)


def _day(word: str) -> int:
    for number, day in enumerate(_DAYS):
        if len(word) >= 2 and day.startswith(word):
            return number
    raise ValueError(f"{word!r} is no day of the week")


def _span(word: str) -> tuple[int, int]:
    first, dash, last = word.partition("-")
    if not dash:
        raise ValueError(f"{word!r} is no span of time")
    start, end = _minute(first), _minute(last)
    if start in (end, _DAY):
        raise ValueError(f"{word} is empty; a whole day is 00:00-24:00")
    return start, end


def _minute(word: str) -> int:
    found = _TIME.fullmatch(word)
    if not found or (minute := int(found[1]) * 60 + int(found[2])) > _DAY:
        raise ValueError(f"{word!r} is no time from 00:00 to 24:00")
    return minute


def _range_in_words(days: tuple[int, int]) -> str:
    return "-".join(_DAYS[day][:3].title() for day in dict.fromkeys(days))


def _time_in_words(minute: int) -> str:
    return f"{minute // 60:02}:{minute % 60:02}"
