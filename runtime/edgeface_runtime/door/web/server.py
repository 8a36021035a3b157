"""The page's process. The door starts it with the port's descriptor, and it leaves when nobody is watching."""

from __future__ import annotations

import faulthandler
import logging
import os
import socket
import sys
import threading
import time

import msgspec
import uvicorn

from edgeface_runtime.common.errors import EdgefaceError
from edgeface_runtime.door.web.app import HEADERS, build
from edgeface_runtime.door.web.config import Brief

#: A process whose loop stands still for this long ends itself, and the door starts another.
_HUNG_SECONDS = 60
#: An open connection may yet bring a request, but a silent one does not keep the process for longer than this.
_SILENT_SECONDS = 30
_MOST_CONNECTIONS = 512


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, patience: float) -> None:
        super().__init__(config)
        self._patience = patience
        self._requests, self._busy_at = 0, time.monotonic()

    async def on_tick(self, counter: int) -> bool:
        if counter % 50 == 0:
            faulthandler.dump_traceback_later(_HUNG_SECONDS, exit=True)
        return await super().on_tick(counter) or self._is_unwatched()

    def _is_unwatched(self) -> bool:
        state = self.server_state
        if state.tasks or state.total_requests != self._requests:
            self._requests, self._busy_at = state.total_requests, time.monotonic()
        return time.monotonic() - self._busy_at > self._patience + (_SILENT_SECONDS if state.connections else 0)


def _configure(brief: Brief) -> uvicorn.Config:
    certificate = brief.web.cert_file
    if brief.web.uses_tls and not certificate:
        from edgeface_runtime.door.web.certificate import own_certificate

        certificate = str(own_certificate(brief))
    return uvicorn.Config(
        build(brief),
        loop="asyncio",
        http="h11",
        ws="none",
        lifespan="off",
        ssl_certfile=certificate,
        ssl_keyfile=brief.web.key_file,
        headers=HEADERS,
        server_header=False,
        proxy_headers=False,  # Or a guesser could give each try another address.
        limit_concurrency=_MOST_CONNECTIONS,
        timeout_graceful_shutdown=1,
        log_config=None,
        log_level="error",  # A visitor's bad requests must not fill the system's journal.
        access_log=False,
    )


def _leave_with_the_door() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def main() -> None:
    descriptor, patience = sys.argv[1:]
    logging.basicConfig(format="web: %(message)s", level=logging.ERROR)
    brief = msgspec.json.decode(sys.stdin.buffer.readline(), type=Brief)
    threading.Thread(target=_leave_with_the_door, daemon=True).start()
    try:
        _Server(_configure(brief), float(patience)).run([socket.socket(fileno=int(descriptor))])
    except EdgefaceError as error:
        print(error)  # The door reports it.
        sys.exit(error.exit_code)
    except KeyboardInterrupt:  # At a terminal it reaches the door too.
        pass
    os._exit(0)  # The port must not wait while the libraries are unloaded.


if __name__ == "__main__":
    main()
