"""The source: it keeps the broker equal to its store, and takes back what it signed and has lost."""

from __future__ import annotations

import math
import time
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from edgeface_runtime.common import clock
from edgeface_runtime.common.names import some
from edgeface_runtime.door.roster import channel
from edgeface_runtime.door.roster.channel import Message
from edgeface_runtime.door.roster.messages import BUCKETS, MOST_AT_ONCE, Digest, Greeting, Head, bucket_of, in_groups
from edgeface_runtime.door.roster.party import Party
from edgeface_runtime.store.database import Version
from edgeface_runtime.store.entries import NO_EDITION, Entry

_DAY = 24 * 3600
_MOST_NAMED_IN_HEAD = 32
_MOST_FOLLOWERS = 200
#: The broker is compared with the store this often, besides after each connection and each sign of a fault.
_CHECK_SECONDS = _DAY
#: The time that a follower has to hand back all that it sends at once.
_GATHERING_SECONDS = 0.3
#: Two sources would answer each other's heads for ever, so each repair waits twice as long, up to this.
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 300.0


class _Heard(NamedTuple):
    greeting: Greeting
    when: float


class Source(Party):
    tick = 0.1

    def __init__(self, *arguments: Any) -> None:
        self._followers: dict[str, _Heard] = {}
        self._digest = Digest.of({})
        #: Its own heads that the broker has yet to send back.
        self._echoes: set[bytes] = set()
        self._repair_pause, self._last_intrusion = 0.0, -math.inf
        super().__init__(*arguments)

    def _topics(self) -> list[str]:
        return [channel.HEAD, channel.GREETING, channel.RETURN]

    def _start_afresh(self) -> None:
        self._version: Version | None = None
        #: The store's entries, as of that version.
        self._editions: dict[str, int] = {}
        #: Buckets in which the broker may differ from the store.
        self._unchecked: set[int] = set()
        self._check_at = -math.inf
        #: Entries that are later than the store's. They are taken in together.
        self._later: dict[str, Entry] = {}
        self._recover_at = -math.inf
        self._is_head_due = False
        self._entries_on_broker = 0
        self._unanswered: dict[str, bytes] = {}

    def _is_busy(self) -> bool:
        return bool(self._unchecked)

    def _take(self, messages: Sequence[Message]) -> None:
        for topic, payload, retained in messages:
            if topic == channel.CONNECTED:
                self._start_afresh()
            elif topic == channel.HEAD:
                self._take_head(payload, retained)
            elif topic == channel.GREETING and (greeting := self._codec.read_greeting(payload)):
                self._take_greeting(greeting)
            elif topic == channel.RETURN and (entry := self._codec.read_entry(payload)):
                self._gather([entry])

    def _take_head(self, payload: bytes, retained: bool) -> None:
        if payload in self._echoes:
            self._echoes.remove(payload)
        elif retained:
            head = self._codec.read_head(payload)
            self._entries_on_broker = head.entries if head else 0
        else:
            now = time.monotonic()
            if self._check_at > now + _LONGEST_PAUSE:  # No repair is waiting yet.
                self._repair_pause = min(_LONGEST_PAUSE, max(_FIRST_PAUSE, 2 * self._repair_pause))
                self._check_at = now + self._repair_pause
            self._last_intrusion = now
            self._set_problem("head", "something else writes this roster on the broker: a second source, or a replay")

    def _take_greeting(self, greeting: Greeting) -> None:
        door = greeting.door
        if door not in self._followers and len(self._followers) == _MOST_FOLLOWERS:
            return
        self._followers = self._followers | {door: _Heard(greeting, time.monotonic())}
        self._unchecked.update(greeting.missing)
        if greeting.nonce:
            self._unanswered[door] = greeting.nonce
        self._remember(door)
        self._note_problems(greeting)

    def _remember(self, door: str) -> None:
        """So that `status` still names a follower that falls silent, also after a restart or under new keys."""
        state, now = self._store.roster.state(), clock.now_if_set()
        assert state
        if door not in state.followers or (now and now - (state.followers[door] or 0) > _DAY):
            self._store.roster.put(replace(state, followers=state.known_followers | {door: now}))

    def _note_problems(self, greeting: Greeting) -> None:
        door, model = greeting.door, self._model.fingerprint
        other_model = f"the door {door!r} has another model ({greeting.model}) than this source ({model})"
        self._set_problem(f"model of {door}", other_model if greeting.model != model else None)
        local = f"the door {door!r} also admits people of its own ({greeting.local}); `edgeface list` there names them"
        self._set_problem(f"local at {door}", local if greeting.local else None)
        names = self._store.entries.names(greeting.held_back)
        refusal = (
            f"the door {door!r} refuses {some(names)}, since it knows of a removal or a change that this store has "
            "lost; remove or suspend them here, or check their rules and badges and use `edit NAME --resume`"
        )
        self._set_problem(f"held back at {door}", refusal if names else None)

    def _gather(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            rival = self._later.get(entry.uid)
            if entry.edition > (rival.edition if rival else self._editions.get(entry.uid, NO_EDITION)):
                if not self._later:
                    self._recover_at = time.monotonic() + _GATHERING_SECONDS
                self._later[entry.uid] = entry

    def _recover(self) -> None:
        later, self._later = self._later, {}
        recovered = self._store.recover(later.values())
        if recovered.entries:
            self._report("this store was older than the roster, and has taken back later changes; see `store log`")
        clash = f"the roster has other people named {some(recovered.passed_over)}, who gave way or kept earlier names"
        self._set_problem("passed over", clash if recovered.passed_over else None)
        self._publish_changes()
        # Where the store did not take an entry in, the broker must not keep it either.
        self._publish(
            [uid for uid, entry in later.items() if NO_EDITION < self._editions.get(uid, NO_EDITION) < entry.edition]
        )
        for uid in later.keys() - self._editions.keys():
            self._channel.send(channel.topic_of(uid), b"", retain=True)

    def _step(self) -> None:
        now = time.monotonic()
        if now - self._last_intrusion > 2 * _LONGEST_PAUSE:
            self._repair_pause = 0.0
            self._set_problem("head", None)
        self._publish_changes()
        if now >= self._check_at:
            self._check_at, self._is_head_due = now + _CHECK_SECONDS, True
            self._unchecked = set(range(BUCKETS))
            self._channel.flush()  # By then the broker has sent its head, which says how much it holds.
        elif self._unchecked:
            self._check(next(in_groups(self._unchecked, max(len(self._editions), self._entries_on_broker))))
        if self._later and not self._unchecked and now >= self._recover_at:
            self._recover()
        if not (self._unchecked or self._later):
            self._publish_changes()
            self._speak()

    def _publish_changes(self) -> None:
        version, is_first = self._store.version(), self._version is None
        if version == self._version:
            return
        old, new = self._editions, self._store.entries.editions()
        self._version, self._editions, self._digest = version, new, Digest.of(new)
        if is_first:
            return
        # Only a file that was copied over the store takes an entry back.
        self._unchecked.update(bucket_of(uid) for uid, edition in old.items() if new.get(uid, NO_EDITION) < edition)
        if changed := [uid for uid, edition in new.items() if edition > old.get(uid, NO_EDITION)]:
            self._publish(changed)
            self._publish_head(changed)

    def _check(self, buckets: Collection[int]) -> None:
        """Compare what the broker retains with the store, and mend whichever is behind."""
        retained = self._channel.fetch(channel.topics_of(buckets))
        read = {topic: self._codec.read_entry(payload) for topic, payload in retained.items()}
        found = {entry.uid: entry for topic, entry in read.items() if entry and topic == channel.topic_of(entry.uid)}
        self._gather(found.values())
        own = {uid: edition for uid, edition in self._editions.items() if bucket_of(uid) in buckets}
        self._publish([uid for uid, edition in own.items() if uid not in found or found[uid].edition < edition])
        for stray in retained.keys() - map(channel.topic_of, own.keys() | found.keys()):
            self._channel.send(stray, b"", retain=True)
        self._unchecked.difference_update(buckets)

    def _publish(self, uids: Sequence[str]) -> None:
        for start in range(0, len(uids), MOST_AT_ONCE):
            if start:
                self._channel.flush()  # Or a long list would pile up in memory.
            for entry in self._store.entries.read(uids[start : start + MOST_AT_ONCE]):
                self._channel.send(channel.topic_of(entry.uid), self._codec.write_entry(entry), retain=True)

    def _head(self, changed: Sequence[str] = (), nonce: bytes | None = None) -> bytes:
        named = list(changed) if len(changed) <= _MOST_NAMED_IN_HEAD else []
        head = Head(
            self._door, self._model.fingerprint, self._digest, len(self._editions), named, clock.now_if_set(), nonce
        )
        return self._codec.write_head(head)

    def _publish_head(self, changed: Sequence[str] = ()) -> None:
        payload = self._head(changed)
        self._echoes.add(payload)
        self._channel.send(channel.HEAD, payload, retain=True)

    def _speak(self) -> None:
        """Once the broker holds what the head says."""
        if self._is_head_due:
            self._publish_head()
        for door, nonce in self._unanswered.items():
            self._channel.send(f"{channel.ANSWER}/{door}", self._head(nonce=nonce))
        self._is_head_due, self._unanswered = False, {}

    def status(self) -> dict[str, Any]:
        followers = [
            {
                "door": door,
                "up_to_date": heard.greeting.digest == self._digest.whole,
                "heard_seconds_ago": round(time.monotonic() - heard.when),
            }
            for door, heard in sorted(self._followers.items())
        ]
        return super().status() | {"followers": followers}
