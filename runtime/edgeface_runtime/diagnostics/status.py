"""`status`: what a running door says of itself, on a socket beside its store, and what the store holds."""

from __future__ import annotations

import json
import socket
from pathlib import Path
from typing import Any

from edgeface_runtime.common import clock
from edgeface_runtime.common.errors import EdgefaceError, StoreError
from edgeface_runtime.common.files import PathLike
from edgeface_runtime.common.sockets import send_line, short_address
from edgeface_runtime.store.store import Store

_ANSWER_SECONDS = 3.0
_UNKNOWN = dict.fromkeys(["door", "mode", "camera", "broker", "contact", "roster", "last_event", "unknown_badge"])


def socket_beside(store: PathLike) -> Path:
    store = Path(store).resolve()
    return store.with_name(f"{store.name}.status")


def status(store_path: PathLike) -> dict[str, Any]:
    facts = _UNKNOWN | {"clock": clock.facts()} | _ask_door(socket_beside(store_path))
    try:
        with Store(store_path) as store:
            stored = _of_store(store)
    except StoreError as error:
        return facts | {"can_decide": False, "problem": str(error)}
    if stored["roster"]:
        stored["roster"] |= facts["roster"] or {}
    return facts | stored


def _ask_door(path: Path) -> dict[str, Any]:
    try:
        with socket.socket(socket.AF_UNIX) as connection, short_address(path) as address:
            connection.settimeout(_ANSWER_SECONDS)
            connection.connect(address)
            send_line(connection, {})
            with connection.makefile("rb") as replies:
                return {"running": True, **json.loads(replies.readline())}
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
    return facts
