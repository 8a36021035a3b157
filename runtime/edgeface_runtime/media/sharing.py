"""Sharing the camera of a running door, through a socket beside the store that only its owner can use.

A viewer sends one JSON line, then one byte for each frame. The door answers each with one JSON line, followed for a
frame by its pixels.
"""

from __future__ import annotations

import json
import math
import socket
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import numpy as np

from edgeface_runtime.common.errors import CameraError
from edgeface_runtime.common.files import PathLike
from edgeface_runtime.common.sockets import send_line, short_address, socket_beside
from edgeface_runtime.common.validation import Checked
from edgeface_runtime.media.frames import DEADLINE_SECONDS, Frame
from edgeface_runtime.media.setup import Framed, Framing

SOCKET = "camera"
_FROM_NOW, _NEXT = b"S", b"N"
_STOPPED = "the door stopped sharing its camera"


class ViewRequest(Checked, frozen=True):
    #: The camera that is wanted. None takes whichever the door has.
    source: str | None = None
    #: Whether the viewer will ask the person to move.
    guiding: bool = True


def decline(connection: socket.socket) -> None:
    """The door's answer when it has another camera than the one that is wanted."""
    send_line(connection, {"shared": False})


def share(connection: socket.socket, camera: Framed) -> Iterator[None]:
    """The door's side. Yields after every frame, and ends when the viewer leaves."""
    send_line(connection, {"shared": True, "identity": camera.identity, "framing": msgspec.to_builtins(camera.framing)})
    frames: Iterator[Frame] = iter(())
    while request := connection.recv(1):
        if request == _FROM_NOW:
            frames = camera.source.frames()
        try:
            image, time = next(frames)
        except CameraError as error:
            send_line(connection, {"error": str(error)})
        except StopIteration:
            send_line(connection, {})
        else:
            send_line(connection, {"shape": image.shape, "time": time})
            connection.sendall(image.tobytes())
        yield


class SharedCamera:
    """The viewer's side."""

    def __init__(self) -> None:
        self._connection = socket.socket(socket.AF_UNIX)
        self._connection.settimeout(2 * DEADLINE_SECONDS)
        self._replies: BinaryIO = self._connection.makefile("rb")
        self.identity: str | None = None
        #: The door's. The frames come without it.
        self.framing = Framing()

    @classmethod
    def ask(cls, store: PathLike, source: str | None, guiding: bool) -> SharedCamera | None:
        """None if no door runs on this store, or if it has another camera."""
        path = socket_beside(store, SOCKET)
        if not path.is_socket():
            return None
        camera = cls()
        try:
            if camera._request(path, ViewRequest(source, guiding)):
                return camera
        except ConnectionRefusedError:  # The socket was left by a door that was killed.
            pass
        except (OSError, CameraError) as error:
            camera.close()
            advice = "run this as the door's user" if isinstance(error, PermissionError) else "try again later"
            raise CameraError(f"cannot share the running door's camera ({error}); {advice}") from None
        camera.close()
        return None

    def _request(self, path: Path, request: ViewRequest) -> bool:
        with short_address(path) as address:
            self._connection.connect(address)
        send_line(self._connection, msgspec.structs.asdict(request))
        reply = self._reply()
        self.identity = reply.get("identity")
        self.framing = msgspec.convert(reply.get("framing", {}), Framing)
        return bool(reply.get("shared"))

    def _reply(self) -> dict[str, Any]:
        line = self._replies.readline()
        if not line.endswith(b"\n"):
            raise CameraError(_STOPPED)
        reply: dict[str, Any] = json.loads(line)
        if "error" in reply:
            raise CameraError(reply["error"])
        return reply

    def frames(self) -> Iterator[Frame]:
        try:
            self._connection.sendall(_FROM_NOW)
            while reply := self._reply():
                pixels = self._replies.read(math.prod(reply["shape"]))
                yield Frame(np.frombuffer(pixels, np.uint8).reshape(reply["shape"]), reply["time"])
                self._connection.sendall(_NEXT)
        except (OSError, ValueError):
            raise CameraError(_STOPPED) from None

    def close(self) -> None:
        self._replies.close()
        self._connection.close()
