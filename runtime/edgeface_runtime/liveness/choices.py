"""The checks that `liveness` can name. A new one is a file in this package and a line here."""

from __future__ import annotations

from edgeface_runtime.common.errors import EdgefaceError
from edgeface_runtime.liveness.challenge import Challenge
from edgeface_runtime.liveness.check import LivenessCheck, NoCheck
from edgeface_runtime.liveness.head_turn import HeadTurn

CHECKS: dict[bool | str, type[LivenessCheck]] = {
    True: HeadTurn,
    False: NoCheck,
    "challenge": Challenge,
}


def check_named(choice: bool | str) -> type[LivenessCheck]:
    if choice not in CHECKS:
        raise EdgefaceError(f"liveness is one of {', '.join(map(repr, CHECKS))}, not {choice!r}")
    return CHECKS[choice]
