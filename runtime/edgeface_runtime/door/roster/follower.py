"""A follower: it gathers entries from the broker until they add up to a head, and then applies them together."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Collection, Sequence
from typing import Any

from msgspec.structs import replace

from edgeface_runtime.common.clock import Moment
from edgeface_runtime.common.names import some
from edgeface_runtime.door.roster import channel
from edgeface_runtime.door.roster.channel import Channel, Message
from edgeface_runtime.door.roster.messages import MOST_AT_ONCE, Codec, Digest, Greeting, Head, bucket_of, in_groups
from edgeface_runtime.door.roster.party import Party
from edgeface_runtime.matching.gallery import Gallery
from edgeface_runtime.store.database import Version
from edgeface_runtime.store.entries import NO_EDITION, Entry

#: How often the source is asked whether the copy is current, and how soon again if it does not answer.
_ASK_SECONDS, _ASK_AGAIN_SECONDS = 300.0, 10.0
#: After connecting, the source has this long to answer before the retained head, which may be a replay, is believed.
_GRACE_SECONDS = 3.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 60.0
#: A change at the source can overtake a try, so only this many failures in a row are a problem.
_FAILURES_BORNE = 3
_LINGER_SECONDS = 0.25
#: An answer counts if it is to the last greeting, or to one of so many before it.
_EARLIER_GREETINGS = 8
#: How far the source's clock may be ahead of this one.
_CLOCK_SKEW = 60
_SILENCE = "the broker has no roster that this door can read; check that the source runs, and that both share a prefix"


class _Gathering:
    """What the broker is believed to hold: at first what this door has, and then what it fetches."""

    def __init__(self, own: dict[str, int], codec: Codec, link: Channel) -> None:
        self._own, self._codec, self._channel = own, codec, link
        self._seen = dict(own)
        self._arrived: dict[str, tuple[Entry, bytes]] = {}

    def complete(self, head: Head, linger: float) -> list[int]:
        """Returns the buckets that still differ from the head."""
        differing = self._differing(head)
        if named := [uid for uid in head.changed if bucket_of(uid) in differing]:
            self._fetch([channel.topic_of(uid) for uid in named], linger)
            differing = self._differing(head)
        for group in in_groups(differing, head.entries):
            self._forget(set(group))
            self._fetch(channel.topics_of(group), linger)
        return self._differing(head) if differing else []

    def _differing(self, head: Head) -> list[int]:
        return Digest.of(self._seen).differs_in(head.digest)

    def _forget(self, buckets: Collection[int]) -> None:
        self._seen = {uid: edition for uid, edition in self._seen.items() if bucket_of(uid) not in buckets}

    def _fetch(self, topics: Sequence[str], linger: float) -> None:
        for topic, sealed in self._channel.fetch(topics, linger).items():
            entry = self._codec.read_entry(sealed)
            if entry and topic == channel.topic_of(entry.uid):
                self._seen[entry.uid] = entry.edition
                if entry.edition > self._own.get(entry.uid, NO_EDITION):
                    self._arrived[entry.uid] = entry, sealed

    def news(self) -> list[tuple[Entry, bytes]]:
        return [arrival for uid, arrival in self._arrived.items() if self._seen.get(uid) == arrival[0].edition]

    def lost_by_source(self) -> list[str]:
        """The ids of which this door holds a later edition, tombstones first."""
        ahead = [uid for uid, edition in self._own.items() if edition > self._seen.get(uid, NO_EDITION)]
        return sorted(ahead, key=self._own.__getitem__, reverse=True)


class Follower(Party):
    tick = 0.25

    def __init__(self, *arguments: Any) -> None:
        #: That of the last head that it caught up with.
        self._digest: bytes | None = None
        self._head: Head | None = None
        #: Whether the head has yet to be compared with the store.
        self._is_due = False
        super().__init__(*arguments)

    def _topics(self) -> list[str]:
        return [channel.HEAD, f"{channel.ANSWER}/{self._door}"]

    def _start_afresh(self) -> None:
        self._version: Version | None = None
        self._gathering: _Gathering | None = None
        self._failures, self._try_at = 0, -math.inf
        self._ask_at, self._believe_at = -math.inf, time.monotonic() + _GRACE_SECONDS
        #: When each greeting that awaits its answer was sent, by its nonce.
        self._asked: dict[bytes | None, Moment] = {}

    def _take(self, messages: Sequence[Message]) -> None:
        for topic, payload, _ in messages:
            if topic == channel.CONNECTED:
                self._start_afresh()
                self._head = None
            elif topic and payload:
                self._take_head(self._codec.read_head(payload), is_answer=topic != channel.HEAD)

    def _take_head(self, head: Head | None, is_answer: bool) -> None:
        if head is None:
            self._set_problem("keys", "the roster on the broker was made with other keys, or by a newer edgeface")
            return
        self._set_problem("keys", None)
        if is_answer and head.nonce not in self._asked:
            return
        if self._head is None or self._head.digest != head.digest:
            self._failures, self._try_at = 0, -math.inf
        self._head, self._is_due = head, True
        if is_answer:
            self._believe_at = -math.inf
        elif self._asked:  # The source may just have come back.
            self._ask_at = -math.inf

    def _step(self) -> None:
        now = time.monotonic()
        if (version := self._store.version()) != self._version:  # Another file may have been copied over the store.
            self._version, self._gathering, self._is_due = version, None, True
        if now >= self._ask_at:
            self._greet(ask=True)
        if self._head and self._is_due and now >= max(self._try_at, self._believe_at):
            self._catch_up(self._head)
        self._set_problem("silence", None if self._head or now < self._believe_at else _SILENCE)

    def _catch_up(self, head: Head) -> None:
        gathering = self._gathering = self._gathering or _Gathering(
            self._store.replica.received(), self._codec, self._channel
        )
        if missing := gathering.complete(head, _LINGER_SECONDS if self._failures > 1 else 0):
            self._fail(missing)
            return
        news, lost = gathering.news(), gathering.lost_by_source()
        for sealed in self._store.replica.sealed(lost[:MOST_AT_ONCE]):  # First, since the news may displace some.
            self._channel.send(channel.RETURN, sealed)
        self._apply(news)
        self._confirm(head, is_ahead=bool(lost))
        self._version, self._gathering, self._is_due, self._failures = self._store.version(), None, False, 0
        problems = self._problems
        self._note_problems(head)
        if self._digest != head.digest.whole or self._problems != problems:
            self._digest = head.digest.whole
            self._greet()

    def _fail(self, missing: list[int]) -> None:
        self._try_at = time.monotonic() + min(_LONGEST_PAUSE, _FIRST_PAUSE * 2 ** min(self._failures, 10))
        self._failures += 1
        if self._failures >= _FAILURES_BORNE:
            self._set_problem("incomplete", "the broker lacks part of the roster, so its last change is not applied")
        self._greet(ask=True, missing=missing)

    def _apply(self, news: Sequence[tuple[Entry, bytes]]) -> None:
        set_aside = self._store.replica.apply(news) if news or self._store.replica.inherited() else None
        if set_aside:
            whom = some(set_aside.names + ["somebody who is erased"] * set_aside.has_erased)
            self._report(
                f"what this door had enrolled of {whom} gave way to the roster; "
                f"the store as it was is kept as {set_aside.kept}",
            )

    def _confirm(self, head: Head, is_ahead: bool) -> None:
        """Note since when the copy is known to be current."""
        state, now = self._store.roster.state(), Moment.now()
        assert state
        moments = [state.confirmed] if state.confirmed else []
        if head.nonce in self._asked:
            moments.append(self._asked[head.nonce])
            self._asked, self._ask_at = {}, now.uptime + self._ask_seconds
        elif head.time and now.time and not is_ahead and head.time < now.time + _CLOCK_SKEW:
            age = max(0.0, now.time - head.time)
            moments.append(Moment(now.boot, now.uptime - age, now.time - age))
        latest = min(moments, key=lambda moment: math.inf if (age := moment.age()) is None else age, default=None)
        if (head.source, latest) != (state.source, state.confirmed):
            self._store.roster.put(replace(state, source=head.source, confirmed=latest))

    @property
    def _ask_seconds(self) -> float:
        """A few times within the age that the copy may reach."""
        return min(_ASK_SECONDS, (self._config.max_age_hours or math.inf) * 3600 / 4)

    def _note_problems(self, head: Head) -> None:
        other_model = (
            f"this door has another model ({self._model.fingerprint}) than the source {head.source!r} ({head.model}), "
            "and cannot judge whoever has no template for it; copy the source's model here"
        )
        local = self._with_look_alikes(self._store.roster.local_people())
        local_only = f"enrolled at this door only: {some(local)}; enrol them at the source, or remove them here"
        held_back = self._store.entries.names(self._store.replica.held_back())
        suspended = f"suspended here, since the source has lost a change to their rules or badges: {some(held_back)}"
        self._set_problem("incomplete", None)
        self._set_problem("model", other_model if head.model != self._model.fingerprint else None)
        self._set_problem("local", local_only if local else None)
        self._set_problem("held back", suspended if held_back else None)

    def _with_look_alikes(self, local: list[str]) -> list[str]:
        """One face under two names raises both thresholds out of reach, so the admin must be told which."""
        if not local:
            return []
        gallery, described = Gallery(self._model, self._store), []
        gallery.refresh()
        for name in local:
            row = gallery.find(name)
            nearest = None if row is None else gallery.nearest_impostor(row)
            if nearest and nearest.score >= gallery.thresholds.base.duplicate:
                name += f" (who looks like {gallery.names[nearest.row]}; if that is one person, remove {name} here)"
            described.append(name)
        return described

    def _greet(self, ask: bool = False, missing: Sequence[int] = ()) -> None:
        nonce = os.urandom(16) if ask else None
        if nonce:
            self._asked = dict(list(self._asked.items())[-_EARLIER_GREETINGS:]) | {nonce: Moment.now()}
            self._ask_at = time.monotonic() + min(_ASK_AGAIN_SECONDS, self._ask_seconds)
        held_back = self._store.replica.held_back()[:MOST_AT_ONCE]
        local = len(self._store.roster.local_people())
        greeting = Greeting(self._door, self._model.fingerprint, self._digest, nonce, list(missing), local, held_back)
        self._channel.send(channel.GREETING, self._codec.write_greeting(greeting))
