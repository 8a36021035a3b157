"""Door: its state and checks, "open now", lockouts and the backup."""

from __future__ import annotations

from contextlib import suppress

from starlette.responses import Response

from edgeface_runtime.access.lockout import running_lockouts
from edgeface_runtime.common.errors import EdgefaceError, StoreError
from edgeface_runtime.door.web import downloads
from edgeface_runtime.door.web.calls import Call, route
from edgeface_runtime.door.web.pages.rendering import Outcome, action, page, part

_HERE = "/door"


def door(call: Call) -> Response:
    lockouts = {}
    with suppress(StoreError):  # This page is where the admin learns what is wrong with the store.
        lockouts = running_lockouts(call.desk.store)
    return page(call, "door.html", lockouts=lockouts)


def checks(call: Call) -> Response:
    try:
        return part(call, "parts/checks.html", findings=call.desk.examine(), problem=None)
    except EdgefaceError as error:
        return part(call, "parts/checks.html", findings=None, problem=str(error))


def open_now(call: Call) -> Outcome:
    call.desk.open_now(call.caller)
    return Outcome(_HERE, "The door was told to open.")


def unlock(call: Call) -> Outcome:
    name = call.desk.unlock(call.optional("name"))
    return Outcome(_HERE, f"{name} can try again." if name else "Everyone can try again.")


ROUTES = [
    route("GET", _HERE, door),
    route("GET", "/parts/checks", checks),
    action("/door/open", open_now, lambda _: _HERE),
    action("/door/unlock", unlock, lambda _: _HERE),
    action("/door/backup", downloads.backup, lambda _: _HERE),
]
