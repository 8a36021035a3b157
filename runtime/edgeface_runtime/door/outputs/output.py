"""What every output is: a section of door.toml, and something that handles events."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any

from edgeface_runtime.common.validation import Checked
from edgeface_runtime.door.events import Event

#: Takes the output's name and what went wrong. Any thread may call it.
Report = Callable[[str, str], None]


class Output(ABC):
    #: What messages call it.
    name: str
    #: An event that has waited more seconds is dropped: a door must not open after the person has left.
    patience = math.inf
    #: How long it may take over its last events when the door stops.
    parting_seconds = 1.0

    def wants(self, event: Event) -> bool:
        return True

    @abstractmethod
    def handle(self, event: Event) -> None:
        """Called on the output's own thread, so it may take its time."""

    def status(self) -> dict[str, Any]:
        """What it adds to `edgeface status`. Any thread may call it."""
        return {}

    def secure(self) -> None:  # noqa: B027
        """Called from the door's thread on an error or a stop. Must not block."""

    def wind_up(self) -> None:  # noqa: B027
        """Called from the door's thread before it waits for the last events. Must not block."""

    def close(self) -> None:  # noqa: B027
        """Release what the output holds."""


class OutputConfig(Checked, frozen=True):
    def open(self, door: str, report: Report) -> Output:
        raise NotImplementedError

    def within(self, folder: Path) -> OutputConfig:
        """With its relative paths counted from that folder."""
        return self
