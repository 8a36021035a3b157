"""Each output runs on a thread of its own, so that a slow or dead one never delays a decision."""

from __future__ import annotations

import importlib
import logging
import math
import queue
import threading
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from types import ModuleType

from edgeface_runtime.door.events import Event
from edgeface_runtime.errors import ConfigError

log = logging.getLogger("edgeface")
_BACKLOG = 256


class Output(ABC):
    #: An event that has waited longer is dropped: a door must not open after the person has left.
    patience = math.inf

    @abstractmethod
    def handle(self, event: Event) -> None: ...

    def secure(self) -> None:  # noqa: B027
        """Called from the door's own thread on an error or a stop. Must not block."""

    def close(self) -> None:  # noqa: B027
        """Release what the output holds."""


def extra(module: str, section: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise ConfigError(f'[{section}] needs {module}; in the edgeface checkout, run: pip install ".[door]"') from None


class Mailbox:
    def __init__(self, output: Output) -> None:
        self.output = output
        self._queue: queue.Queue[tuple[float, Event] | None] = queue.Queue(_BACKLOG)
        self._thread = threading.Thread(target=self._deliver, name=type(output).__name__, daemon=True)
        self._thread.start()

    def post(self, event: Event) -> None:
        with suppress(queue.Full):
            self._queue.put_nowait((time.monotonic(), event))

    def _deliver(self) -> None:
        while item := self._queue.get():
            posted, event = item
            try:
                if time.monotonic() - posted <= self.output.patience:
                    self.output.handle(event)
            except Exception as error:  # One bad delivery must not end the output.
                log.warning("the %s output failed: %s", self._thread.name, error)

    def close(self) -> None:
        with suppress(queue.Full):
            self._queue.put_nowait(None)
        self._thread.join(1)
        self.output.close()
