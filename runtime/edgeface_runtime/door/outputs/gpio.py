"""The relay, and LEDs or buzzers, through gpiozero."""

from __future__ import annotations

import threading
import warnings
from typing import Any

from edgeface_runtime.door.config import RelayConfig, SignalsConfig
from edgeface_runtime.door.events import Event
from edgeface_runtime.door.outputs.base import Output, extra
from edgeface_runtime.errors import ConfigError


def _open_pin(pin: int, active_high: bool, key: str) -> Any:
    gpiozero = extra("gpiozero", key.partition(".")[0])
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", gpiozero.PinFactoryFallback)
            return gpiozero.DigitalOutputDevice(pin, active_high=active_high, initial_value=False)
    except Exception as error:  # Each pin library has its own.
        raise ConfigError(f"{key}: cannot drive GPIO {pin} ({error}); check lgpio and the gpio group") from None


class Relay(Output):
    patience = 1.0

    def __init__(self, config: RelayConfig) -> None:
        self._seconds = config.seconds
        self._pin = _open_pin(config.pin, config.active_high, "relay.pin")
        self._turn = threading.Lock()

    def handle(self, event: Event) -> None:
        if event["event"] == "accepted":
            with self._turn:
                self._pin.blink(on_time=self._seconds, off_time=0, n=1)
        elif event["event"] in ("error", "stopped"):  # In case a pulse was still queued when `secure` ran.
            self.secure()

    def secure(self) -> None:
        with self._turn:
            self._pin.off()

    def close(self) -> None:
        self.secure()
        self._pin.close()


class Signals(Output):
    patience = 1.0

    def __init__(self, config: SignalsConfig) -> None:
        self._config = config
        self._pins = {pin: _open_pin(pin, config.active_high, "signals.pins") for pin in set(config.pins.values())}

    def handle(self, event: Event) -> None:
        pin = self._config.pins.get(event.get("prompt", ""), self._config.pins.get(event["event"]))
        if pin is not None:
            self._pins[pin].blink(on_time=self._config.seconds, off_time=0, n=1)

    def close(self) -> None:
        for pin in self._pins.values():
            pin.off()
            pin.close()
