"""What a door has to put on record besides its decisions: refused claims, outages and failed outputs."""

from __future__ import annotations

import logging
import math
import threading
import time

from msgspec.structs import replace

from edgeface_runtime.common.errors import StoreError
from edgeface_runtime.store.audit import Record
from edgeface_runtime.store.store import Store

log = logging.getLogger("edgeface")
#: While the store cannot be written, at most this many different entries wait for it.
_MOST_WAITING = 1000
#: Beyond this many, unknown badges lose their ids, so that a flood of them leaves room for everything else.
_MOST_WITH_IDS = 50
_REPEAT_SECONDS = 60
_EXPIRY_SECONDS = 600


class Journal:
    """Any thread may note something. The door's own thread writes it, and alike entries cost one write together."""

    def __init__(self, door: str, log_days: float | None) -> None:
        self._door, self._log_days = door, log_days
        self._next_expiry = -math.inf
        self._lock = threading.Lock()
        #: When each first happened, and how often.
        self._waiting: dict[Record, tuple[float, int]] = {}
        self._warned: dict[str, tuple[str, float]] = {}

    def note(self, record: Record) -> None:
        self._add(record, time.time(), 1)

    def _add(self, record: Record, when: float, count: int) -> None:
        with self._lock:
            if record.name is None and len(self._waiting) >= _MOST_WITH_IDS:
                record = replace(record, badge=None)
            if record in self._waiting or len(self._waiting) < _MOST_WAITING:
                first, earlier = self._waiting.get(record, (when, 0))
                self._waiting[record] = min(first, when), earlier + count

    def refused(self, reason: str) -> None:
        """A claim that the door did not get to read."""
        self.note(Record("rejected", reason=reason, door=self._door, source="claim"))

    def happened(self, event: str, reason: str | None = None, detail: str | None = None) -> None:
        self.note(Record(event, reason=reason, door=self._door, detail=detail))

    def output_failed(self, output: str, message: str) -> None:
        """A message that keeps coming is printed once a minute, and counted in the audit trail."""
        now = time.monotonic()
        if (last := self._warned.get(output)) is None or last[0] != message or now - last[1] > _REPEAT_SECONDS:
            self._warned[output] = message, now
            log.warning("%s", message)
        self.happened("output_fault", output, message)

    def roster_notice(self, message: str) -> None:
        log.warning("%s", message)
        self.happened("roster", detail=message)

    def expire(self, store: Store) -> None:
        """Call it often. It acts every few minutes."""
        if self._log_days and time.monotonic() >= self._next_expiry:
            store.audit.expire(self._log_days)
            self._next_expiry = time.monotonic() + _EXPIRY_SECONDS

    def write(self, store: Store) -> None:
        """Raises if the store cannot take the entries. They then wait for the next call."""
        with self._lock:
            waiting, self._waiting = self._waiting, {}
        if not waiting:
            return
        try:
            store.require_file()
            with store.transaction():
                for record, (when, count) in waiting.items():
                    store.audit.record(record, when, count)
        except StoreError:
            for record, (when, count) in waiting.items():
                self._add(record, when, count)
            raise
