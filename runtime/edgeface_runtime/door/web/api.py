"""The HTTP API. Where a command has `--json`, the answer is the same."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import asdict
from typing import Any, TypeVar

from msgspec import structs
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from edgeface_runtime.common.errors import EdgefaceError
from edgeface_runtime.common.validation import Checked, parse
from edgeface_runtime.door.events import refusal
from edgeface_runtime.door.inputs.claims import Claim
from edgeface_runtime.door.web import downloads
from edgeface_runtime.door.web.calls import Call, route
from edgeface_runtime.door.web.desk import BusyError
from edgeface_runtime.members import editing, listing
from edgeface_runtime.store.audit import Selection

Body = TypeVar("Body")
Facts = dict[str, Any]


class _Somebody(Checked, frozen=True):
    name: str | None = None


class _BadgeOnly(Checked, frozen=True):
    name: str
    badges: list[str]
    badge_only: bool = False


class _Edit(Checked, frozen=True):
    rename: str | None = None
    add_badges: tuple[str, ...] = ()
    remove_badges: tuple[str, ...] = ()
    drop_samples: tuple[int, ...] = ()
    hours: str | None = None
    valid_from: str | None = None
    valid_until: str | None = None
    suspended: bool | None = None


def _body(call: Call, kind: type[Body]) -> Body:
    try:
        return parse(kind, json.loads(call.body or b"{}"))
    except (ValueError, RecursionError) as error:
        raise EdgefaceError(f"send one JSON object ({error})") from None


def _name(call: Call) -> str:
    return str(call.request.path_params["name"])


def _changed(call: Call, outcome: Any) -> Facts:
    facts = asdict(outcome)
    return facts | {"notes": [*facts["notes"], *call.desk.warnings()]}


def status(call: Call) -> Facts:
    return call.desk.status()


def doctor(call: Call) -> Facts:
    return call.desk.examine().to_json()


def people(call: Call) -> Facts:
    found = listing.listed(call.desk.store, call.desk.stages, search=call.text("search"))
    return {"people": [vars(person) for person in found]}


def person(call: Call) -> Facts:
    store, name = call.desk.store, _name(call)
    found = listing.listed(store, call.desk.stages, name)
    return {"people": list(map(vars, found)), "samples": list(map(vars, store.samples.of(name)))}


def add(call: Call) -> Facts:
    wanted = _body(call, _BadgeOnly)
    return _changed(call, call.desk.add(wanted.name, wanted.badges, wanted.badge_only))


def edit(call: Call) -> Facts:
    changes = editing.Changes(**structs.asdict(_body(call, _Edit)))
    return _changed(call, call.desk.edit(_name(call), changes))


def remove(call: Call) -> Facts:
    if call.body:
        raise EdgefaceError("this takes no body; to erase, add ?erase=true")
    return _changed(call, call.desk.remove(_name(call), call.flag("erase")))


def enrol(call: Call) -> Facts:
    if call.body:
        raise EdgefaceError("send a form, as curl's -F does")
    with call.applicant(at_camera=call.flag("camera")) as applicant:
        return _changed(call, call.site.booth.enrol(applicant, call.caller))


def _selection(call: Call) -> Selection:
    return downloads.selection_of(call, call.request.query_params.getlist("event"))


def log(call: Call) -> Facts:
    audit, most = call.desk.store.audit, call.number("limit")
    entries = audit.entries(_selection(call)) if most is None else audit.latest(_selection(call), most)[::-1]
    return {"entries": list(map(vars, entries))}


def log_csv(call: Call) -> Response:
    return downloads.log_csv(call, _selection(call))


def claim(call: Call) -> Response:
    """Every answer has `accepted`, as on the door's socket."""
    try:
        return JSONResponse(call.desk.claim(_body(call, Claim), call.caller))
    except BusyError as error:
        return JSONResponse(refusal("busy", str(error)), 503)
    except EdgefaceError as error:
        return JSONResponse(refusal("bad_request", str(error)), 400)


def try_me(call: Call) -> Facts:
    return call.site.booth.try_me(_body(call, _Somebody).name).to_json()


def open_now(call: Call) -> Facts:
    call.desk.open_now(call.caller)
    return {"opened": True}


def unlock(call: Call) -> Facts:
    return {"unlocked": call.desk.unlock(_body(call, _Somebody).name)}


def camera(call: Call) -> Response:
    return Response(call.site.preview.next_picture().jpeg, media_type="image/jpeg")


def _json(method: str, path: str, view: Callable[[Call], Facts], takes_photos: bool = False) -> Route:
    return route(method, path, lambda call: JSONResponse(view(call)), takes_photos)


ROUTES = [
    _json("GET", "/api/status", status),
    _json("GET", "/api/doctor", doctor),
    _json("GET", "/api/people", people),
    _json("POST", "/api/people", add),
    _json("GET", "/api/people/{name:path}", person),
    _json("PATCH", "/api/people/{name:path}", edit),
    _json("DELETE", "/api/people/{name:path}", remove),
    _json("POST", "/api/enrolments", enrol, takes_photos=True),
    _json("GET", "/api/log", log),
    route("GET", "/api/log.csv", log_csv),
    route("POST", "/api/claims", claim),
    _json("POST", "/api/tries", try_me),
    _json("POST", "/api/open", open_now),
    _json("POST", "/api/unlock", unlock),
    route("POST", "/api/backup", downloads.backup),
    route("GET", "/api/camera.jpg", camera),
]
