"""Lockout after repeated failures. It is timed by the uptime, which setting the clock cannot move."""

from __future__ import annotations

import math

from edgeface_runtime.common import clock
from edgeface_runtime.store.lockouts import Failures
from edgeface_runtime.store.store import Store

#: An owner seldom fails this often in a row, and an impostor gets few tries.
_FREE_FAILURES = 5
#: The first lock is short, for an owner's sake. Each further failure doubles it, up to a hundred tries a day.
_FIRST_SECONDS, _LONGEST_SECONDS = 30, 900
#: Strangers' failures shut every owner out of `identify`, so its locks stay short.
_FIRST_FOR_ALL, _LONGEST_FOR_ALL = 10, 30
#: After this long without a failure, the count starts again.
_QUIET_SECONDS = 3600


def running_lockouts(store: Store) -> dict[str | None, int]:
    """The seconds that each has left, by name. None is `identify`'s."""
    left = {name: math.ceil(Lockout(store, name).seconds_left()) for name in (None, *store.lockouts.names())}
    return {name: seconds for name, seconds in left.items() if seconds}


class Lockout:
    """Of one claimed name, or with None of `identify`."""

    def __init__(self, store: Store, name: str | None) -> None:
        self._store, self._name = store, name

    def _standing(self) -> tuple[int, float]:
        """Failures in a row, and the seconds since the last. After a reboot only the uptime is sure to have passed."""
        failures = self._store.lockouts.get(self._name)
        if failures is None:
            return 0, 0.0
        boot, uptime = clock.uptime()
        same_boot = failures.boot == boot and failures.uptime <= uptime
        elapsed = uptime - failures.uptime if same_boot else uptime
        return (failures.in_a_row, elapsed) if elapsed < _QUIET_SECONDS else (0, 0.0)

    def seconds_left(self) -> float:
        failures, elapsed = self._standing()
        if failures < _FREE_FAILURES:
            return 0.0
        first, longest = (_FIRST_SECONDS, _LONGEST_SECONDS) if self._name else (_FIRST_FOR_ALL, _LONGEST_FOR_ALL)
        lock: float = min(first * 2 ** (failures - _FREE_FAILURES), longest)
        return max(0.0, lock - elapsed)

    def count_failure(self) -> None:
        with self._store.transaction():
            failures, _ = self._standing()
            self._store.lockouts.put(self._name, Failures(failures + 1, *clock.uptime()))

    def clear(self) -> None:
        self._store.lockouts.clear(self._name)
