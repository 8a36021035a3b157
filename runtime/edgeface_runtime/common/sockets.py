"""Unix sockets that carry lines of JSON."""

from __future__ import annotations

import json
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from edgeface_runtime.common.files import PathLike


def socket_beside(store: PathLike, purpose: str) -> Path:
    """Where a running door listens, for a command that knows only its store."""
    store = Path(store).resolve()
    return store.with_name(f"{store.name}.{purpose}")


@contextmanager
def short_address(path: Path) -> Iterator[str]:
    """A Unix socket's address holds only 107 bytes, so reach it through a descriptor of its folder."""
    folder = os.open(path.parent, os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)


def send_line(connection: socket.socket, message: dict[str, Any]) -> None:
    connection.sendall(json.dumps(message).encode() + b"\n")


def exchange(path: Path, message: dict[str, Any], seconds: float) -> dict[str, Any]:
    """One line there and one back. Raises OSError, or ValueError if the answer is cut short."""
    with socket.socket(socket.AF_UNIX) as connection, short_address(path) as address:
        connection.settimeout(seconds)
        connection.connect(address)
        send_line(connection, message)
        with connection.makefile("rb") as replies:
            answer: dict[str, Any] = json.loads(replies.readline())
    return answer
