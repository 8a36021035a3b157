"""Events over MQTT, with Home Assistant discovery and a last will. Nothing from the broker opens the door."""

from __future__ import annotations

import json
import os
import threading
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from edgeface_runtime.door.events import Accepted, Contact, Event, NotReady, Ready, Stopped
from edgeface_runtime.door.outputs.broker import BrokerConfig, Connection
from edgeface_runtime.door.outputs.home_assistant import OFFLINE, ONLINE, Topics, discovery
from edgeface_runtime.door.outputs.output import Output, Report

_MOST_NAMESAKES = 100


class MqttConfig(BrokerConfig, frozen=True):
    def within(self, folder: Path) -> MqttConfig:
        return replace(self, ca_file=str(folder / self.ca_file)) if self.ca_file else self

    def open(self, door: str, report: Report) -> Output:
        return Mqtt(self, door, report)


class Mqtt(Output):
    name = "mqtt"
    patience = 5.0

    def __init__(self, config: MqttConfig, door: str, report: Report) -> None:
        self._config, self._door, self._report = config, door, report
        self._topics = Topics.of(config.prefix, door)
        #: A broker drops a client when another comes with its id, and cloned boards share all else.
        self._instance = os.urandom(6).hex()
        self._namesakes: set[str] = set()
        #: Why the door cannot decide.
        self._problem: str | None = "starting"
        #: The door contact's last event, if the door has one.
        self._contact: Contact | None = None
        self._lock = threading.Lock()
        self._connection = Connection(config, f"edgeface-{door}-{self._instance}", self._connected, self._complain)
        self._client = self._connection.client
        self._client.will_set(self._topics.status, OFFLINE, qos=1, retain=True)
        self._client.on_message = self._heard
        self._connection.start(longest_pause=30)

    def status(self) -> dict[str, Any]:
        problem = self._connection.problem
        return {"broker": {"host": self._config.host, "connected": problem is None, "problem": problem}}

    def _complain(self, fault: str) -> None:
        self._report(self.name, f"{fault}; events are dropped until it is back")

    def _connected(self) -> None:
        self._client.subscribe([(self._topics.status, 0), (self._topics.health, 0)])
        self._offer_entities()
        self._announce()

    def _offer_entities(self) -> None:
        entities = discovery(self._config.discovery_prefix, self._door, self._topics, self._contact is not None)
        for topic, entity in entities.items():
            self._client.publish(topic, json.dumps(entity), retain=True)

    def _announce(self) -> None:
        with self._lock:
            health = {"problem": self._problem, "instance": self._instance}
            self._client.publish(self._topics.health, json.dumps(health), retain=True)
            self._client.publish(self._topics.status, OFFLINE if self._problem else ONLINE, retain=True)
            if self._contact:
                state = {"open": self._contact.is_open, "held_open": self._contact.is_held}
                self._client.publish(self._topics.contact, json.dumps(state), retain=True)

    def _heard(self, _client: Any, _data: object, message: Any) -> None:
        """The door listens to its own two topics. What is retained there is from an earlier run."""
        if message.retain:
            return
        if message.topic == self._topics.status:
            with self._lock:
                if message.payload != ONLINE.encode() and not self._problem:  # An earlier connection's late will.
                    self._client.publish(self._topics.status, ONLINE, retain=True)
            return
        try:
            instance = str(json.loads(message.payload)["instance"])
        except (ValueError, TypeError, KeyError, RecursionError):
            return
        if instance != self._instance and instance not in self._namesakes and len(self._namesakes) < _MOST_NAMESAKES:
            self._namesakes.add(instance)
            self._report(self.name, f"another door on the MQTT broker has the id {self._door!r}; give each its own id")
            self._announce()  # So that the other door learns of this one.

    def handle(self, event: Event) -> None:
        is_new_contact = isinstance(event, Contact) and self._contact is None
        self._note(event)
        if not self._client.is_connected():
            return
        if is_new_contact:
            self._offer_entities()
        # Never retained and never queued: a decision replayed later could open a door to nobody, or anybody.
        self._client.publish(self._topics.event, json.dumps(event.to_json(self._door) | {"event_type": event.kind}))
        if isinstance(event, Accepted):  # Not retained either, so that the broker keeps no name.
            self._client.publish(self._topics.person, json.dumps({"name": event.decision.name, "time": event.time}))
        if isinstance(event, (Ready, NotReady, Stopped, Contact)):
            self._announce()

    def _note(self, event: Event) -> None:
        if isinstance(event, Ready):
            self._problem = None
        elif isinstance(event, NotReady):
            self._problem = event.error
        elif isinstance(event, Stopped):
            self._problem = event.kind
        elif isinstance(event, Contact):
            self._contact = event

    def close(self) -> None:
        self._connection.close()
