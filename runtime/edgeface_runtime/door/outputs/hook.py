"""A command run for each chosen event, without a shell."""

from __future__ import annotations

import json
import math
import os
import re
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from edgeface_runtime.common.errors import EdgefaceError
from edgeface_runtime.common.validation import Text, require
from edgeface_runtime.door.events import KINDS, OPENING, Accepted, Event, Stopped
from edgeface_runtime.door.outputs.output import Output, OutputConfig, Report

_LONGEST_TIMEOUT = 600
#: When the door stops, a hook that SIGTERM would kill outright first gets this long to finish by itself.
_UNPREPARED_SECONDS = 10.0
#: After its time-out a hook has this long to act on SIGTERM.
_LAST_SECONDS = 2.0
_POLL_SECONDS = 0.05


class HookConfig(OutputConfig, frozen=True):
    command: tuple[Text, ...]
    events: tuple[str, ...] = (Accepted.kind,)
    timeout: float = 10.0

    def __post_init__(self) -> None:
        require(self.command and self.command[0], "command", "must name a program")
        require(set(self.events) <= set(KINDS), "events", f"must be among {', '.join(KINDS)}")
        require(0 < self.timeout <= _LONGEST_TIMEOUT, "timeout", f"must be above 0 and at most {_LONGEST_TIMEOUT}")

    def within(self, folder: Path) -> HookConfig:
        program, *arguments = self.command
        return replace(self, command=(str(folder / program), *arguments)) if "/" in program else self

    def open(self, door: str, report: Report) -> Output:
        return Hook(self, door)


def _handles_sigterm(process: subprocess.Popen[bytes]) -> bool:
    with suppress(OSError):
        masks = re.findall(r"Sig(?:Cgt|Ign):\s*(\w+)", Path(f"/proc/{process.pid}/status").read_text(errors="replace"))
        return any(int(mask, 16) >> (signal.SIGTERM - 1) & 1 for mask in masks)
    return False


def _signal(process: subprocess.Popen[bytes], number: int) -> None:
    """To the hook and whatever it has started."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, number)


class Hook(Output):
    name = "hook"
    patience = 5.0

    def __init__(self, config: HookConfig, door: str) -> None:
        require(shutil.which(config.command[0]), "hook.command", f"names {config.command[0]}, which is not a program")
        self._config, self._door = config, door
        self._stopped_at = math.inf
        # The running hook, and one more for `stopped` if it has not waited too long.
        self.parting_seconds = self.patience + config.timeout + 2 * _LAST_SECONDS

    def wants(self, event: Event) -> bool:
        return event.kind in self._config.events

    def wind_up(self) -> None:
        self._stopped_at = time.monotonic()

    def handle(self, event: Event) -> None:
        program = self._config.command[0]
        if isinstance(event, OPENING) and self._stopped_at < math.inf:
            raise EdgefaceError(f"the door is stopping, so the event {event.kind} was dropped")
        content = event.to_json(self._door)
        environment = {key: value for key, value in os.environb.items() if key != b"NOTIFY_SOCKET"}
        for key in ("door", "event", "name", "reason", "prompt"):
            environment[f"EDGEFACE_{key.upper()}".encode()] = (content.get(key) or "").encode()
        # Its output goes to standard error, which keeps the JSON lines clean.
        with subprocess.Popen(
            self._config.command, stdin=subprocess.PIPE, stdout=2, env=environment, start_new_session=True
        ) as process:
            assert process.stdin
            with suppress(BrokenPipeError), process.stdin:  # A line fits into the pipe, read or not.
                process.stdin.write(json.dumps(content).encode() + b"\n")
            if not self._finishes(process, warn=not isinstance(event, Stopped)):
                _signal(process, signal.SIGTERM)
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_LAST_SECONDS)
                _signal(process, signal.SIGKILL)
                raise EdgefaceError(f"{program} ran for more than {self._config.timeout:g} s and was stopped")
        if process.returncode:
            raise EdgefaceError(f"{program} ended with status {process.returncode}")

    def _finishes(self, process: subprocess.Popen[bytes], warn: bool) -> bool:
        """Wait until its time-out. With `warn`, send it SIGTERM once if the door stops meanwhile."""
        deadline = time.monotonic() + self._config.timeout
        while time.monotonic() < deadline:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_SECONDS)
                return True
            stopped_for = time.monotonic() - self._stopped_at
            # A script that opens a lock, sleeps and shuts it would otherwise die with the lock open.
            if warn and stopped_for >= 0 and (_handles_sigterm(process) or stopped_for > _UNPREPARED_SECONDS):
                _signal(process, signal.SIGTERM)
                warn = False
        return False
