"""Log: the audit trail, newest first."""

from __future__ import annotations

from starlette.responses import Response

from edgeface_runtime.common.errors import EdgefaceError
from edgeface_runtime.door.web import downloads
from edgeface_runtime.door.web.calls import Call, route
from edgeface_runtime.door.web.pages import wording
from edgeface_runtime.door.web.pages.rendering import page
from edgeface_runtime.store.audit import Selection

_ON_A_PAGE = 50


def _selection(call: Call) -> Selection:
    kind = call.text("kind")
    if kind and kind not in wording.KINDS:
        raise EdgefaceError(f"kind is one of {', '.join(wording.KINDS)}")
    return downloads.selection_of(call, wording.KINDS[kind].events if kind else ())


def log(call: Call) -> Response:
    skipped = call.number("skip") or 0
    entries = call.desk.store.audit.latest(_selection(call), _ON_A_PAGE + 1, skipped)
    return page(
        call,
        "log.html",
        entries=entries[:_ON_A_PAGE],
        filters={field: call.text(field) for field in ("name", "kind", "since", "until")},
        newer=max(0, skipped - _ON_A_PAGE) if skipped else None,
        older=skipped + _ON_A_PAGE if len(entries) > _ON_A_PAGE else None,
    )


def as_csv(call: Call) -> Response:
    return downloads.log_csv(call, _selection(call))


ROUTES = [route("GET", "/log", log), route("GET", "/log.csv", as_csv)]
