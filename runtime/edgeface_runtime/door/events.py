"""What a door tells its outputs."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, ClassVar

from edgeface_runtime.matching.decision import Decision


def _now() -> str:
    return datetime.now().astimezone().isoformat(timespec="milliseconds")


def refusal(reason: str, message: str) -> dict[str, Any]:
    """The answer to a claim that came to no decision."""
    return {"accepted": False, "reason": reason, "error": message}


@dataclass(frozen=True)
class Event:
    #: Its name in JSON and in door.toml.
    kind: ClassVar[str]
    time: str = field(default_factory=_now, kw_only=True)

    def details(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "time"}

    def to_json(self, door: str) -> dict[str, Any]:
        return {"door": door, "event": self.kind, "time": self.time} | self.details()


@dataclass(frozen=True)
class Ready(Event):
    """The door can decide."""

    kind = "ready"
    mode: str


@dataclass(frozen=True)
class NotReady(Event):
    kind = "not_ready"
    #: "camera_fault", "store_fault", "stale_templates", "not_calibrated" or "roster_too_old".
    reason: str
    error: str


@dataclass(frozen=True)
class Prompt(Event):
    kind = "prompt"
    prompt: str


@dataclass(frozen=True)
class Decided(Event):
    decision: Decision

    def details(self) -> dict[str, Any]:
        return self.decision.to_json()


class Accepted(Decided):
    kind = "accepted"


class Rejected(Decided):
    kind = "rejected"


class UnknownPerson(Event):
    kind = "rejected"

    def details(self) -> dict[str, Any]:
        return refusal("unknown_person", "nobody is enrolled under that name or badge") | {"name": None}


@dataclass(frozen=True)
class Failed(Event):
    """An attempt came to no decision."""

    kind = "error"
    reason: ClassVar[str] = "error"
    error: str

    def details(self) -> dict[str, Any]:
        return refusal(self.reason, self.error)


class CameraFailed(Failed):
    """Only the claim's client is told this. The outputs get one CameraLost for the whole outage."""

    reason = "camera_fault"


@dataclass(frozen=True)
class CameraLost(Event):
    kind = "camera_lost"
    error: str


class CameraBack(Event):
    kind = "camera_back"


class Stopped(Event):
    kind = "stopped"


class Exit(Event):
    """The exit button was pressed."""

    kind = "exit"


class OpenNow(Event):
    """An admin has asked for the door to open."""

    kind = "open_now"


class Contact(Event):
    """What the door contact says."""

    is_open: ClassVar[bool] = True
    is_held: ClassVar[bool] = False


class DoorOpened(Contact):
    kind = "door_opened"


class HeldOpen(Contact):
    kind = "held_open"
    is_held = True


class DoorClosed(Contact):
    kind = "door_closed"
    is_open = False


#: These open the lock.
OPENING = (Accepted, Exit, OpenNow)
_OF_THE_SERVICE = (Ready, NotReady, Prompt, Accepted, Rejected, Failed, CameraLost, CameraBack, Stopped)
KINDS = tuple(event.kind for event in (*_OF_THE_SERVICE, Exit, OpenNow, DoorOpened, HeldOpen, DoorClosed))
