"""Claims: someone says who they are, and waits for the door's answer."""

from __future__ import annotations

import queue
from pathlib import Path

from edgeface_runtime.common import names
from edgeface_runtime.common.validation import Checked, require
from edgeface_runtime.door.inputs.listener import Listener, Request
from edgeface_runtime.door.journal import Journal

#: A claim that had to wait more seconds is refused: whoever made it may have left.
STALE_SECONDS = 3.0
#: Room for the unknown badges of a flood that come during one frame, beside a real claim.
_MOST_WAITING = 256


class Claim(Checked, frozen=True):
    name: str | None = None
    badge: str | None = None
    identify: bool = False

    def __post_init__(self) -> None:
        given = (self.name is not None) + (self.badge is not None) + self.identify
        require(given == 1, "a claim", 'has exactly one of "name", "badge" and "identify": true')
        if self.name is not None:
            names.tidy(self.name)
        if self.badge is not None:
            names.badge_id(self.badge)


class Claims:
    """The socket's thread reads claims, and the door's own thread takes them from here."""

    def __init__(self, path: Path, group: str | None, journal: Journal) -> None:
        self._waiting: queue.Queue[Request[Claim]] = queue.Queue(_MOST_WAITING)
        self._listener = Listener(path, 0o660, group, Claim, self._admit, journal.refused)

    def _admit(self, request: Request[Claim]) -> bool:
        try:
            self._waiting.put_nowait(request)
        except queue.Full:
            return False
        return True

    def next(self, wait: float = 0) -> Request[Claim] | None:
        try:
            return self._waiting.get(timeout=wait)
        except queue.Empty:
            return None

    def close(self) -> None:
        self._listener.close()
