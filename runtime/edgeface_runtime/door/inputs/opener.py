"""The page's "open now". It has a thread of its own, so no attempt or lost camera holds it up."""

from __future__ import annotations

import time

from edgeface_runtime.common.errors import EdgefaceError
from edgeface_runtime.common.sockets import socket_beside
from edgeface_runtime.common.validation import Checked
from edgeface_runtime.door.events import OpenNow
from edgeface_runtime.door.inputs.claims import STALE_SECONDS
from edgeface_runtime.door.inputs.listener import Listener, Request
from edgeface_runtime.door.outputs.mailbox import Outputs
from edgeface_runtime.store.audit import Record
from edgeface_runtime.store.store import Store

SOCKET = "open"


class Order(Checked, frozen=True):
    #: Who asks, and from which address, for the audit trail.
    actor: str
    address: str
    #: When they asked, on the monotonic clock, which every process shares.
    asked: float


class Opener:
    def __init__(self, door: str, store: Store, outputs: Outputs) -> None:
        self._door, self._store, self._outputs = door, store, outputs
        self._listener = Listener(socket_beside(store.path, SOCKET), 0o600, None, Order, self._open)

    def _open(self, request: Request[Order]) -> bool:
        try:
            self._record(request.body)
        except EdgefaceError as error:
            request.answer({"error": f"the door stays shut: {error}"})
        else:
            self._outputs.publish(OpenNow())
            request.answer({"opened": True})
        return True

    def _record(self, order: Order) -> None:
        """As with a face, the door opens only once that is on record. By then, the visitor may have left."""
        audit, when = self._store.audit, time.time()
        self._store.require_file()
        audit.record(Record(OpenNow.kind, door=self._door, source=order.actor, detail=f"from {order.address}"), when)
        if time.monotonic() - order.asked > STALE_SECONDS:
            audit.turn_into_fault(OpenNow.kind, when, "open now was dropped, since the store held it up")
            raise EdgefaceError("the store was busy; try again")

    def close(self) -> None:
        self._listener.close()
