"""What an admin can do to a running door. The pages and the API both call this, and it calls what the commands do."""

from __future__ import annotations

import shutil
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import msgspec

from edgeface_runtime.common.errors import EdgefaceError, ModelError, UnknownPersonError
from edgeface_runtime.common.sockets import exchange, socket_beside
from edgeface_runtime.diagnostics import status
from edgeface_runtime.door.inputs import opener
from edgeface_runtime.door.inputs.claims import STALE_SECONDS, Claim
from edgeface_runtime.door.web.config import Brief
from edgeface_runtime.members import editing, removal
from edgeface_runtime.store.audit import Record
from edgeface_runtime.store.store import Store

if TYPE_CHECKING:
    from edgeface_runtime.diagnostics.doctor import Findings
    from edgeface_runtime.model.stage import Stage
    from edgeface_runtime.verifier import Verifier

#: After each change the store is left alone for this long, so that the door gets its turn to write.
_PAUSE_SECONDS = 0.05
#: Longer than any attempt, with its challenge.
_ANSWER_SECONDS = 90.0


class BusyError(EdgefaceError):
    """The same request may work in a moment."""


class Caller:
    """Who has made a request, and whether they are still waiting for it."""

    def __init__(self, actor: str, address: str) -> None:
        self.actor, self.address = actor, address
        self.arrived = time.monotonic()
        self.has_left = threading.Event()

    def require_waiting(self) -> None:
        """A door must not open after the person has left."""
        if self.has_left.is_set() or time.monotonic() - self.arrived > STALE_SECONDS:
            raise BusyError("the door was busy; try again")


@contextmanager
def in_turn(lock: threading.Lock, seconds: float, busy: str) -> Iterator[None]:
    if not lock.acquire(timeout=seconds):
        raise BusyError(busy)
    try:
        yield
    finally:
        lock.release()


class Desk:
    """The store and the model open on first use, so that the rest of the page can say what is wrong with them."""

    def __init__(self, brief: Brief) -> None:
        self.brief = brief
        self._store: Store | None = None
        self._verifier: Verifier | None = None
        self._loading, self._writing, self._claiming, self._examining = (threading.Lock() for _ in range(4))

    @property
    def store(self) -> Store:
        self._store = self._store or Store(self.brief.store)
        self._store.require_file()
        return self._store

    @property
    def verifier(self) -> Verifier:
        with self._loading:
            from edgeface_runtime.verifier import Verifier

            self._verifier = self._verifier or Verifier(self.brief.model, self.brief.store)
        return self._verifier

    @property
    def stages(self) -> Sequence[Stage]:
        """A broken model must not keep anyone from being listed or removed."""
        with suppress(ModelError):
            return self.verifier.model.stages
        return ()

    @contextmanager
    def writing(self) -> Iterator[Store]:
        with self._writing:
            store = self.store
            try:
                yield store
            finally:
                time.sleep(_PAUSE_SECONDS)

    def status(self) -> dict[str, Any]:
        return status.status(self.brief.store)

    def is_free(self, badge: str) -> bool:
        with suppress(UnknownPersonError):
            return not self.store.people.badge_holder(badge)
        return True

    def warnings(self) -> list[str]:
        """After a change to the people."""
        return status.undelivered(self.store)

    def add(self, name: str, badges: Sequence[str], badge_only: bool) -> editing.Edited:
        with self.writing() as store:
            return editing.add(store, name, badges, badge_only)

    def edit(self, name: str, changes: editing.Changes) -> editing.Edited:
        with self.writing() as store:
            return editing.edit(store, name, changes)

    def drop_sample(self, name: str, picture: str) -> editing.Edited:
        """By its picture, since the numbers move up when one is dropped."""
        with self.writing() as store, store.editing():
            numbers = [sample.number for sample in store.samples.of(name) if sample.picture == picture]
            return editing.edit(store, name, editing.Changes(drop_samples=numbers))

    def remove(self, name: str, erase: bool) -> removal.Removal:
        with self.writing() as store:
            return removal.remove(store, name, self.stages, erase)

    def unlock(self, name: str | None) -> str | None:
        """Returns the name as it is stored. None is everyone."""
        with self.writing() as store:
            return store.lockouts.unlock(name)

    def backup(self, caller: Caller) -> BinaryIO:
        """An open file with no name, so nothing is left of it once it is sent."""
        path = self.brief.download_folder / "backup.db"
        with self.writing() as store:
            try:
                path.parent.mkdir(0o700, exist_ok=True)
                store.backup(path)
                store.audit.record(Record("backed_up", detail=f"downloaded by {caller.address}"))
                return path.open("rb")
            finally:
                shutil.rmtree(path.parent, ignore_errors=True)

    def examine(self) -> Findings:
        from edgeface_runtime.diagnostics.doctor import examine
        from edgeface_runtime.media.setup import CameraSetup

        brief = self.brief
        with in_turn(self._examining, 15, "the checks are running already"):
            return examine(brief.model, brief.store, None, CameraSetup(), camera_name=brief.camera_name, is_gentle=True)

    def open_now(self, caller: Caller) -> None:
        if not self.brief.can_open:
            raise EdgefaceError("nothing would open: door.toml has no [relay], no [mqtt] and no hook for open_now")
        if not self.brief.has_lock and (problem := (self.status()["broker"] or {}).get("problem")):
            raise BusyError(f"nothing would open: {problem}")
        order = opener.Order(caller.actor, caller.address, caller.arrived)
        with self.writing():
            caller.require_waiting()
            answer = _ask(socket_beside(self.brief.store, opener.SOCKET), order)
        if "error" in answer:
            raise BusyError(answer["error"])

    def claim(self, claim: Claim, caller: Caller) -> dict[str, Any]:
        """One at a time, so that they cannot crowd out a badge reader's."""
        with in_turn(self._claiming, STALE_SECONDS, "the door was busy; claim again"):
            caller.require_waiting()
            return _ask(Path(self.brief.claims), claim)


def _ask(socket: Path, request: msgspec.Struct) -> dict[str, Any]:
    try:
        return exchange(socket, msgspec.structs.asdict(request), _ANSWER_SECONDS)
    except (OSError, ValueError):
        raise BusyError("the door does not answer") from None
