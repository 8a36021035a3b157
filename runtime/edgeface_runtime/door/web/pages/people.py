"""People: finding, enrolling, editing and removing them."""

from __future__ import annotations

from collections.abc import Callable

from starlette.responses import Response
from starlette.routing import Route

from edgeface_runtime.common.plurals import counted
from edgeface_runtime.door.web.calls import MOST_PHOTOS, UPLOAD_MEGABYTES, Call, route
from edgeface_runtime.door.web.pages import wording
from edgeface_runtime.door.web.pages.rendering import Outcome, action, link, page
from edgeface_runtime.members import listing
from edgeface_runtime.members.editing import ANY_HOUR, NEVER, Changes, Edited

_ON_A_PAGE = 50


def _is_follower(call: Call) -> bool:
    return call.desk.store.roster.role() == "follower"


def everyone(call: Call) -> Response:
    """With `badge`, the list asks whom to give it to."""
    store, search = call.desk.store, call.text("search").strip()
    found = listing.following(store, call.desk.stages, call.optional("after"), _ON_A_PAGE + 1, search)
    return page(
        call,
        "people.html",
        people=found[:_ON_A_PAGE],
        has_more=len(found) > _ON_A_PAGE,
        count=store.people.count(search),
        search=search,
        badge=call.optional("badge"),
        is_follower=_is_follower(call),
    )


def person(call: Call) -> Response:
    store, name = call.desk.store, call.text("name")
    (found,) = listing.listed(store, call.desk.stages, name)
    return page(call, "person.html", person=found, samples=store.samples.of(name), is_follower=_is_follower(call))


def enrolment_form(call: Call) -> Response:
    """With `name`, it adds pictures to somebody."""
    call.desk.store.roster.require_editable()
    name = call.optional("name")
    return page(
        call,
        "enrol.html",
        person=name and call.desk.store.people.get(name),
        badge=call.text("badge"),
        most_photos=MOST_PHOTOS,
        megabytes=UPLOAD_MEGABYTES,
    )


def badge_only_form(call: Call) -> Response:
    call.desk.store.roster.require_editable()
    return page(call, "badge_only.html", badge=call.text("badge"))


def removal_form(call: Call) -> Response:
    store, name = call.desk.store, call.text("name")
    is_gone = not store.people.find(name) and store.removals.was_removed(name)
    return page(call, "remove.html", name=name if is_gone else store.people.stored_name(name), is_gone=is_gone)


def _their_page(name: str) -> str:
    return link("/person", name=name)


def _back_to_person(call: Call) -> str:
    return _their_page(call.text("name"))


def _back_to_enrolment(call: Call) -> str:
    return link("/enrol", name=call.optional("known"), badge=call.optional("offered"))


def enrol(call: Call) -> Outcome:
    with call.applicant(at_camera=call.text("from") == "camera") as applicant:
        done = call.site.booth.enrol(applicant, call.caller)
    headline = f"{done.name} is enrolled, from {counted(done.added, 'new picture')}."
    details = [*(f"left out {cause}" for cause in done.skipped), *done.notes, *call.desk.warnings()]
    return Outcome(_their_page(done.name), headline, list(map(wording.sentence, details)))


def _edited(call: Call, done: Edited) -> Outcome:
    changes = "; ".join(done.changes).replace(f"renamed to {done.name}", "renamed")
    headline = f"{done.name}: {changes or 'nothing had to change'}."
    return Outcome(_their_page(done.name), headline, list(map(wording.sentence, done.notes + call.desk.warnings())))


def add_badge_only(call: Call) -> Outcome:
    return _edited(call, call.desk.add(call.text("name"), [call.text("badge")], badge_only=True))


def _edit(path: str, changes: Callable[[Call], Changes]) -> Route:
    def act(call: Call) -> Outcome:
        return _edited(call, call.desk.edit(call.text("name"), changes(call)))

    return action(f"/person/{path}", act, _back_to_person)


def _rules(call: Call) -> Changes:
    """An emptied field lifts its limit. One that is as it was shown stays out, or an old tab would undo a change."""

    def wanted(field: str, no_limit: str) -> str | None:
        typed = call.optional(field)
        return None if typed == call.optional(f"shown_{field}") else typed or no_limit

    return Changes(
        hours=wanted("hours", ANY_HOUR),
        valid_from=wanted("valid_from", NEVER),
        valid_until=wanted("valid_until", NEVER),
    )


def drop_sample(call: Call) -> Outcome:
    return _edited(call, call.desk.drop_sample(call.text("name"), call.text("picture")))


def remove(call: Call) -> Outcome:
    erase = call.flag("erase")
    done = call.desk.remove(call.text("name"), erase)
    details = [
        *(f"erased: {place}" for place in done.erased),
        *(f"remains: {place}" for place in done.remains),
        *done.notes,
        *call.desk.warnings(),
    ]
    headline = f"{done.removed} is {'erased' if erase else 'removed'}."
    return Outcome("/people", headline, list(map(wording.sentence, details)))


ROUTES = [
    route("GET", "/people", everyone),
    route("GET", "/person", person),
    route("GET", "/enrol", enrolment_form),
    action("/enrol", enrol, _back_to_enrolment, takes_photos=True),
    route("GET", "/badge-only", badge_only_form),
    action("/badge-only", add_badge_only, lambda _: "/badge-only"),
    _edit("rename", lambda call: Changes(rename=call.text("rename"))),
    _edit("add-badge", lambda call: Changes(add_badges=call.text("badge"))),
    _edit("remove-badge", lambda call: Changes(remove_badges=call.text("old_badge"))),
    action("/person/drop-sample", drop_sample, _back_to_person),
    _edit("suspend", lambda call: Changes(suspended=call.flag("suspended"))),
    _edit("rules", _rules),
    route("GET", "/person/remove", removal_form),
    action("/person/remove", remove, lambda _: "/people"),
]
