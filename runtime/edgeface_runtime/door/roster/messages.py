"""What the doors of a roster tell each other, and the digest by which they compare their lists."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from edgeface_runtime.door.roster.keys import Keys, UnreadableError
from edgeface_runtime.store.entries import Entry

#: Entries are spread over so many buckets, so that a door that is behind fetches only some.
BUCKETS = 64
#: mosquitto drops what exceeds 1,000 waiting messages for one client.
MOST_AT_ONCE = 400
_HINT_BYTES = 4
#: Any follower can write a greeting, so its words are held to what is safe in a topic and a log.
Word = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9_-]{1,64}\Z")]
Fingerprint = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9+]{1,200}\Z")]


def bucket_of(uid: str) -> int:
    return int(uid[:2], 16) % BUCKETS


def in_groups(buckets: Iterable[int], entries: int) -> Iterator[list[int]]:
    """As many as can be fetched at once from a roster of that size."""
    waiting, size = sorted(buckets), max(1, MOST_AT_ONCE * BUCKETS // max(entries, 1))
    return (waiting[start : start + size] for start in range(0, len(waiting), size))


class Digest(Struct, frozen=True, array_like=True):
    """Of every id with its edition."""

    whole: bytes
    #: The start of each bucket's own hash. They only say where two lists differ.
    hints: bytes

    @classmethod
    def of(cls, editions: Mapping[str, int]) -> Digest:
        buckets = [hashlib.sha256() for _ in range(BUCKETS)]
        for uid, edition in sorted(editions.items()):
            buckets[bucket_of(uid)].update(f"{uid} {edition}\n".encode())
        hashes = [bucket.digest() for bucket in buckets]
        return cls(hashlib.sha256(b"".join(hashes)).digest(), b"".join(one[:_HINT_BYTES] for one in hashes))

    def _hint(self, bucket: int) -> bytes:
        return self.hints[bucket * _HINT_BYTES : (bucket + 1) * _HINT_BYTES]

    def differs_in(self, other: Digest) -> list[int]:
        if self.whole == other.whole:
            return []
        return [one for one in range(BUCKETS) if self._hint(one) != other._hint(one)] or list(range(BUCKETS))


class Head(Struct, frozen=True):
    """The source's word on what the whole list is."""

    source: str
    model: str
    digest: Digest
    entries: int
    #: The ids that its last change touched, if they are few.
    changed: list[str]
    #: None if the source's clock is not set.
    time: float | None
    #: In an answer, the greeting's. It proves that the head is fresh, with no clock.
    nonce: bytes | None = None


class Greeting(Struct, frozen=True):
    """A follower's word on how it stands."""

    door: Word
    model: Fingerprint
    #: `whole`, of the last head that it caught up with.
    digest: bytes | None
    #: Asks for an answer.
    nonce: bytes | None
    #: Buckets in which the broker lacks something.
    missing: list[Annotated[int, Meta(ge=0, lt=BUCKETS)]]
    #: How many people it has that the source does not.
    local: int
    #: Members whom it refuses, since it knows of a removal or a change that the source has lost.
    held_back: Annotated[list[Word], Meta(max_length=MOST_AT_ONCE)]


class Codec:
    """Reading gives None for whatever these keys did not make."""

    def __init__(self, keys: Keys) -> None:
        self._keys = keys

    def write_entry(self, entry: Entry) -> bytes:
        return self._keys.seal(b"entry", msgspec.msgpack.encode(entry))

    def write_head(self, head: Head) -> bytes:
        return self._keys.seal(b"head", msgspec.msgpack.encode(head))

    def write_greeting(self, greeting: Greeting) -> bytes:
        return self._keys.encrypt(b"greeting", msgspec.msgpack.encode(greeting))

    def read_entry(self, message: bytes) -> Entry | None:
        entry: Entry | None = _read(self._keys.unseal, b"entry", message, Entry)
        return entry

    def read_head(self, message: bytes) -> Head | None:
        head: Head | None = _read(self._keys.unseal, b"head", message, Head)
        return head

    def read_greeting(self, message: bytes) -> Greeting | None:
        greeting: Greeting | None = _read(self._keys.decrypt, b"greeting", message, Greeting)
        return greeting


def _read(unwrap: Callable[[bytes, bytes], bytes], kind: bytes, message: bytes, expected: Any) -> Any:
    try:
        return msgspec.msgpack.decode(unwrap(kind, message), type=expected)
    except (UnreadableError, msgspec.DecodeError, UnicodeError, RecursionError):
        return None
