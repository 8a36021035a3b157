"""Filling in templates, and the way of a form: check it, act, and say on the next page how that went."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from edgeface_runtime.common.errors import EdgefaceError
from edgeface_runtime.common.plurals import counted, headcount
from edgeface_runtime.door.web.calls import Call, Site, route
from edgeface_runtime.door.web.guard import form_token, is_open, is_own_form
from edgeface_runtime.door.web.pages import wording


def link(path: str, **query: object) -> str:
    """Empty values are left out. A name always goes in the query, where even `..` is only text."""
    given = {key: value for key, value in query.items() if value}
    return f"{path}?{urlencode(given)}" if given else path


_TEMPLATES = Environment(
    loader=PackageLoader("edgeface_runtime.door.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(link=link, wording=wording, counted=counted, headcount=headcount)


class Outcome(NamedTuple):
    """How a form went, and which page comes next."""

    page: str
    headline: str
    details: Sequence[str] = ()
    is_good: bool = True
    #: What was typed into a form that was refused, so that it need not be typed again.
    typed: Mapping[str, str] = {}


def _html(request: Request, template: str, status: int = 200, /, **values: Any) -> Response:
    site: Site = request.app.state.site
    common = {"door": site.brief, "csrf": form_token(site.login.read(request)), "outcome": None, "typed": {}}
    return HTMLResponse(_TEMPLATES.get_template(template).render(common | values), status)


def part(call: Call, template: str, status: int = 200, /, **values: Any) -> Response:
    """A template as it is, such as a piece of a page that renews itself."""
    return _html(call.request, template, status, is_free=call.desk.is_free, **values)


def last_outcome(call: Call) -> Outcome | None:
    """It is given only once."""
    outcome: Outcome | None = call.site.outcomes.pop(call.site.login.read(call.request), None)
    return outcome


def page(call: Call, template: str, /, **values: Any) -> Response:
    """A whole page, with the door's health and the outcome of the last form."""
    outcome = last_outcome(call)
    typed = outcome.typed if outcome else {}
    return part(call, template, status=call.desk.status(), outcome=outcome, typed=typed, **values)


def error_page(request: Request, message: str, status: int) -> Response:
    template = "login_error.html" if is_open(request) else "error.html"
    return _html(request, template, status, message=message, status=None)


def require_own_form(call: Call, secret: str) -> None:
    if not is_own_form(str(call.form.get("csrf", "")), secret):
        raise HTTPException(403, "this form is out of date, or came from another site; load the page again")


def action(
    path: str, act: Callable[[Call], Outcome | Response], back: Callable[[Call], str], takes_photos: bool = False
) -> Route:
    """The route of a form. A refusal goes `back`."""

    def view(call: Call) -> Response:
        secret = call.site.login.read(call.request)
        require_own_form(call, secret)
        try:
            outcome = act(call)
        except EdgefaceError as error:
            typed = {field: call.text(field) for field in call.form}
            outcome = Outcome(back(call), *wording.refusal(str(error)), is_good=False, typed=typed)
        if isinstance(outcome, Response):
            return outcome
        if not call.caller.has_left.is_set():
            call.site.outcomes[secret] = outcome
        if "x-in-place" in call.request.headers:  # The page's script decides whether to leave the page.
            return Response(status_code=204, headers={"Location": outcome.page})
        return RedirectResponse(outcome.page, 303)

    return route("POST", path, view, takes_photos)
