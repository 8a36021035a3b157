"""A connection to the MQTT broker, which comes back by itself and says why it is down."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from typing import Any

from edgeface_runtime.common.errors import ConfigError
from edgeface_runtime.common.validation import Text, require
from edgeface_runtime.door.outputs.extras import extra
from edgeface_runtime.door.outputs.output import OutputConfig


class BrokerConfig(OutputConfig, frozen=True):
    host: Text
    #: By default 8883 with TLS and 1883 without.
    port: int | None = None
    tls: bool = True
    ca_file: Text | None = None
    username: Text | None = None
    password: Text | None = None
    prefix: Text = "edgeface"
    discovery_prefix: Text = "homeassistant"

    def __post_init__(self) -> None:
        require(re.fullmatch(r"[\w.:-]+", self.host), "host", "must be a host name or an address, not a URL")
        require(self.port is None or 0 < self.port < 65536, "port", "must be from 1 to 65535")
        require(self.tls or self.ca_file is None, "ca_file", "needs tls = true")
        require(self.username or self.password is None, "password", "needs a username")
        for key in ("prefix", "discovery_prefix"):
            require(re.fullmatch(r"[\w-]+(/[\w-]+)*", getattr(self, key)), key, "must be a topic without wildcards")

    def __repr__(self) -> str:
        return f"{type(self).__name__}(host={self.host!r})"  # Never the password.


class Connection:
    def __init__(
        self, config: BrokerConfig, client_id: str, on_connected: Callable[[], None], on_fault: Callable[[str], None]
    ) -> None:
        """`on_fault` hears each cause once, until there is a connection again. Both run on the network's thread."""
        paho = extra("paho.mqtt.client", "mqtt")
        self._config, self._on_connected, self._on_fault = config, on_connected, on_fault
        self._cause: str | None = None
        self._closing = False
        self.is_up = False
        self.client = client = paho.Client(paho.CallbackAPIVersion.VERSION2, client_id)
        if config.tls:
            try:
                client.tls_set(config.ca_file)
            except OSError as error:
                raise ConfigError(f"mqtt.ca_file cannot be read as a certificate ({error.strerror})") from None
        if config.username:
            client.username_pw_set(config.username, config.password)
        client.on_connect, client.on_connect_fail = self._connected, self._unreachable
        client.on_disconnect = self._disconnected

    def start(self, longest_pause: int) -> None:
        """`longest_pause` is the most seconds between two tries."""
        config = self._config
        self.client.reconnect_delay_set(1, longest_pause)
        self.client.connect_async(config.host, config.port or (8883 if config.tls else 1883), keepalive=30)
        self.client.loop_start()

    @property
    def problem(self) -> str | None:
        return None if self.is_up else f"the MQTT broker {self._config.host} {self._cause or 'has not answered yet'}"

    def _complain(self, cause: str) -> None:
        if cause != self._cause and not self._closing:
            self._cause = cause
            self._on_fault(f"the MQTT broker {self._config.host} {cause}")

    def _unreachable(self, *_: object) -> None:
        cause = sys.exc_info()[1]  # paho calls this while it handles the error, but does not pass it on.
        self._complain(f"cannot be reached ({cause}); check host, port, tls and ca_file")

    def _disconnected(self, _client: Any, _data: object, _flags: object, reason: Any, _properties: object) -> None:
        was_up, self.is_up = self.is_up, False
        if was_up:
            self._complain(f"was lost ({reason})")
        elif not (self._cause or "").startswith("refused"):
            self._complain("hung up before it answered; check port and tls")

    def _connected(self, _client: Any, _data: object, _flags: object, reason: Any, _properties: object) -> None:
        if reason.is_failure:
            self._complain(f"refused the door ({reason}); check username and password")
            return
        self.is_up, self._cause = True, None
        self._on_connected()

    def close(self) -> None:
        self._closing = True
        was_up = self.is_up
        self.client.disconnect()
        if was_up:
            self.client.loop_stop()
