"""Events over MQTT, with Home Assistant discovery and a last will. The door subscribes to nothing."""

from __future__ import annotations

import json
import logging
from typing import Any

from edgeface_runtime.door.config import MqttConfig
from edgeface_runtime.door.events import EVENTS, Event
from edgeface_runtime.door.outputs.base import Output, extra
from edgeface_runtime.errors import ConfigError

log = logging.getLogger("edgeface")


class Mqtt(Output):
    patience = 5.0

    def __init__(self, config: MqttConfig, door: str) -> None:
        paho = extra("paho.mqtt.client", "mqtt")
        self._config, self._door, self._complained = config, door, False
        self._events, self._status = (f"{config.prefix}/{door}/{leaf}" for leaf in ("event", "status"))
        self._client = client = paho.Client(paho.CallbackAPIVersion.VERSION2, client_id=f"edgeface-{door}")
        if config.tls:
            try:
                client.tls_set(config.ca_file)
            except OSError as error:
                raise ConfigError(f"mqtt.ca_file cannot be read as a certificate ({error.strerror})") from None
        if config.username:
            client.username_pw_set(config.username, config.password)
        client.will_set(self._status, "offline", qos=1, retain=True)
        client.on_connect, client.on_connect_fail = self._connected, lambda *_: self._complain("no connection")
        client.reconnect_delay_set(1, 30)
        client.connect_async(config.host, config.port or (8883 if config.tls else 1883), keepalive=30)
        client.loop_start()

    def _complain(self, cause: object) -> None:
        if not self._complained:
            log.warning("the MQTT broker %s: %s; check [mqtt], tls and ca_file too. Retrying", self._config.host, cause)
        self._complained = True

    def _connected(self, client: Any, _data: object, _flags: object, reason: Any, _properties: object) -> None:
        if reason.is_failure:
            self._complain(reason)
            return
        self._complained, identity = False, f"edgeface_{self._door}"
        discovery = {
            "name": "Face",
            "unique_id": identity,
            "state_topic": self._events,
            "event_types": EVENTS,
            "availability_topic": self._status,
            "device": {"identifiers": [identity], "name": f"edgeface {self._door}"},
        }
        client.publish(f"{self._config.discovery_prefix}/event/{identity}/config", json.dumps(discovery), retain=True)
        client.publish(self._status, "online", retain=True)

    def handle(self, event: Event) -> None:
        # Never retained and never queued: a decision replayed later could open a door to nobody, or anybody.
        if self._client.is_connected():
            self._client.publish(self._events, json.dumps(event | {"event_type": event["event"]}))

    def close(self) -> None:
        connected = self._client.is_connected()
        if connected:
            self._client.publish(self._status, "offline", retain=True)
        self._client.disconnect()
        if connected:
            self._client.loop_stop()
