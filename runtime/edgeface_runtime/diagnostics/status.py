"""`status`: what a running door says of itself, on a socket beside its store, and what the store holds."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import Any

from edgeface_runtime.common import clock
from edgeface_runtime.common.errors import EdgefaceError, StoreError
from edgeface_runtime.common.files import PathLike
from edgeface_runtime.common.sockets import exchange, socket_beside
from edgeface_runtime.store.store import Store

SOCKET = "status"
_ANSWER_SECONDS = 3.0
_UNKNOWN = dict.fromkeys(
    ["door", "mode", "camera", "prompt", "broker", "contact", "roster", "web", "last_event", "unknown_badge"]
)


def status(store_path: PathLike) -> dict[str, Any]:
    facts = _UNKNOWN | {"clock": clock.facts()} | ask_door(store_path)
    try:
        with Store(store_path) as store:
            stored = _of_store(store)
    except StoreError as error:
        return facts | {"can_decide": False, "problem": str(error)}
    if not os.path.exists(store_path) and not facts["running"]:
        facts["problem"] = f"there is no store at {store_path}"
    return facts | stored | {"roster": stored["roster"] and _joined(stored["roster"], facts["roster"] or {})}


def _joined(stored: dict[str, Any], live: dict[str, Any]) -> dict[str, Any]:
    """The running source knows only the followers that it has heard since its start."""
    if "followers" not in stored:
        return stored | live
    followers = {follower["door"]: follower for follower in (*stored["followers"], *live.get("followers", ()))}
    return stored | live | {"followers": [followers[door] for door in sorted(followers)]}


def undelivered(store: Store) -> list[str]:
    """A warning, if a change to this store cannot reach its followers now."""
    if store.roster.role() != "source":
        return []
    with suppress(EdgefaceError):
        if (ask_door(store.path).get("roster") or {}).get("connected"):
            return []
    return ["the other doors get this only once this door runs and reaches the broker; see `edgeface status`"]


def ask_door(store_path: PathLike) -> dict[str, Any]:
    path = socket_beside(store_path, SOCKET)
    try:
        return {"running": True} | exchange(path, {}, _ANSWER_SECONDS)
    except (FileNotFoundError, ConnectionRefusedError):
        return {"running": False, "can_decide": False, "problem": f"no door runs on {path.with_suffix('')}"}
    except PermissionError:
        raise EdgefaceError(f"cannot ask the door through {path}; run this as the door's user, or as root") from None
    except (OSError, ValueError):
        return {"running": True, "can_decide": False, "problem": "the door does not answer"}


def _of_store(store: Store) -> dict[str, Any]:
    newest, unknown = store.audit.newest(), store.audit.newest_unknown_badge()
    return {
        "roster": _of_roster(store),
        "last_event": newest and vars(newest),
        "unknown_badge": unknown and {"badge": unknown.badge, "time": unknown.time},
    }


def _of_roster(store: Store) -> dict[str, Any] | None:
    state = store.roster.state()
    if state is None:
        return None
    facts: dict[str, Any] = {"role": state.role, "source": state.source, "keys": state.key_id, "problems": []}
    if state.role == "follower":
        age = state.age
        facts |= {"age_seconds": age and round(age, 1), "max_age_hours": state.max_age_hours}
        facts |= {"local_people": store.roster.local_people()}
    else:
        unheard = {"up_to_date": False, "heard_seconds_ago": None}
        facts["followers"] = [{"door": door} | unheard for door in state.known_followers]
    return facts
