"""Each output runs on a thread of its own, so that a slow or dead one never delays a decision."""

from __future__ import annotations

import queue
import threading
import time
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from typing import Any

from edgeface_runtime.common.errors import describe
from edgeface_runtime.door.events import Event
from edgeface_runtime.door.outputs.lines import JsonLines
from edgeface_runtime.door.outputs.output import Output, OutputConfig, Report

_BACKLOG = 256


class Mailbox:
    def __init__(self, output: Output, report: Report) -> None:
        self.output, self._report = output, report
        self._queue: queue.Queue[tuple[float, Event] | None] = queue.Queue(_BACKLOG)
        self._overflow = 0
        self._thread = threading.Thread(target=self._deliver, name=output.name, daemon=True)
        self._thread.start()

    def post(self, event: Event) -> None:
        if self.output.wants(event):
            try:
                self._queue.put_nowait((time.monotonic(), event))
            except queue.Full:
                self._overflow += 1  # The output's own thread reports it, since even that may block.

    def secure(self) -> None:
        try:
            self.output.secure()
        except Exception as error:  # The other outputs must be secured all the same.
            self._complain(f"failed: {describe(error)}")

    def _complain(self, what: str) -> None:
        self._report(self.output.name, f"the {self.output.name} output {what}")

    def _deliver(self) -> None:
        while item := self._queue.get():
            posted, event = item
            if overflow := self._overflow:
                self._overflow -= overflow
                self._complain(f"dropped {overflow} events: too many were waiting")
            if time.monotonic() - posted > self.output.patience:
                self._complain(f"dropped the event {event.kind}: it had waited over {self.output.patience:g} s")
                continue
            try:
                self.output.handle(event)
            except Exception as error:  # One bad delivery must not end the output.
                self._complain(f"failed: {describe(error)}")

    def close(self) -> None:
        self.output.wind_up()
        with suppress(queue.Full):
            self._queue.put_nowait(None)
        self._thread.join(self.output.parting_seconds)
        self.output.close()


class Outputs:
    """All of a door's outputs. Standard output is always one of them."""

    def __init__(self, sections: Iterable[OutputConfig], door: str, report: Report, cleanup: ExitStack) -> None:
        self._mailboxes: list[Mailbox] = []
        for section in sections:
            self._add(Mailbox(section.open(door, report), report), cleanup)
        self._add(Mailbox(JsonLines(door), report), cleanup)

    def _add(self, mailbox: Mailbox, cleanup: ExitStack) -> None:
        self._mailboxes.append(mailbox)
        cleanup.callback(mailbox.close)

    @property
    def parting_seconds(self) -> float:
        return sum(mailbox.output.parting_seconds for mailbox in self._mailboxes)

    def status(self) -> dict[str, Any]:
        return {key: value for mailbox in self._mailboxes for key, value in mailbox.output.status().items()}

    def publish(self, event: Event) -> None:
        for mailbox in self._mailboxes:
            mailbox.post(event)

    def secure(self) -> None:
        for mailbox in self._mailboxes:
            mailbox.secure()
