"""Live: the camera, the door's health, the latest events, and "try me"."""

from __future__ import annotations

from starlette.responses import PlainTextResponse, Response

from edgeface_runtime.common.errors import EdgefaceError
from edgeface_runtime.door.web.booth import Guidance
from edgeface_runtime.door.web.calls import Call, route
from edgeface_runtime.door.web.pages import wording
from edgeface_runtime.door.web.pages.rendering import Outcome, action, last_outcome, page, part
from edgeface_runtime.store.audit import Entry, Selection

_LATEST = 7


def _latest(call: Call) -> list[Entry]:
    return call.desk.store.audit.latest(Selection(events=wording.AT_THE_DOOR), _LATEST)


def live(call: Call) -> Response:
    return page(call, "live.html", entries=_latest(call), has_faces=call.desk.store.people.count_faces() > 0)


def latest(call: Call) -> Response:
    return part(call, "parts/latest.html", entries=_latest(call), status=call.desk.status())


def health(call: Call) -> Response:
    return part(call, "parts/health.html", status=call.desk.status())


def notice(call: Call) -> Response:
    return part(call, "parts/notice.html", outcome=last_outcome(call))


def camera(call: Call) -> Response:
    """The prompt comes with each picture, so that a cue is never later than the view."""
    try:
        picture = call.site.preview.next_picture()
    except EdgefaceError as error:
        return PlainTextResponse(f"No picture from the camera. {wording.sentence(str(error))}", 503)
    prompt, progress = call.site.booth.guidance or Guidance(picture.prompt)
    headers = {"X-Prompt": wording.PROMPTS[prompt] if prompt else "", "X-Progress": f"{progress or 0:.2f}"}
    return Response(picture.jpeg, headers=headers, media_type="image/jpeg")


def try_me(call: Call) -> Outcome:
    decision = call.site.booth.try_me(call.optional("name"))
    details = ["This was only a try, so the door stayed shut."]
    if decision.score is not None and decision.threshold is not None:
        details.append(f"The face scored {decision.score:.2f}, and needs {decision.threshold:.2f}.")
    if decision.accepted:
        return Outcome("/", f"The door would open for {decision.name}.", details)
    whom = f" {decision.matched}" if decision.matched else ""
    why = decision.message.removeprefix("not allowed: ")
    return Outcome("/", f"The door would refuse{whom}: {why}.", details, is_good=False)


ROUTES = [
    route("GET", "/", live),
    route("GET", "/parts/latest", latest),
    route("GET", "/parts/health", health),
    route("GET", "/parts/notice", notice),
    route("GET", "/camera.jpg", camera),
    action("/try", try_me, lambda _: "/"),
]
