"""The exit button and the door contact. They have a thread of their own, so no attempt or fault holds them up."""

from __future__ import annotations

import math
import threading
import time
from contextlib import ExitStack, closing
from typing import Any

from edgeface_runtime.common.errors import describe
from edgeface_runtime.common.validation import Checked, require
from edgeface_runtime.door import events
from edgeface_runtime.door.journal import Journal
from edgeface_runtime.door.outputs.mailbox import Outputs
from edgeface_runtime.door.outputs.pins import InputPin, PinId, check_pin, open_input

_POLL_SECONDS = 0.02
#: A level counts once it was read so many times in a row. Less is a contact's bounce, or a spike from the strike.
_STEADY_READINGS = 3


class ExitButtonConfig(Checked, frozen=True):
    pin: PinId
    #: By default a press joins the pin to ground, so a cut wire opens nothing.
    active_high: bool = False

    def __post_init__(self) -> None:
        check_pin(self.pin, "pin")


class ContactConfig(Checked, frozen=True):
    pin: PinId
    #: By default a shut door joins the pin to ground, so a cut wire reads as open.
    active_high: bool = True
    held_open_seconds: float = 30.0

    def __post_init__(self) -> None:
        check_pin(self.pin, "pin")
        require(0 < self.held_open_seconds < math.inf, "held_open_seconds", "must be above 0")


class _Debounced:
    def __init__(self, pin: InputPin, active_high: bool) -> None:
        self._pin, self._active_high = pin, active_high
        self._reading, self._times_read = False, 0
        #: None until the first steady level.
        self.is_active: bool | None = None

    def poll(self) -> bool:
        """Whether `is_active` has changed."""
        reading = self._pin.is_high() == self._active_high
        self._times_read = self._times_read + 1 if reading == self._reading else 1
        self._reading = reading
        if self._times_read < _STEADY_READINGS or reading == self.is_active:
            return False
        self.is_active = reading
        return True


class Switches:
    def __init__(
        self,
        button: ExitButtonConfig | None,
        contact: ContactConfig | None,
        outputs: Outputs,
        journal: Journal,
        cleanup: ExitStack,
    ) -> None:
        def switch(config: ExitButtonConfig | ContactConfig, key: str) -> _Debounced:
            return _Debounced(cleanup.enter_context(closing(open_input(config.pin, key))), config.active_high)

        self._outputs, self._journal = outputs, journal
        self._button = switch(button, "exit_button.pin") if button else None
        self._contact = switch(contact, "contact.pin") if contact else None
        self._held_open_seconds = contact.held_open_seconds if contact else math.inf
        self._held_from = math.inf
        self._last_contact: events.Contact | None = None
        self._stop = threading.Event()
        if button or contact:
            thread = threading.Thread(target=self._run, name="switches", daemon=True)
            thread.start()
            cleanup.callback(thread.join)
            cleanup.callback(self._stop.set)

    def status(self) -> dict[str, Any]:
        return {"contact": self._last_contact.kind} if self._last_contact else {}

    def _run(self) -> None:
        while not self._stop.wait(_POLL_SECONDS):
            try:
                if self._button:
                    self._watch_button(self._button)
                if self._contact:
                    self._watch_contact(self._contact)
            except Exception as error:  # The next reading may work.
                self._journal.output_failed("switches", f"an input pin cannot be read: {describe(error)}")
                self._stop.wait(1)

    def _watch_button(self, button: _Debounced) -> None:
        """Only a press after a release counts, so a stuck button opens once, and not at every start."""
        was_released = button.is_active is False
        if button.poll() and was_released:
            self._outputs.publish(events.Exit())
            self._journal.happened(events.Exit.kind)

    def _watch_contact(self, contact: _Debounced) -> None:
        if contact.poll():
            self._held_from = time.monotonic() + self._held_open_seconds if contact.is_active else math.inf
            self._announce(events.DoorOpened() if contact.is_active else events.DoorClosed())
        elif time.monotonic() >= self._held_from:
            self._held_from = math.inf
            self._announce(events.HeldOpen())
            self._journal.happened(events.HeldOpen.kind, detail=f"for over {self._held_open_seconds:g} s")

    def _announce(self, event: events.Contact) -> None:
        self._last_contact = event
        self._outputs.publish(event)
