"""The roster's topics under PREFIX/roster/, on a connection of their own, so that a long list delays no event.

head                 retained   the source's Head
people/BUCKET/ID     retained   one sealed entry
greeting                        a follower's Greeting
answer/DOOR                     the source's Head, with that greeting's nonce
return                          sealed entries that a follower holds and the source has lost

Nothing is queued or sent twice. Whatever a broken connection loses, the digests bring to light.
"""

from __future__ import annotations

import os
import queue
import socket
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from edgeface_runtime.door.outputs.broker import BrokerConfig, Connection
from edgeface_runtime.door.roster.messages import bucket_of

HEAD, GREETING, ANSWER, RETURN = "head", "greeting", "answer", "return"
#: In the inbox, where a new connection starts.
CONNECTED = "connected"
_PEOPLE = "people/"
_MOST_WAITING = 4096
_REPLY_SECONDS = 30


class Message(NamedTuple):
    #: Below the roster's own.
    topic: str
    payload: bytes
    retained: bool


class DisconnectedError(Exception):
    pass


def topic_of(uid: str) -> str:
    return f"{_PEOPLE}{bucket_of(uid)}/{uid}"


def topics_of(buckets: Iterable[int]) -> list[str]:
    return [f"{_PEOPLE}{bucket}/+" for bucket in buckets]


class Channel:
    """For one thread, besides the network's own."""

    def __init__(self, config: BrokerConfig, door: str, listens_to: Sequence[str]) -> None:
        self._base, self._listens_to = f"{config.prefix}/roster/", listens_to
        self._inbox: queue.SimpleQueue[Message] = queue.SimpleQueue()
        #: The id of each acknowledged unsubscription, or None when the connection ends.
        self._acknowledged: queue.SimpleQueue[int | None] = queue.SimpleQueue()
        self._fetched: dict[str, bytes] = {}
        client_id = f"edgeface-{door}-roster-{os.urandom(6).hex()}"
        # The door's other connection reports the broker's faults.
        self.connection = Connection(config, client_id, self._connected, lambda _: self._acknowledged.put(None))
        self._client = client = self.connection.client
        client.on_message = self._heard
        client.on_unsubscribe = lambda _client, _data, number, *_: self._acknowledged.put(number)
        client.on_socket_open = lambda _client, _data, own: own.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.connection.start(longest_pause=2)

    def _connected(self) -> None:
        self._inbox.put(Message(CONNECTED, b"", False))
        self._client.subscribe([(self._base + topic, 0) for topic in self._listens_to])

    def _heard(self, _client: Any, _data: object, message: Any) -> None:
        topic = message.topic.removeprefix(self._base)
        if topic.startswith(_PEOPLE):
            self._fetched[topic] = message.payload
        elif self._inbox.qsize() < _MOST_WAITING:
            self._inbox.put(Message(topic, message.payload, bool(message.retain)))

    def receive(self, wait: float) -> list[Message]:
        """All that are waiting."""
        messages = []
        with suppress(queue.Empty):
            messages.append(self._inbox.get(timeout=wait))
            while len(messages) < _MOST_WAITING:
                messages.append(self._inbox.get_nowait())
        return messages

    def send(self, topic: str, payload: bytes, retain: bool = False) -> None:
        if self._client.publish(self._base + topic, payload, retain=retain).rc:
            raise DisconnectedError

    def fetch(self, topics: Sequence[str], linger: float = 0) -> dict[str, bytes]:
        """What the broker retains on these topics.

        mosquitto sends all of it before it acknowledges the unsubscription. `linger` gives other brokers more seconds.
        """
        self._fetched = {}
        self._client.subscribe([(self._base + topic, 0) for topic in topics])
        time.sleep(linger)
        self._unsubscribe(topics)
        fetched, self._fetched = self._fetched, {}
        return {topic: payload for topic, payload in fetched.copy().items() if payload}

    def flush(self) -> None:
        """Wait until the broker has dealt with everything so far."""
        self._unsubscribe(["nothing"])

    def _unsubscribe(self, topics: Sequence[str]) -> None:
        while not self._acknowledged.empty():  # From earlier connections.
            self._acknowledged.get()
        fault, number = self._client.unsubscribe([self._base + topic for topic in topics])
        with suppress(queue.Empty):
            while not fault and (acknowledged := self._acknowledged.get(timeout=_REPLY_SECONDS)) is not None:
                if acknowledged == number:
                    return
        raise DisconnectedError

    def close(self) -> None:
        self.connection.close()
        self._acknowledged.put(None)
        self._inbox.put(Message("", b"", False))
