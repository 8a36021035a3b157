"""Logging in and out."""

from __future__ import annotations

from starlette.responses import RedirectResponse, Response

from edgeface_runtime.door.web.calls import Call, route
from edgeface_runtime.door.web.credentials import WrongPasswordError, new_secret
from edgeface_runtime.door.web.guard import LOGIN, form_token
from edgeface_runtime.door.web.pages.rendering import action, part, require_own_form
from edgeface_runtime.door.web.throttle import TooManyTriesError


def form(call: Call, problem: str | None = None, status: int = 200) -> Response:
    """Before the login, a cookie of its own ties the form to this browser."""
    visit = call.site.visit.read(call.request)
    visit = visit if visit.isascii() and visit.isalnum() else new_secret()
    has_password = call.site.credentials.has_password
    response = part(call, "login.html", status, csrf=form_token(visit), has_password=has_password, problem=problem)
    call.site.visit.write(response, visit)
    return response


def log_in(call: Call) -> Response:
    site = call.site
    require_own_form(call, site.visit.read(call.request))
    try:
        secret = site.credentials.log_in(str(call.form.get("password", "")), call.caller.address)
    except WrongPasswordError as error:
        return form(call, str(error), 401)
    except TooManyTriesError as error:
        response = form(call, str(error), 429)
        response.headers["Retry-After"] = str(error.seconds)
        return response
    response = RedirectResponse("/", 303)
    site.login.write(response, secret)
    return response


def log_out(call: Call) -> Response:
    call.site.credentials.log_out(call.site.login.read(call.request))
    response = RedirectResponse(LOGIN, 303)
    call.site.login.write(response, "")
    return response


ROUTES = [route("GET", LOGIN, form), route("POST", LOGIN, log_in), action("/logout", log_out, lambda _: "/")]
