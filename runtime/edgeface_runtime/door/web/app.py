"""The application: its routes behind the guard, and what an error looks like."""

from __future__ import annotations

from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

from edgeface_runtime.common.errors import EdgefaceError
from edgeface_runtime.door.web import api
from edgeface_runtime.door.web.calls import Site, status_of
from edgeface_runtime.door.web.config import Brief
from edgeface_runtime.door.web.guard import Guard, is_for_api
from edgeface_runtime.door.web.pages import door, live, log, login, people
from edgeface_runtime.door.web.pages.rendering import error_page

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' blob: data:; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
#: On every answer.
HEADERS = [
    ("Content-Security-Policy", _POLICY),
    ("Cache-Control", "no-store"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("Referrer-Policy", "same-origin"),
    ("X-Content-Type-Options", "nosniff"),
]


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, EdgefaceError):
        message, status = str(error), status_of(error)
    elif isinstance(error, HTTPException):
        message, status = error.detail, error.status_code
    else:
        message, status = "something went wrong; the door's own log has the cause", 500
    return JSONResponse({"error": message}, status) if is_for_api(request) else error_page(request, message, status)


def build(brief: Brief) -> Starlette:
    site = Site(brief)
    pages = (*login.ROUTES, *live.ROUTES, *people.ROUTES, *log.ROUTES, *door.ROUTES)
    static = Mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    app = Starlette(
        routes=[*pages, *api.ROUTES, static],
        middleware=[Middleware(Guard, site.credentials, site.login)],
        exception_handlers=dict.fromkeys([EdgefaceError, HTTPException, Exception], _explain),
    )
    app.state.site = site
    return app
