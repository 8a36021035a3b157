"""Who gets past: the API takes a token, the pages a login, and nothing but the login answers without one."""

from __future__ import annotations

import hmac

from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from edgeface_runtime.common.errors import StoreError
from edgeface_runtime.door.web.config import WebConfig
from edgeface_runtime.door.web.credentials import LOGIN_SECONDS, Credentials

LOGIN = "/login"
#: The audit trail's word for whoever has the password.
PAGE = "page"
_UNREADABLE = "the credentials cannot be read; on the board, `web token --list` says why"
_OPEN = (LOGIN, "/static/style.css")


class Cookie:
    def __init__(self, purpose: str, config: WebConfig) -> None:
        """A browser sends a cookie to every port of a host, so each door's has its port in its name."""
        self._is_secure = config.uses_tls
        self._name = f"{'__Host-' if self._is_secure else ''}edgeface-{purpose}-{config.address[1]}"

    def read(self, request: Request) -> str:
        return request.cookies.get(self._name, "")

    def write(self, response: Response, secret: str) -> None:
        """An empty secret deletes it."""
        seconds = LOGIN_SECONDS if secret else 0
        response.set_cookie(self._name, secret, seconds, secure=self._is_secure, httponly=True, samesite="strict")


def form_token(secret: str) -> str:
    """Every form carries it. Another site can make a browser send a cookie, but cannot work this out."""
    return hmac.new(secret.encode(), b"form", "sha256").hexdigest()


def is_own_form(sent: str, secret: str) -> bool:
    return bool(secret) and hmac.compare_digest(sent.encode(), form_token(secret).encode())


def is_open(request: Request) -> bool:
    return request.scope["path"] in _OPEN


def is_for_api(request: Request) -> bool:
    return str(request.scope["path"]).startswith("/api/")


class Guard:
    """It stands before the router, so a route is closed unless it is listed here. It notes who the caller is."""

    def __init__(self, app: ASGIApp, credentials: Credentials, login: Cookie) -> None:
        self._app, self._credentials, self._login = app, credentials, login

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        try:
            request.state.actor = actor = self._actor(request)
        except StoreError:
            answer: ASGIApp = JSONResponse({"error": _UNREADABLE}, 503)
        else:
            answer = self._app if actor else _refusal(request)
        await answer(scope, receive, send)

    def _actor(self, request: Request) -> str | None:
        if is_for_api(request):
            scheme, _, secret = request.headers.get("authorization", "").partition(" ")
            name = self._credentials.token_name(secret.strip()) if scheme.lower() == "bearer" else None
            return name and f"token {name}"
        if is_open(request) or self._credentials.is_logged_in(self._login.read(request)):
            return PAGE
        return None


def _refusal(request: Request) -> Response:
    if not is_for_api(request):
        return RedirectResponse(LOGIN, 303)
    message = "send `Authorization: Bearer TOKEN`, with a token from `edgeface web token`"
    return JSONResponse({"error": message}, 401, {"WWW-Authenticate": "Bearer"})
