"""The relay, and LEDs or buzzers."""

from __future__ import annotations

import math
import threading
import time

from edgeface_runtime.common.validation import require
from edgeface_runtime.door import events
from edgeface_runtime.door.events import Event
from edgeface_runtime.door.outputs.output import Output, OutputConfig, Report
from edgeface_runtime.door.outputs.pins import Pin, PinId, check_pin, open_pin
from edgeface_runtime.liveness.prompts import AT_A_DOOR

#: A mistyped pulse must not hold a door open for an hour.
_LONGEST_PULSE = 60
_BY_HAND = (events.Exit, events.OpenNow)


def _check_pulse(seconds: float) -> None:
    require(0 < seconds <= _LONGEST_PULSE, "seconds", f"must be above 0 and at most {_LONGEST_PULSE}")


class RelayConfig(OutputConfig, frozen=True):
    pin: PinId
    #: No default: many relay boards are active-low, and a wrong guess holds the door open.
    active_high: bool
    seconds: float = 3.0

    def __post_init__(self) -> None:
        check_pin(self.pin, "pin")
        _check_pulse(self.seconds)

    def open(self, door: str, report: Report) -> Output:
        return Relay(self)


class SignalsConfig(OutputConfig, frozen=True):
    #: The pin for each prompt or event.
    pins: dict[str, PinId]
    active_high: bool = True
    seconds: float = 1.0

    def __post_init__(self) -> None:
        known = (*AT_A_DOOR, *events.KINDS)
        for name, pin in self.pins.items():
            require(name in known, f"pins.{name}", f"must be one of {', '.join(known)}")
            check_pin(pin, f"pins.{name}")
        _check_pulse(self.seconds)

    def open(self, door: str, report: Report) -> Output:
        return Signals(self)


class _Pulser:
    """Holds a pin active for a while. A new pulse takes the place of a running one."""

    def __init__(self, pin: Pin, seconds: float) -> None:
        self._pin, self._seconds = pin, seconds
        self._lock = threading.RLock()
        self._timer: threading.Timer | None = None
        self._closed = False

    def pulse(self) -> None:
        with self._lock:
            if self._closed:
                return
            timer = threading.Timer(self._seconds, self._expire)
            timer.daemon = True
            timer.start()  # First, so that the pin is never active with nothing to end that.
            self._replace_timer(timer)
            self._pin.set(True)

    def _replace_timer(self, timer: threading.Timer | None) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = timer

    def _expire(self) -> None:
        with self._lock:
            if self._timer is threading.current_thread():
                self.end()

    def end(self) -> None:
        with self._lock:
            self._replace_timer(None)
            if not self._closed:
                self._pin.set(False)

    def close(self) -> None:
        with self._lock:
            self.end()
            self._closed = True
            self._pin.close()


class Relay(Output):
    name = "relay"
    patience = 1.0

    def __init__(self, config: RelayConfig) -> None:
        self._pulser = _Pulser(open_pin(config.pin, config.active_high, "relay.pin"), config.seconds)
        self._seconds = config.seconds
        #: No fault of the camera or the store cuts short the pulse of the exit button or of an admin.
        self._by_hand_ends = -math.inf

    def wants(self, event: Event) -> bool:
        return isinstance(event, (*events.OPENING, events.Failed, events.CameraLost, events.Stopped))

    def handle(self, event: Event) -> None:
        if isinstance(event, _BY_HAND):
            self._by_hand_ends = time.monotonic() + self._seconds
        if isinstance(event, events.OPENING):
            self._pulser.pulse()
        elif isinstance(event, events.Stopped):
            self._pulser.end()
        else:  # In case a pulse was still queued when `secure` ran.
            self.secure()

    def secure(self) -> None:
        if time.monotonic() >= self._by_hand_ends:
            self._pulser.end()

    def close(self) -> None:
        self._pulser.close()


class Signals(Output):
    name = "signals"
    patience = 1.0

    def __init__(self, config: SignalsConfig) -> None:
        self._pins = config.pins
        self._pulsers = {
            pin: _Pulser(open_pin(pin, config.active_high, "signals.pins"), config.seconds)
            for pin in set(config.pins.values())
        }

    def handle(self, event: Event) -> None:
        pin = self._pins.get(event.kind)
        if isinstance(event, events.Prompt):
            pin = self._pins.get(event.prompt, pin)
        if pin is not None:
            self._pulsers[pin].pulse()

    def close(self) -> None:
        for pulser in self._pulsers.values():
            pulser.close()
