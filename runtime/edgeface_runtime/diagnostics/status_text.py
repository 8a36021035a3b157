"""`edgeface status`, in words."""

from collections.abc import Iterator
from typing import Any

Rows = Iterator[tuple[str, str]]
_UNITS = (("days", 86_400), ("h", 3600), ("min", 60))


def status_rows(facts: dict[str, Any]) -> Rows:
    if not facts["running"]:
        yield "door", f"not running: {facts['problem']}"
    else:
        state = "can decide" if facts["can_decide"] else f"cannot decide: {facts['problem']}"
        yield "door", f"{facts['door']} ({facts['mode']}) runs, and {state}" if facts["door"] else state
    if camera := facts["camera"]:
        yield "camera", f"{camera['name'] or 'a clip'} {'works' if camera['working'] else 'gives no frames'}"
        broker = facts["broker"]
        yield "broker", (broker["problem"] or f"connected to {broker['host']}") if broker else "none"
    if facts["contact"]:
        yield "contact", facts["contact"].removeprefix("door_").replace("_", " ")
    yield from _roster_rows(facts["roster"])
    if web := facts["web"]:
        yield "page", web["problem"] or f"listens on {web['address']}"
    clock = facts["clock"]
    yield "clock", clock["time"] + ("" if clock["is_set"] else ", not set: people with dates or hours are refused")
    if event := facts["last_event"]:
        what = " ".join(filter(None, (event["time"], event["event"], event["name"])))
        yield "last event", ": ".join(filter(None, (what, event["detail"] or event["reason"])))
    if badge := facts["unknown_badge"]:
        where = " at the source" if facts["roster"] and facts["roster"]["role"] == "follower" else ""
        yield "unknown badge", f"{badge['badge']}, at {badge['time']}; assign it with `edit NAME --add-badge ID`{where}"


def _roster_rows(roster: dict[str, Any] | None) -> Rows:
    if roster is None:
        yield "roster", "none"
        return
    if roster["role"] == "source":
        yield "roster", f"this is the source (keys {roster['keys']})"
    else:
        age = "of unknown age" if roster["age_seconds"] is None else f"{_duration(roster['age_seconds'])} old"
        source = roster["source"] or "a source that it has not heard from"
        yield "roster", f"follows {source} (keys {roster['keys']}); its copy is {age}"
    for follower in roster.get("followers", ()):
        state, seconds = "up to date" if follower["up_to_date"] else "BEHIND", follower["heard_seconds_ago"]
        heard = (
            "NOT HEARD since this door last started" if seconds is None else f"{state}, heard {_duration(seconds)} ago"
        )
        yield "follower", f"{follower['door']}: {heard}"
    for problem in roster["problems"]:
        yield "warning", problem


def _duration(seconds: float) -> str:
    unit, size = next(((unit, size) for unit, size in _UNITS if seconds >= 2 * size), ("s", 1))
    return f"{seconds // size:.0f} {unit}"
