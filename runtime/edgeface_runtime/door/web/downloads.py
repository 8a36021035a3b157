"""Answers that the pages and the API share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import date
from os import fstat
from typing import BinaryIO

from starlette.responses import Response, StreamingResponse

from edgeface_runtime.common.spreadsheets import csv_text
from edgeface_runtime.door.web.calls import Call
from edgeface_runtime.members.editing import day_of
from edgeface_runtime.store.audit import Selection, as_rows

_PART_BYTES = 1 << 18


def selection_of(call: Call, events: Sequence[str]) -> Selection:
    return Selection(call.optional("name"), day_of(call.optional("since")), day_of(call.optional("until")), events)


def _saved_as(call: Call, what: str, suffix: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{call.site.brief.door}-{what}-{date.today()}.{suffix}"'}


def log_csv(call: Call, selection: Selection) -> Response:
    text = csv_text(as_rows(call.desk.store.audit.entries(selection)))
    # Without the byte-order mark, Excel takes UTF-8 for the system's old encoding.
    return Response(text.encode("utf-8-sig"), headers=_saved_as(call, "log", "csv"), media_type="text/csv")


def backup(call: Call) -> Response:
    file = call.desk.backup(call.caller)
    headers = _saved_as(call, "backup", "db") | {"Content-Length": str(fstat(file.fileno()).st_size)}
    return StreamingResponse(_parts(file), headers=headers, media_type="application/vnd.sqlite3")


def _parts(file: BinaryIO) -> Iterator[bytes]:
    with file:
        while part := file.read(_PART_BYTES):
            yield part
