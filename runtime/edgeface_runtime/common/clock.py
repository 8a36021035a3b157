"""Whether the time of day can be believed, and moments that outlast a reboot.

A board with no clock of its own starts at the time at which it was last shut down, which looks plausible and is wrong.
"""

from __future__ import annotations

import ctypes
import os
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
#: systemd-timesyncd makes this file when it first reaches a time server.
_SYNCHRONISED = Path("/run/systemd/timesync/synchronized")
_HARDWARE_CLOCKS = Path("/sys/class/rtc")
#: The start of 2024. A hardware clock with a flat battery starts long before it.
_EARLIEST = 1_704_067_200
#: A hardware clock that set the time is still within so many seconds of it.
_DRIFT = 600
#: What adjtimex(2) returns while no time server steers the clock, and room for its `struct timex`.
_TIME_ERROR, _TIMEX_BYTES = 5, 256
_was_set = False


def is_set() -> bool:
    """Whether the network or a hardware clock has set the time. A network that fails later does not unset it."""
    global _was_set
    _was_set = _was_set or _is_a_pc() or _network_set_it() or _hardware_set_it()
    return _was_set and time.time() > _EARLIEST


def _is_a_pc() -> bool:
    """Every PC has a hardware clock, and a virtual one its host's, though neither may show in a container."""
    return os.uname().machine == "x86_64"


def _network_set_it() -> bool:
    read_only_request = ctypes.create_string_buffer(_TIMEX_BYTES)
    return _SYNCHRONISED.exists() or 0 <= ctypes.CDLL(None).adjtimex(read_only_request) < _TIME_ERROR


def _hardware_set_it() -> bool:
    """A Pi 5 with no battery has a hardware clock too, but that one starts in 1970."""
    for clock in _HARDWARE_CLOCKS.glob("*/since_epoch"):
        with suppress(OSError, ValueError):
            seconds = int(clock.read_text())
            if seconds > _EARLIEST and abs(seconds - time.time()) < _DRIFT:
                return True
    return False


def now_if_set() -> float | None:
    return time.time() if is_set() else None


def local_now() -> datetime:
    """What a clock on the wall shows."""
    time.tzset()  # The time zone may have been changed since this process started.
    return datetime.fromtimestamp(time.time())


def in_words(when: float) -> str:
    """Local time with its offset, in ISO 8601."""
    return datetime.fromtimestamp(when).astimezone().isoformat(timespec="seconds")


def facts() -> dict[str, object]:
    time.tzset()
    return {"time": in_words(time.time()), "is_set": is_set()}


def uptime() -> tuple[str, float]:
    """This boot's id, and the seconds since it."""
    boot = _BOOT_ID.read_text().strip() if _BOOT_ID.exists() else ""
    return boot, time.monotonic()


class Moment(NamedTuple):
    boot: str
    uptime: float
    #: None if the clock was not set.
    time: float | None

    @classmethod
    def now(cls) -> Moment:
        return cls(*uptime(), now_if_set())

    def age(self) -> float | None:
        """In seconds. None if a reboot lies in between and the clock cannot tell."""
        now = Moment.now()
        if now.boot == self.boot and now.uptime >= self.uptime:
            return now.uptime - self.uptime
        if now.time is None or self.time is None or now.time < self.time:
            return None
        return now.time - self.time
