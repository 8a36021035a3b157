"""A command run for each chosen event, without a shell."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import suppress

from edgeface_runtime.door.config import HookConfig
from edgeface_runtime.door.events import Event
from edgeface_runtime.door.outputs.base import Output
from edgeface_runtime.errors import EdgefaceError
from edgeface_runtime.schema import require


class Hook(Output):
    patience = 5.0

    def __init__(self, config: HookConfig) -> None:
        require(shutil.which(config.command[0]), "hook.command", f"names {config.command[0]}, which is not a program")
        self._config = config
        self._running: subprocess.Popen[bytes] | None = None

    def handle(self, event: Event) -> None:
        if event["event"] not in self._config.events:
            return
        environment = {key: value for key, value in os.environb.items() if key != b"NOTIFY_SOCKET"}
        for key in ("door", "event", "name", "reason", "prompt"):
            environment[f"EDGEFACE_{key.upper()}".encode()] = (event.get(key) or "").encode()
        command = self._config.command
        # Its output goes to standard error, which keeps the JSON lines clean.
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=2, env=environment, start_new_session=True
        ) as process:
            self._running = process
            try:
                process.communicate(json.dumps(event).encode() + b"\n", self._config.timeout)
            except subprocess.TimeoutExpired:
                self.close()
                raise EdgefaceError(
                    f"{command[0]} ran for more than {self._config.timeout:g} s and was stopped"
                ) from None
        if process.returncode:
            raise EdgefaceError(f"{command[0]} ended with status {process.returncode}")

    def close(self) -> None:
        if self._running and self._running.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self._running.pid, signal.SIGKILL)
