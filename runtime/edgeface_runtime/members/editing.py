"""`edit` and `add`. Each happens whole or not at all."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from msgspec import Struct

from edgeface_runtime.common import clock, hours, names
from edgeface_runtime.common.errors import EdgefaceError, EnrolmentError, RosterError
from edgeface_runtime.store.store import Store

ANY_HOUR, NEVER = "any", "never"


class Changes(Struct, frozen=True):
    """What is None or empty stays as it is."""

    rename: str | None = None
    add_badges: str | Iterable[str] = ()
    remove_badges: str | Iterable[str] = ()
    drop_samples: int | Iterable[int] = ()
    hours: str | None = None
    valid_from: date | str | None = None
    valid_until: date | str | None = None
    suspended: bool | None = None


@dataclass(frozen=True)
class Edited:
    name: str
    #: In words. Empty if everything already was as asked.
    changes: list[str]
    #: What the admin might not expect.
    notes: list[str]


def stored_hours(text: str) -> str | None:
    if not isinstance(text, str):
        raise EdgefaceError(f"hours are text, not {type(text).__name__}")
    return None if names.fold(text) == ANY_HOUR else hours.parse(text).text


def day_of(day: date | str | None) -> date | None:
    if isinstance(day, date):
        return date(day.year, day.month, day.day)
    try:
        return None if day is None or names.fold(day) == NEVER else date.fromisoformat(day.strip())
    except (TypeError, ValueError):
        raise EdgefaceError(f"{day!r} is neither a day in the form YYYY-MM-DD nor {NEVER!r}") from None


def _stored_day(given: date | str) -> str | None:
    day = day_of(given)
    return day.isoformat() if day else None


def _wanted_rules(changes: Changes) -> dict[str, str | bool | None]:
    wanted: dict[str, str | bool | None] = {}
    if changes.hours is not None:
        wanted["hours"] = stored_hours(changes.hours)
    if changes.valid_from is not None:
        wanted["valid_from"] = _stored_day(changes.valid_from)
    if changes.valid_until is not None:
        wanted["valid_until"] = _stored_day(changes.valid_until)
    if changes.suspended is not None:
        if not isinstance(changes.suspended, bool):
            raise EdgefaceError("suspended is True or False")
        wanted["suspended"] = changes.suspended
    return wanted


def _badges(given: str | Iterable[str]) -> list[str]:
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return [names.badge_id(badge) for badge in several]


def edit(store: Store, name: str, changes: Changes) -> Edited:
    rules, edits = _wanted_rules(changes), store.edits
    dropped = list(changes.drop_samples) if isinstance(changes.drop_samples, Iterable) else [changes.drop_samples]
    if store.people.find(name) in store.roster.local_people():
        raise RosterError(f"{name!r} is enrolled at this follower only; enrol them at the source, or remove them here")
    store.roster.require_editable()
    name = store.people.stored_name(name)  # An unknown name must not create a store.
    with store.editing():
        done = edits.remove_badges(name, _badges(changes.remove_badges))
        done += edits.add_badges(name, _badges(changes.add_badges))
        done += edits.drop_samples(name, dropped)
        done += edits.set_rules(name, rules)
        if changes.suspended is False:
            edits.note_resumed(name)
        if changes.rename is not None:
            done += edits.rename(name, changes.rename)
            name = store.people.stored_name(changes.rename)
        return Edited(name, done, notes_on(store, name))


def add(store: Store, name: str, badges: str | Iterable[str], badge_only: bool) -> Edited:
    """Somebody who is listed but has no face stored may become badge-only too."""
    name, ids = names.tidy(name), _badges(badges)
    if not badge_only:
        raise EnrolmentError("a badge alone will open for this person, so say --badge-only; `enroll` stores a face")
    if not ids:
        raise EnrolmentError("a badge-only person needs a badge")
    with store.editing():
        standing = store.people.standing(name)
        if standing and standing.rules.badge_only:
            raise EnrolmentError(f"{name!r} is already in the store; `edgeface edit --add-badge` gives them a badge")
        if standing is None:
            store.edits.add(name)
        done = store.edits.set_rules(name, {"badge_only": True}) + store.edits.add_badges(name, ids)
        return Edited(store.people.stored_name(name), done, notes_on(store, name))


def notes_on(store: Store, name: str) -> list[str]:
    person, notes = store.people.get(name), []
    if person.badge_only and not person.badges:
        notes.append(f"{person.name} is badge-only and has no badge, so nothing opens for them")
    if person.rules.needs_clock and not clock.is_set():
        notes.append(f"this machine's clock is not set, so {person.name} is refused here until it is")
    elif person.valid_until and person.valid_until < clock.local_now().date().isoformat():
        notes.append(f"{person.name}'s last day has passed")
    return notes
