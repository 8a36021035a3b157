"""Reading a CSV file as spreadsheets save it, whatever its encoding, delimiter and line ends, and writing one."""

from __future__ import annotations

import codecs
import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from edgeface_runtime.common.errors import ConfigError
from edgeface_runtime.common.files import PathLike, read_small_file
from edgeface_runtime.common.names import spreadsheet_text

#: Assumed of a file that is not Unicode. Any other code page reads as this one, with the wrong letters.
FALLBACK_ENCODING = "Windows-1252"
#: UTF-32 comes first, since one of its marks starts with one of UTF-16's.
_BYTE_ORDER_MARKS = {
    "UTF-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "UTF-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
    "UTF-8": (codecs.BOM_UTF8,),
}
#: How .xlsx, .ods and .numbers files start, and how .xls files do.
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
#: A tie goes to the first, which is the least likely to be part of a cell.
_DELIMITERS = "\t;,"
_SAMPLED_ROWS = 100
#: Excel's way to name the delimiter, in a line before the header.
_DELIMITER_LINE = re.compile(r'\A"?sep=([\t;,|])"?[\t;, ]*(?=[\r\n])', re.IGNORECASE)
_SAVE_AGAIN = 'save it as "CSV UTF-8"'


class Row(NamedTuple):
    #: Where it starts in the file, counted from 1.
    line: int
    cells: list[str]


class Sheet(NamedTuple):
    header: Row
    #: Each has as many cells as the header.
    rows: list[Row]
    encoding: str


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    written = io.StringIO()
    safe = ([spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    csv.writer(written).writerows(safe)
    return written.getvalue()


def read_sheet(path: PathLike, is_header: Callable[[Sequence[str]], bool] | None = None) -> Sheet:
    """The header is the first row, or the first for which `is_header` holds, below any title.

    Cells lose the spaces around them, and empty rows and columns are left out.
    """
    content = read_small_file(path)
    text, encoding = _decode(path, content)
    if named := _DELIMITER_LINE.match(text):
        text = text[named.end() :]
    if is_header:
        text = _without_title(text, is_header)
    delimiter = named[1] if named else max(_DELIMITERS, key=lambda candidate: _fit(path, text, candidate))

    rows = list(_split(path, text, delimiter))
    if not rows:
        raise ConfigError(f"{path}: it holds no rows")
    header, *body = _filled_columns(path, rows)
    return Sheet(header, body, encoding)


def _without_title(text: str, is_header: Callable[[Sequence[str]], bool]) -> str:
    """Its lines become empty, so that the others keep their numbers."""
    lines = io.StringIO(text, newline="").readlines()
    for number, line in enumerate(lines[:_SAMPLED_ROWS]):
        if is_header(re.split(f"[{_DELIMITERS}]", line)):
            return "\n" * number + "".join(lines[number:])
    return text


def _likely_encodings(content: bytes) -> list[str]:
    for encoding, marks in _BYTE_ORDER_MARKS.items():
        if content.startswith(marks):
            return [encoding]
    if b"\0" in content:  # UTF-16 with no mark: the high byte of each delimiter and line end is zero.
        is_big_endian = content[::2].count(0) > content[1::2].count(0)
        return ["UTF-16-BE" if is_big_endian else "UTF-16-LE"]
    return ["UTF-8", FALLBACK_ENCODING]


def _decode(path: PathLike, content: bytes) -> tuple[str, str]:
    """The text and its encoding."""
    if content.startswith(_WORKBOOKS):
        raise ConfigError(f"{path}: it is a workbook, not a CSV file; {_SAVE_AGAIN}")
    for encoding in _likely_encodings(content):
        with suppress(UnicodeDecodeError):
            text = content.decode(encoding).removeprefix("\ufeff")
            if "\0" not in text:
                return text, encoding
    raise ConfigError(f"{path}: not text in UTF-8, UTF-16 or {FALLBACK_ENCODING}; {_SAVE_AGAIN}")


def _split(path: PathLike, text: str, delimiter: str) -> Iterator[Row]:
    # Only a strict reader notices a quote that is left open, but it also refuses spaces after a closing one.
    text = re.sub(rf'("[^"]*")(?: +(?=[{delimiter}\r\n]|\Z))?', r"\1", text)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for record in reader:
            cells = [cell.strip() for cell in record]
            if any(cells):
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise ConfigError(f"{path}, line {line}: a quoted cell is not closed where it should be ({error})") from None


def _fit(path: PathLike, text: str, delimiter: str) -> int:
    """How many of the first rows the delimiter splits into as many cells as the header, if it splits that at all."""
    sample = []
    with suppress(ConfigError):
        for row in islice(_split(path, text, delimiter), _SAMPLED_ROWS):
            sample.append(row.cells)
    if not sample or not any(sample[0][1:]):
        return 0
    return sum(len(cells) == len(sample[0]) for cells in sample)


def _filled_columns(path: PathLike, rows: list[Row]) -> list[Row]:
    """A short row is filled up with empty cells."""
    width = len(rows[0].cells)
    for row in rows:
        if any(row.cells[width:]):
            raise ConfigError(f"{path}, line {row.line}: more cells than the header; quote any that holds a delimiter")
    filled = sorted({column for row in rows for column, cell in enumerate(row.cells) if cell})
    return [Row(line, [cells[column] if column < len(cells) else "" for column in filled]) for line, cells in rows]
