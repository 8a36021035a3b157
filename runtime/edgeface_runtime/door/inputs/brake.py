"""Slowing a flood of refused claims, without holding up anybody else's."""

from __future__ import annotations

import queue
import threading
import time
from typing import Any

from edgeface_runtime.door.inputs.claims import Claim
from edgeface_runtime.door.inputs.listener import Request

#: So many refusals may come at once, and one more each second, before they count as a flood.
_BURST = 20
_PAUSE_SECONDS, _MOST_HELD = 0.1, 128


class Brake:
    def __init__(self) -> None:
        self._allowance, self._updated = float(_BURST), time.monotonic()
        self._held: queue.Queue[tuple[Request[Claim], dict[str, Any]]] = queue.Queue(_MOST_HELD)
        self._thread = threading.Thread(target=self._release, name="brake", daemon=True)

    @property
    def is_engaged(self) -> bool:
        now = time.monotonic()
        self._allowance = min(_BURST, self._allowance + now - self._updated)
        self._updated = now
        return self._allowance < 1

    def is_flood(self) -> bool:
        """Count one more refusal."""
        if self.is_engaged:
            return True
        self._allowance -= 1
        return False

    def answer_slowly(self, request: Request[Claim], answer: dict[str, Any]) -> None:
        if not self._thread.is_alive():
            self._thread.start()
        try:
            self._held.put_nowait((request, answer))
        except queue.Full:
            request.connection.close()

    def _release(self) -> None:
        while True:
            request, answer = self._held.get()
            time.sleep(_PAUSE_SECONDS)
            request.answer(answer)
