"""What an attempt leaves in the store: its count towards a lockout, and its entry in the audit trail."""

from __future__ import annotations

import math
from contextlib import suppress
from typing import NamedTuple

from edgeface_runtime.access.lockout import Lockout
from edgeface_runtime.common.errors import CameraError, StoreError, UnknownPersonError, describe
from edgeface_runtime.matching.decision import Decision
from edgeface_runtime.store.audit import Record
from edgeface_runtime.store.store import Store


class Occasion(NamedTuple):
    """Where a decision is asked for."""

    #: How it was asked for, in the audit trail's words.
    source: str
    #: The camera's identity, if it is known.
    camera: str | None = None
    door: str | None = None

    def entry(self, decision: Decision) -> Record:
        return Record(
            event="accepted" if decision.accepted else "rejected",
            name=decision.name,
            reason=decision.reason,
            score=decision.score,
            door=self.door,
            source=self.source,
            threshold=decision.threshold,
            liveness=decision.liveness,
        )

    def fault(self, name: str | None, error: BaseException) -> Record:
        """The entry of an attempt that came to no decision."""
        if isinstance(error, UnknownPersonError):  # The name may be anything that a visitor typed.
            return Record("rejected", None, "unknown_person", door=self.door, source=self.source)
        reason = "camera_fault" if isinstance(error, CameraError) else "error"
        return Record("rejected", name, reason, door=self.door, source=self.source, detail=describe(error))


class AttemptRecord:
    def __init__(self, store: Store, name: str | None, occasion: Occasion) -> None:
        self._store, self._name, self._occasion = store, name, occasion
        self._lockout = Lockout(store, name)

    def refusal(self) -> Decision | None:
        """The decision, if the name is locked out."""
        return self._refusal_by([self._lockout])

    def _refusal_by(self, lockouts: list[Lockout]) -> Decision | None:
        seconds = max(lockout.seconds_left() for lockout in lockouts)
        return Decision.locked_out(self._name, math.ceil(seconds)) if seconds else None

    def settle(self, decision: Decision, matched: str | None) -> Decision:
        """A decision stands only once it is on record, so a store that cannot count failures accepts nobody.

        `identify`'s own locks are short, so a photo or a replay also counts against the person whom it `matched`.
        """
        lockouts = [self._lockout]
        if matched and self._name is None:
            lockouts.append(Lockout(self._store, matched))
        with self._store.transaction():
            refusal = self._refusal_by(lockouts) if decision.accepted else None  # Others may have failed meanwhile.
            decision = decision if refusal is None else refusal
            for lockout in lockouts:
                if decision.accepted:
                    lockout.clear()
                elif decision.counts_as_failure:
                    lockout.count_failure()
            self._store.audit.record(self._occasion.entry(decision))
        return decision

    def abandon(self, so_far: Decision) -> None:
        """Pulling the plug does not spare a judged face its failure."""
        if so_far.counts_as_failure:
            with suppress(StoreError):
                self._lockout.count_failure()
