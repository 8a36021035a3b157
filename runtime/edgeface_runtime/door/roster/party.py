"""What a source and a follower share: a thread, and a connection to the store, apart from the door's own."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from edgeface_runtime.common.errors import describe
from edgeface_runtime.door.outputs.broker import BrokerConfig
from edgeface_runtime.door.roster.channel import Channel, DisconnectedError, Message
from edgeface_runtime.door.roster.config import RosterConfig
from edgeface_runtime.door.roster.keys import Keys
from edgeface_runtime.door.roster.messages import Codec
from edgeface_runtime.model.model import Model
from edgeface_runtime.store.roster import RosterState
from edgeface_runtime.store.store import Store

_PAUSE_SECONDS, _PARTING_SECONDS = 1.0, 5.0


class Party(ABC):
    #: The most seconds between two steps.
    tick: float

    def __init__(
        self,
        config: RosterConfig,
        broker: BrokerConfig,
        door: str,
        store_path: str,
        model: Model,
        report: Callable[[str], None],
    ) -> None:
        keys, is_source = Keys(config.key_file, config.role), config.role == "source"
        self._config, self._door, self._model, self._report = config, door, model, report
        self._codec, self._store = Codec(keys), Store(store_path)
        max_age = None if is_source else config.max_age_hours
        self._part = RosterState(config.role, broker.host, keys.id, door if is_source else None, max_age)
        self._store.roster.join(self._part)
        self._problems: dict[str, str] = {}
        self._stop = threading.Event()
        self._channel = Channel(broker, door, self._topics())
        self._start_afresh()
        self._thread = threading.Thread(target=self._run, name="roster", daemon=True)

    def start(self) -> None:
        self._thread.start()

    @abstractmethod
    def _topics(self) -> list[str]:
        """Those that it listens to."""

    @abstractmethod
    def _start_afresh(self) -> None:
        """Forget what was under way. It comes first, and again after every fault."""

    @abstractmethod
    def _take(self, messages: Sequence[Message]) -> None: ...

    @abstractmethod
    def _step(self) -> None:
        """Only while there is a connection."""

    def _is_busy(self) -> bool:
        return False

    def _run(self) -> None:
        while not self._stop.is_set():
            try:
                is_up = self._channel.connection.is_up
                messages = self._channel.receive(0 if is_up and self._is_busy() else self.tick)
                self._keep_part()
                self._take(messages)
                if is_up and not self._stop.is_set():
                    self._step()
                self._set_problem("fault", None)
            except Exception as error:  # Whatever it is, the door goes on deciding from its store.
                if not isinstance(error, DisconnectedError):
                    self._set_problem("fault", f"the roster is held up: {describe(error)}")
                    self._stop.wait(_PAUSE_SECONDS)
                self._start_afresh()
        self._store.close()

    def _keep_part(self) -> None:
        """Another file may have been copied over the store."""
        self._store.require_file()
        state = self._store.roster.state()
        if state is None or replace(state, source=self._part.source, confirmed=None, followers={}) != self._part:
            self._store.roster.join(self._part)

    def _set_problem(self, key: str, problem: str | None) -> None:
        """`status` shows it until it is cleared, and the audit trail has it once."""
        if problem and problem != self._problems.get(key):
            self._report(problem)
        others = {other: text for other, text in self._problems.items() if other != key}
        self._problems = others | {key: problem} if problem else others

    def status(self) -> dict[str, Any]:
        """Any thread may call it."""
        problems = [*filter(None, [self._channel.connection.problem]), *self._problems.values()]
        return {"connected": self._channel.connection.is_up, "problems": problems}

    def close(self) -> None:
        self._stop.set()
        self._channel.close()
        if self._thread.is_alive():
            self._thread.join(_PARTING_SECONDS)
