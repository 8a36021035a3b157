"""The door's prompts, events and messages, as a page says them."""

from __future__ import annotations

import re
from datetime import date, datetime
from typing import Any, NamedTuple

from edgeface_runtime.diagnostics.status_text import status_rows
from edgeface_runtime.members.listing import ListedPerson
from edgeface_runtime.store.audit import Entry

PROMPTS = {
    "look_at_camera": "Look at the camera",
    "come_closer": "Come closer",
    "turn_head": "Turn your head to one side",
    "turn_left": "Turn to your left",
    "turn_right": "Turn to your right",
    "move_head_slowly": "Move your head slowly",
    "too_dark": "Too dark: add light",
    "too_bright": "Too bright: step out of the glare",
    "hold_still": "Hold still",
    "uncover_face": "Uncover your face",
    "one_person_at_a_time": "One person at a time",
}


class Kind(NamedTuple):
    """A choice of the log's filter."""

    label: str
    #: What each of its events is called.
    titles: dict[str, str]

    @property
    def events(self) -> list[str]:
        return list(self.titles)


KINDS = {
    "entries": Kind("Entries", {"accepted": "Let in", "open_now": "Opened by an admin", "exit": "Exit button"}),
    "refusals": Kind("Refusals", {"rejected": "Refused"}),
    "changes": Kind(
        "Changes",
        {
            "enrolled": "Enrolled",
            "added": "Added",
            "edited": "Edited",
            "renamed": "Renamed",
            "removed": "Removed",
            "restored": "A backup was restored",
            "calibrated": "Calibrated",
            "uncalibrated": "Calibration undone",
            "unlocked": "Lockout cleared",
        },
    ),
    "faults": Kind(
        "Faults",
        {
            "camera_lost": "Camera lost",
            "camera_back": "Camera back",
            "not_ready": "The door could not decide",
            "output_fault": "A part failed",
            "held_open": "Held open",
            "roster": "Roster",
        },
    ),
    "admins": Kind(
        "Logins and backups",
        {
            "logged_in": "Logged in",
            "login_failed": "Wrong password",
            "credentials": "Admin access changed",
            "backed_up": "Backup",
        },
    ),
}
_TITLES = {event: title for kind in KINDS.values() for event, title in kind.titles.items()}
AT_THE_DOOR = [event for kind in ("entries", "refusals", "faults") for event in KINDS[kind].events]
#: A decision from any other source is a command's or a program's.
_REAL = ("claim", "hands-free")
_TESTED = {"accepted": "A test recognised", "rejected": "A test refused"}
_TONES = {"accepted": "good", "open_now": "good", "rejected": "bad", "login_failed": "bad"}
_SOURCES = {"claim": "at the door", "hands-free": "hands-free", "page": "on the page", "try": "try me"}
#: Those that the audit trail has no detail for.
_REASONS = {
    "busy": "the door was too busy to read a claim",
    "bad_request": "a claim could not be read",
    "badge": "by their badge alone",
}
#: Where a message names a command's option, the page names its own control.
_CONTROLS = {
    r"use --new-look": "tick “They have a new look”",
    r" \(--force skips every check\)": "",
    r"use --force": "tick “Skip the checks”",
    r"--erase takes": "erasing them takes",
    r"; --snapshot shows its view": "",
    r"--snapshot": "the Live page",
    r"give --\w+ \S+, or set": "set",
    r"`edgeface edit --add-badge`": "their page",
    r"`edgeface status`": "the Door page",
    r"(?<=is enrolled) in /.*": "",
    r"(?<=the audit trail) of /[^;]*": "",
    r"for a door, export with --neural sface": "SFace is safer for a door, and the installer's --sface switches to it",
    r"see docs/cameras.md": "check the camera's cable or address; docs/cameras.md has more",
}
_MODES = {"claims": "It checks a face after a badge or a claim.", "hands-free": "It checks whoever turns their head."}
#: The page has better places for these rows of `edgeface status`.
_SHOWN_ELSEWHERE = ("last event", "unknown badge", "page")


def _capitalised(text: str) -> str:
    """Unless it begins with a file's name or an address."""
    return text[0].upper() + text[1:] if re.match(r"[a-z]+[:,;]?( |$)", text) else text


def sentence(message: str) -> str:
    for pattern, control in _CONTROLS.items():
        message = re.sub(pattern, control, message)
    message = _capitalised(message)
    return message if message.endswith((".", "”")) else f"{message}."


def refusal(message: str) -> tuple[str, list[str]]:
    """A headline, and the cause for each picture if none could be enrolled."""
    start, _, causes = message.partition(": ")
    if start != "nothing to enrol":
        return sentence(message), []
    return "Nobody was enrolled.", [sentence(cause) for cause in re.split(r"; (?=[^;]*: )", causes)]


def when(time: str) -> str:
    """By the door's own clock."""
    moment, today = datetime.fromisoformat(time), date.today()
    if moment.date() == today:
        return f"Today {moment:%H:%M:%S}"
    return f"{moment.day} {moment:%b %H:%M}" if moment.year == today.year else f"{moment.day} {moment:%b %Y %H:%M}"


class Line(NamedTuple):
    """An entry of the audit trail."""

    title: str
    tone: str
    why: str
    how: str


def line(entry: Entry) -> Line:
    is_test = entry.event in _TESTED and entry.source not in (*_REAL, None)
    title = _TESTED[entry.event] if is_test else _TITLES.get(entry.event, entry.event)
    is_fault = entry.event in KINDS["faults"].titles and entry.event != "camera_back"
    tone = "plain" if is_test else "warn" if is_fault else _TONES.get(entry.event, "plain")
    unexplained = entry.reason if entry.event == "rejected" else None  # As in the entries of 0.1.0.
    why = entry.detail or _REASONS.get(entry.reason or "") or (unexplained or "").replace("_", " ")
    how = [
        _SOURCES.get(entry.source or "", entry.source),
        entry.badge and f"badge {entry.badge}",
        entry.count > 1 and f"{entry.count:,} times",
    ]
    return Line(title, tone, _capitalised(why), " · ".join(part for part in how if part))


def tags(person: ListedPerson) -> list[tuple[str, str]]:
    """Each with its tone: what may keep somebody out, or sets them apart."""
    found = [
        (person.suspended, "Suspended", "bad"),
        (person.locked_for, "Locked out", "bad"),
        (person.valid_until and person.valid_until < date.today().isoformat(), "Expired", "bad"),
        (person.is_stale, "Must enrol again", "warn"),
        (not (person.fingerprints or person.badge_only), "No face yet", "warn"),
        (person.badge_only, "Badge only", "plain"),
        (person.rules.needs_clock, "Limited times", "plain"),
        (person.local, "This door only", "plain"),
    ]
    return [(tag, tone) for applies, tag, tone in found if applies]


def state(status: dict[str, Any]) -> list[tuple[str, str]]:
    """The rows of `edgeface status`, less what a page shows elsewhere or can say more plainly."""
    now, rows = status["clock"]["time"], []
    for part, text in status_rows(status):
        if part == "door" and status["can_decide"]:
            text = f"Ready. {_MODES[status['mode']]}"
        elif part == "camera":
            text = re.sub(r" #[0-9a-f]{8}\b", "", text)
        if part not in _SHOWN_ELSEWHERE:
            rows.append((part.capitalize(), text.replace(now, f"{datetime.fromisoformat(now):%d %b %Y %H:%M %Z}")))
    return rows
