"""The door's two Unix sockets. Their threads only read requests; the door's own thread carries them out."""

from __future__ import annotations

import grp
import json
import os
import queue
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgeface_runtime.errors import ConfigError, EdgefaceError
from edgeface_runtime.schema import parse, require
from edgeface_runtime.sources.borrowed import send_line, short_address

_LONGEST_LINE, _CLIENT_SECONDS, _READERS = 4096, 2.0, 4


@dataclass(frozen=True)
class Claim:
    name: str | None = None
    badge: str | None = None
    identify: bool = False

    def __post_init__(self) -> None:
        given = (self.name is not None) + (self.badge is not None) + self.identify
        require(given == 1, "a claim", 'has exactly one of "name", "badge" and "identify": true')


@dataclass(frozen=True)
class Loan:
    source: str | None = None


@dataclass(frozen=True)
class Request:
    body: Claim | Loan
    connection: socket.socket
    received: float

    def answer(self, message: dict[str, Any]) -> None:
        _answer(self.connection, message)


def refusal(reason: str, message: object) -> dict[str, Any]:
    return {"accepted": False, "reason": reason, "error": str(message)}


def _answer(connection: socket.socket, message: dict[str, Any]) -> None:
    with connection, suppress(OSError):
        send_line(connection, message)


def _read_line(connection: socket.socket) -> bytes:
    line, end = b"", time.monotonic() + _CLIENT_SECONDS
    while not line.endswith(b"\n") and (part := connection.recv(_LONGEST_LINE)):
        line += part
        require(len(line) <= _LONGEST_LINE and time.monotonic() < end, "a request", "is one short line, sent at once")
    return line


class Listener:
    def __init__(
        self, path: Path, mode: int, group: str | None, kind: type[Claim] | type[Loan], inbox: queue.Queue[Request]
    ) -> None:
        self._path, self._kind, self._inbox, self._closed = path, kind, inbox, False
        self._socket = socket.socket(socket.AF_UNIX)
        try:
            self._bind(mode, group)
        except (OSError, KeyError, EdgefaceError) as error:
            self._socket.close()
            cause = f"socket.group names no group: {group}" if isinstance(error, KeyError) else error
            raise ConfigError(f"cannot listen on {path} (see socket.path and socket.group): {cause}") from None
        for _ in range(_READERS):  # A fixed number, so that a silent client holds up nobody and a flood costs nothing.
            threading.Thread(target=self._accept, name=path.name, daemon=True).start()

    def _bind(self, mode: int, group: str | None) -> None:
        group_id = -1 if group is None else grp.getgrnam(group).gr_gid
        with short_address(self._path) as address:
            if self._path.is_socket():
                with socket.socket(socket.AF_UNIX) as probe:
                    require(probe.connect_ex(address), "another door", "is already running there")
                self._path.unlink()
            self._socket.bind(address)
        # Nobody can connect before listen(), so the mode is in place in time.
        os.chown(self._path, -1, group_id)
        os.chmod(self._path, mode)
        self._socket.listen(16)

    def _accept(self) -> None:
        while not self._closed:
            try:
                connection, _ = self._socket.accept()
            except OSError:
                time.sleep(0.1)
                continue
            try:
                connection.settimeout(_CLIENT_SECONDS)
                body: Any = parse(self._kind, json.loads(_read_line(connection)))
                self._inbox.put_nowait(Request(body, connection, time.monotonic()))
            except queue.Full:
                _answer(connection, refusal("busy", "the door is busy"))
            except (OSError, ValueError, RecursionError, EdgefaceError) as error:
                _answer(connection, refusal("bad_request", f"send one line of JSON ({error})"))

    def close(self) -> None:
        self._closed = True
        self._path.unlink(missing_ok=True)
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()
