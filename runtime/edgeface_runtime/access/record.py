"""What an attempt leaves in the store: its count towards a lockout, and its entry in the audit trail."""

from __future__ import annotations

import math
from contextlib import suppress
from typing import NamedTuple

from msgspec import structs

from edgeface_runtime.access import rules
from edgeface_runtime.access.lockout import Lockout
from edgeface_runtime.common.errors import CameraError, StoreError, UnknownPersonError, describe
from edgeface_runtime.matching.decision import REASONS, Decision
from edgeface_runtime.store.audit import TRY, Record
from edgeface_runtime.store.store import Store


class Occasion(NamedTuple):
    """Where a decision is asked for."""

    #: How it was asked for, in the audit trail's words.
    source: str
    #: The camera's identity, if it is known.
    camera: str | None = None
    door: str | None = None
    #: The badge that made the claim, if one did.
    badge: str | None = None

    def entry(self, decision: Decision) -> Record:
        return Record(
            event="accepted" if decision.accepted else "rejected",
            name=decision.name or decision.matched,
            reason=decision.reason,
            score=decision.score,
            door=self.door,
            source=self.source,
            threshold=decision.threshold,
            liveness=decision.liveness,
            quality=decision.quality,
            badge=self.badge,
            detail=None if decision.accepted else _explanation(decision),
        )

    def fault(self, name: str | None, error: BaseException) -> Record:
        """The entry of an attempt that came to no decision."""
        entry = Record("rejected", door=self.door, source=self.source, badge=self.badge)
        if isinstance(error, UnknownPersonError):  # The name may be anything that a visitor typed.
            badge = None if name else self.badge  # With both, its holder was removed during the attempt.
            detail = f"nobody has this {'badge' if self.badge else 'name'}"
            if self.source == "hands-free":
                detail = "nobody is enrolled"
            return structs.replace(entry, reason="unknown_person", detail=detail, badge=badge)
        reason = "camera_fault" if isinstance(error, CameraError) else "error"
        return structs.replace(entry, name=name, reason=reason, detail=describe(error))


def _explanation(decision: Decision) -> str:
    if decision.quality in (None, decision.reason) or decision.rule:
        return decision.message
    return f"{decision.message}; in the poor frames, mostly: {REASONS[str(decision.quality)].message}"


class AttemptRecord:
    def __init__(self, store: Store, name: str | None, occasion: Occasion) -> None:
        self._store, self._name, self._occasion = store, name, occasion

    def at_once(self) -> Decision | None:
        """The outcome, if it needs no frame: the person has no face stored, or the name is locked out."""
        faceless = rules.without_face(self._store, self._name, self._occasion.badge)
        return self._refusal_by(self._lockouts(None)) if faceless is None else faceless

    def _lockouts(self, matched: str | None) -> list[Lockout]:
        """`identify`'s own locks are short, so a photo or a replay also counts against the person whom it `matched`."""
        counted = dict.fromkeys([self._name, matched or self._name])
        return [Lockout(self._store, name) for name in counted if name is None or self._store.people.find(name)]

    def _counted(self, lockouts: list[Lockout]) -> list[Lockout]:
        """A try opens nothing, so it neither locks anybody out nor clears their count."""
        return [] if self._occasion.source == TRY else lockouts

    def _refusal_by(self, lockouts: list[Lockout]) -> Decision | None:
        seconds = max((lockout.seconds_left() for lockout in lockouts), default=0)
        return Decision.locked_out(self._name, math.ceil(seconds)) if seconds else None

    def settle(self, decision: Decision, matched: str | None) -> Decision:
        """A decision stands only once it is on record, so a store that cannot count failures accepts nobody."""
        with self._store.transaction():
            lockouts = self._lockouts(matched)
            refusal = self._refusal_by(lockouts) if decision.accepted else None  # Others may have failed meanwhile.
            decision = decision if refusal is None else refusal
            decision = rules.enforce(self._store, decision, self._name, self._occasion.badge)
            for lockout in self._counted(lockouts):
                if decision.accepted:
                    lockout.clear()
                elif decision.counts_as_failure:
                    lockout.count_failure()
            self._store.audit.record(structs.replace(self._occasion.entry(decision), name=self._name or matched))
        return decision

    def abandon(self, so_far: Decision, matched: str | None) -> None:
        """Pulling the plug does not spare a judged face its failure."""
        if so_far.counts_as_failure:
            with suppress(StoreError):
                for lockout in self._counted(self._lockouts(matched)):
                    lockout.count_failure()
