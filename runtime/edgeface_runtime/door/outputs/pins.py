"""Pins, through the kernel's GPIO library. An output is at its inactive level from the moment it is claimed."""

from __future__ import annotations

import glob
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from edgeface_runtime.common.errors import ConfigError
from edgeface_runtime.common.validation import Text, require
from edgeface_runtime.door.outputs.extras import extra

#: A Pi's BCM number, or on any board the name of a line, as `gpioinfo` lists it.
PinId = int | Text
Opened = TypeVar("Opened")
#: The chips behind a Pi's header. Their numbers under /dev change from kernel to kernel.
_PI_CHIPS = ("pinctrl-rp1", "pinctrl-bcm2711", "pinctrl-bcm2835")


def check_pin(pin: PinId, key: str) -> None:
    valid = 0 <= pin <= 53 if isinstance(pin, int) else pin and not pin.isdigit()
    require(valid, key, "must be a GPIO (BCM) number from 0 to 53, or a line's name in quotes")


class Pin(ABC):
    @abstractmethod
    def set(self, active: bool) -> None: ...

    @abstractmethod
    def close(self) -> None: ...


class _KernelPin(Pin):
    def __init__(self, gpiod: Any, pin: PinId, active_high: bool) -> None:
        low, high = gpiod.line.Value.INACTIVE, gpiod.line.Value.ACTIVE
        self._levels = {False: low, True: high} if active_high else {False: high, True: low}
        path, self._offset = _find_line(gpiod, pin)
        # The direction and the first level go to the kernel in one call, so the pin never passes through "open".
        settings = gpiod.LineSettings(direction=gpiod.line.Direction.OUTPUT, output_value=self._levels[False])
        self._request = gpiod.request_lines(path, config={self._offset: settings}, consumer="edgeface")

    def set(self, active: bool) -> None:
        self._request.set_value(self._offset, self._levels[active])

    def close(self) -> None:
        self._request.release()


class _MockPin(Pin):
    """gpiozero's, for trying a door off a board."""

    def __init__(self, gpiozero: Any, pin: PinId, active_high: bool) -> None:
        self._device = gpiozero.OutputDevice(pin, active_high=active_high, initial_value=False)

    def set(self, active: bool) -> None:
        self._device.value = active

    def close(self) -> None:
        self._device.close()


class InputPin(ABC):
    """It is pulled up, for a switch to ground."""

    @abstractmethod
    def is_high(self) -> bool: ...

    @abstractmethod
    def close(self) -> None: ...


class _KernelInput(InputPin):
    def __init__(self, gpiod: Any, pin: PinId) -> None:
        path, self._offset = _find_line(gpiod, pin)
        self._high = gpiod.line.Value.ACTIVE
        settings = gpiod.LineSettings(direction=gpiod.line.Direction.INPUT, bias=gpiod.line.Bias.PULL_UP)
        self._request = gpiod.request_lines(path, config={self._offset: settings}, consumer="edgeface")

    def is_high(self) -> bool:
        return bool(self._request.get_value(self._offset) == self._high)

    def close(self) -> None:
        self._request.release()


class _MockInput(InputPin):
    def __init__(self, gpiozero: Any, pin: PinId) -> None:
        self._device = gpiozero.InputDevice(pin, pull_up=True)

    def is_high(self) -> bool:
        return not self._device.is_active

    def close(self) -> None:
        self._device.close()


def _find_line(gpiod: Any, pin: PinId) -> tuple[str, int]:
    """The chip's path and the line's offset."""
    labels, refusals = [], []
    for path in sorted(glob.glob("/dev/gpiochip*")):
        try:
            with gpiod.Chip(path) as chip:
                labels.append(chip.get_info().label)
                if isinstance(pin, str):
                    with suppress(FileNotFoundError):
                        return path, chip.line_offset_from_id(pin)
                elif labels[-1] in _PI_CHIPS:
                    return path, pin
        except OSError as error:
            refusals.append(OSError(error.errno, error.strerror, path))
    if refusals:
        raise refusals[0]
    if not labels:
        raise LookupError("this machine has no /dev/gpiochip*; off a board, set GPIOZERO_PIN_FACTORY=mock")
    if isinstance(pin, str):
        raise LookupError(f"no line has that name on {', '.join(labels)}; `gpioinfo` lists the names")
    raise LookupError(f"{', '.join(labels)} is no Raspberry Pi's chip; give the line's name, such as \"PR.04\"")


def open_pin(pin: PinId, active_high: bool, key: str) -> Pin:
    """`key` is the pin's place in door.toml."""
    return _claim(_KernelPin, _MockPin, key, pin, active_high)


def open_input(pin: PinId, key: str) -> InputPin:
    return _claim(_KernelInput, _MockInput, key, pin)


def _claim(real: Callable[..., Opened], stand_in: Callable[..., Opened], key: str, pin: PinId, *rest: bool) -> Opened:
    mock = os.environ.get("GPIOZERO_PIN_FACTORY", "").lower() == "mock"
    library = extra("gpiozero" if mock else "gpiod", key.partition(".")[0])
    try:
        return (stand_in if mock else real)(library, pin, *rest)
    except PermissionError as error:
        cause = f"{error}; this user must be in the gpio group"
    except OSError as error:
        cause = f"{error}; a running door or another program may hold it"
    except Exception as error:  # Each library has its own.
        cause = str(error)
    raise ConfigError(f"{key}: cannot use GPIO {pin} ({cause})")
