"""systemd's notify and watchdog protocol. Outside systemd it does nothing."""

import os
import socket
import time
from contextlib import suppress


class Notifier:
    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._interval = min(1.0, int(os.environ.get("WATCHDOG_USEC", "0")) / 4e6)
        self._fed = 0.0

    def send(self, message: str) -> None:
        if self._address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
                channel.sendto(message.encode(), socket.MSG_DONTWAIT, self._address)

    def feed_watchdog(self) -> None:
        """Call it from the frame loop, so that a hang there gets the service restarted."""
        if self._interval and time.monotonic() - self._fed >= self._interval:
            self._fed = time.monotonic()
            self.send("WATCHDOG=1")
