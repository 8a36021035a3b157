"""From a request to a plain function: its body is read within limits, and the function runs on a thread."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import TYPE_CHECKING, Any

import anyio
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData, UploadFile
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartParser
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from edgeface_runtime.common import errors, names
from edgeface_runtime.common.errors import EdgefaceError
from edgeface_runtime.door.web.booth import Applicant, Booth
from edgeface_runtime.door.web.config import Brief
from edgeface_runtime.door.web.credentials import Credentials
from edgeface_runtime.door.web.desk import BusyError, Caller, Desk
from edgeface_runtime.door.web.guard import Cookie
from edgeface_runtime.media.upload import Upload
from edgeface_runtime.store.audit import acting

if TYPE_CHECKING:
    from edgeface_runtime.door.web.preview import Preview

MOST_PHOTOS, UPLOAD_MEGABYTES = 20, 64
_FORM_BYTES = 16_384
_FORM_SECONDS, _UPLOAD_SECONDS = 10, 300
# Starlette would move a larger file to the disk.
MultiPartParser.spool_max_size = UPLOAD_MEGABYTES * 1_000_000
_FORM_TYPES = ("application/x-www-form-urlencoded", "multipart/form-data")
_TRUTHS = {"": False, "false": False, "0": False, "true": True, "1": True, "on": True}
#: The first that fits counts. Any other is a wrong request.
_STATUSES: dict[type[EdgefaceError], int] = {
    errors.UnknownPersonError: 404,
    errors.RosterError: 409,
    errors.StaleTemplateError: 409,
    errors.EnrolmentError: 422,
    errors.ImageError: 422,
    errors.StoreError: 503,
    errors.ModelError: 503,
    errors.CameraError: 503,
    BusyError: 503,
}


def status_of(error: EdgefaceError) -> int:
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 400)


class Site:
    """What every request of one process shares."""

    def __init__(self, brief: Brief) -> None:
        self.brief = brief
        self.credentials = Credentials(brief.store)
        self.login, self.visit = Cookie("login", brief.web), Cookie("visit", brief.web)
        self.desk = Desk(brief)
        self.booth = Booth(self.desk)
        #: By login, what the next page is to say of the last form.
        self.outcomes: dict[str, Any] = {}
        self._preview: Preview | None = None
        self._lock = threading.Lock()

    @property
    def preview(self) -> Preview:
        with self._lock:
            from edgeface_runtime.door.web.preview import Preview

            self._preview = self._preview or Preview(self.desk)
        return self._preview


class Call:
    def __init__(self, request: Request, body: bytes, form: FormData) -> None:
        self.request, self.body, self.form = request, body, form
        self.site: Site = request.app.state.site
        self.desk: Desk = self.site.desk
        self.caller = Caller(request.state.actor, request.client.host if request.client else "nowhere")

    def text(self, field: str) -> str:
        """From the form, or else from the address."""
        value = self.form.get(field, self.request.query_params.get(field, ""))
        return value if isinstance(value, str) else ""

    def optional(self, field: str) -> str | None:
        return self.text(field).strip() or None

    def flag(self, field: str) -> bool:
        try:
            return _TRUTHS[self.text(field).lower()]
        except KeyError:
            raise EdgefaceError(f"{field} is true or false") from None

    def number(self, field: str) -> int | None:
        text = self.optional(field)
        if text and not (text.isdecimal() and len(text) < 10):
            raise EdgefaceError(f"{field} is a whole number")
        return int(text) if text else None

    @contextmanager
    def applicant(self, at_camera: bool) -> Iterator[Applicant]:
        """From an enrolment's form. The photos are gone afterwards."""
        files = [file for file in self.form.getlist("photos") if isinstance(file, UploadFile) and file.filename]
        if not (at_camera or files):
            raise EdgefaceError("choose at least one photo")
        with ExitStack() as held:
            photos = [held.enter_context(closing(Upload(str(file.filename), file.file))) for file in files]
            yield Applicant(
                name=names.tidy(self.text("name")),
                badge=self.optional("badge"),
                consent=self.flag("consent"),
                new_look=self.flag("new_look"),
                force=self.flag("force"),
                photos=None if at_camera else photos,
            )


View = Callable[[Call], Response]


def route(method: str, path: str, view: View, takes_photos: bool = False) -> Route:
    async def endpoint(request: Request) -> Response:
        try:
            with anyio.fail_after(_UPLOAD_SECONDS if takes_photos else _FORM_SECONDS):
                call = await _read(request, takes_photos)
        except (TimeoutError, ClientDisconnect):
            raise HTTPException(408, "the request did not arrive whole") from None
        try:
            return await _run(view, call)
        finally:
            await request.close()

    most_bytes = UPLOAD_MEGABYTES * 1_000_000 if takes_photos else _FORM_BYTES
    return Route(path, endpoint, methods=[method], max_body_size=most_bytes)


async def _read(request: Request, takes_photos: bool) -> Call:
    # curl calls any body a form, so a small one is kept whole, in case it is JSON.
    is_upload = takes_photos and request.headers.get("content-type", "").lower().startswith(_FORM_TYPES)
    body = b"" if is_upload else await request.body()
    return Call(request, body, await request.form(max_files=MOST_PHOTOS if takes_photos else 0))


async def _run(view: View, call: Call) -> Response:
    async def notice_leaving() -> None:
        while (await call.request.receive())["type"] != "http.disconnect":
            pass
        call.caller.has_left.set()

    listening = asyncio.create_task(notice_leaving())
    try:
        with acting(call.caller.actor):
            return await run_in_threadpool(view, call)
    finally:
        listening.cancel()
