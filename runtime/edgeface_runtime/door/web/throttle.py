"""Slowing whoever guesses the password, without shutting out an address that has logged in before."""

from __future__ import annotations

import math
import time

import msgspec

from edgeface_runtime.common.errors import EdgefaceError

#: One address has so many tries at once. Each further one doubles its wait.
_FREE_TRIES, _FIRST_SECONDS, _LONGEST_SECONDS = 5, 30, 900
#: A guesser can change address. So those that have never logged in share these tries, and then one a minute.
_SHARED_TRIES, _SHARED_SECONDS = 20, 60
_ALL_NEW = "new addresses"
#: After this long without a try, a count starts again.
_QUIET_SECONDS = 3600
_MOST_KNOWN = 20


class TooManyTriesError(EdgefaceError):
    def __init__(self, seconds: int) -> None:
        wait = f"{seconds} seconds" if seconds < 120 else f"{math.ceil(seconds / 60)} minutes"
        super().__init__(f"too many wrong passwords; try again in {wait}")
        self.seconds = seconds


class Throttle(msgspec.Struct):
    """It is stored, since the page's process comes and goes."""

    #: For each address, how many tries have failed, and when the last did.
    failures: dict[str, tuple[int, float]] = {}
    #: The addresses that have logged in.
    known: list[str] = []

    def _counters(self, address: str) -> list[str]:
        return [address] if address in self.known else [address, _ALL_NEW]

    def _standing(self, counter: str) -> tuple[int, float]:
        """The failures, and the seconds since the last. A clock that is set back must not lengthen a wait."""
        failures, last = self.failures.get(counter, (0, 0.0))
        elapsed = abs(time.time() - last)
        return failures if elapsed < _QUIET_SECONDS else 0, elapsed

    def _seconds_left(self, counter: str) -> float:
        failures, elapsed = self._standing(counter)
        if counter == _ALL_NEW:
            return _SHARED_SECONDS - elapsed if failures >= _SHARED_TRIES else 0
        if failures < _FREE_TRIES:
            return 0
        wait: int = min(_FIRST_SECONDS * 2 ** (failures - _FREE_TRIES), _LONGEST_SECONDS)
        return wait - elapsed

    def require_turn(self, address: str) -> None:
        seconds = max(map(self._seconds_left, self._counters(address)))
        if seconds > 0:
            raise TooManyTriesError(math.ceil(seconds))

    def count_try(self, address: str) -> None:
        self.failures = {counter: last for counter, last in self.failures.items() if self._standing(counter)[0]}
        for counter in self._counters(address):
            self.failures[counter] = (self._standing(counter)[0] + 1, time.time())

    def forgive(self, address: str) -> None:
        """Its last try was right."""
        del self.failures[address]
        self.known = [*(other for other in self.known if other != address), address][-_MOST_KNOWN:]
