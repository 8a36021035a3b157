"""Commands that share the door's camera. Each has a thread of its own, so the door goes on deciding."""

from __future__ import annotations

import socket
import threading
import time
from contextlib import suppress

from edgeface_runtime.common.files import PathLike
from edgeface_runtime.common.sockets import socket_beside
from edgeface_runtime.door.inputs.listener import Listener, Request
from edgeface_runtime.media import sharing
from edgeface_runtime.media.frames import LONGEST_TIMEOUT
from edgeface_runtime.media.setup import Framed
from edgeface_runtime.media.sharing import ViewRequest

_MOST_VIEWERS = 8
#: A viewer that asks for no frame for this long has hung, and none needs the camera for longer than an enrolment.
_SILENCE_SECONDS, _LONGEST_SECONDS = 15.0, LONGEST_TIMEOUT + 20


class Viewers:
    def __init__(self, store: PathLike, address: str, camera: Framed) -> None:
        self._address, self._camera = address, camera
        self._lock = threading.Lock()
        self._present: set[Request[ViewRequest]] = set()
        self._listener = Listener(socket_beside(store, sharing.SOCKET), 0o600, None, ViewRequest, self._admit)

    @property
    def guiding(self) -> bool:
        """Whether a command is asking someone at the camera to move."""
        with self._lock:
            return any(request.body.guiding for request in self._present)

    def _admit(self, request: Request[ViewRequest]) -> bool:
        if request.body.source not in (None, self._address):
            with request.connection, suppress(OSError):
                sharing.decline(request.connection)
            return True
        with self._lock:
            if len(self._present) == _MOST_VIEWERS:
                request.answer({"error": f"{_MOST_VIEWERS} commands share it already"})
                return True
            self._present.add(request)
        threading.Thread(target=self._serve, args=[request], name="viewer", daemon=True).start()
        return True

    def _serve(self, request: Request[ViewRequest]) -> None:
        deadline = time.monotonic() + _LONGEST_SECONDS
        try:
            with request.connection as connection, suppress(OSError):
                connection.settimeout(_SILENCE_SECONDS)
                for _ in sharing.share(connection, self._camera):
                    if time.monotonic() > deadline:
                        break
        finally:
            with self._lock:
                self._present.remove(request)

    def close(self) -> None:
        self._listener.close()
        with self._lock:
            for request in self._present:
                with suppress(OSError):  # Its thread then finds the viewer gone, and ends.
                    request.connection.shutdown(socket.SHUT_RDWR)
