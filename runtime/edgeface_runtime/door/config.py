"""door.toml. A new output is a file in outputs/ and a field of `DoorConfig`."""

from __future__ import annotations

import math
import re
from pathlib import Path
from typing import Literal

import msgspec
from msgspec.structs import replace

from edgeface_runtime.access.attempt import DEFAULT_TIMEOUT
from edgeface_runtime.common.errors import EdgefaceError
from edgeface_runtime.common.files import PathLike
from edgeface_runtime.common.validation import Checked, Text, read_toml, require
from edgeface_runtime.door.inputs.switches import ContactConfig, ExitButtonConfig
from edgeface_runtime.door.outputs.gpio import RelayConfig, SignalsConfig
from edgeface_runtime.door.outputs.hook import HookConfig
from edgeface_runtime.door.outputs.mqtt import MqttConfig
from edgeface_runtime.door.outputs.output import OutputConfig
from edgeface_runtime.door.roster.config import RosterConfig
from edgeface_runtime.door.web.config import WebConfig
from edgeface_runtime.liveness.choices import CHECKS
from edgeface_runtime.media.setup import Framing
from edgeface_runtime.media.sources import DEFAULT_CAMERA, is_camera, named_camera

#: Other claims wait while an attempt runs.
_LONGEST_TIMEOUT = 60
_MOST_THREADS = 64


class SocketConfig(Checked, frozen=True):
    #: By default the store's path and ".claims".
    path: Text = ""
    group: Text | None = None


class DoorConfig(Checked, frozen=True):
    model: Text
    store: Text
    id: Text = "door"
    camera: Text = DEFAULT_CAMERA
    #: By default a camera is known by its address.
    camera_name: Text | None = None
    camera_ca_file: Text | None = None
    rotate: int = 0
    aspect: Text | None = None
    crop: Text | tuple[int, ...] | None = None
    mirrored: bool = False
    mode: Literal["claims", "hands-free"] = "claims"
    liveness: bool | Text = True
    timeout: float = DEFAULT_TIMEOUT
    threads: int = 1
    provider: Literal["cpu", "cuda"] = "cpu"
    #: By default entries go only when newer ones of their kind push them out.
    log_days: float | None = None
    socket: SocketConfig = msgspec.field(default_factory=SocketConfig)
    exit_button: ExitButtonConfig | None = None
    contact: ContactConfig | None = None
    roster: RosterConfig | None = None
    web: WebConfig | None = None
    # Outputs are opened in this order. The relay comes first, so that the door is locked before anything else can fail.
    relay: RelayConfig | None = None
    signals: SignalsConfig | None = None
    mqtt: MqttConfig | None = None
    hook: HookConfig | None = None

    def __post_init__(self) -> None:
        require(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", self.id), "id", "must be letters, digits, _ or -")
        require(0 < self.timeout <= _LONGEST_TIMEOUT, "timeout", f"must be above 0 and at most {_LONGEST_TIMEOUT}")
        require(1 <= self.threads <= _MOST_THREADS, "threads", f"must be from 1 to {_MOST_THREADS}")
        choices = " or ".join(msgspec.json.encode(choice).decode() for choice in CHECKS)
        require(self.liveness in CHECKS, "liveness", f"must be {choices}")
        self.framing  # noqa: B018 (it checks its keys)
        if self.mode == "hands-free":
            require(self.liveness, "liveness", "must be on hands-free, where a turn starts an attempt")
        require(self.log_days is None or 0 < self.log_days < math.inf, "log_days", "must be above 0")
        require(self.mqtt or not self.roster, "roster", "needs [mqtt], since it goes through that broker")
        self._check_pins()
        for key in ("model", "store", "camera"):
            require(getattr(self, key), key, "must not be empty")
        for key, check in (("camera", is_camera), ("camera_name", named_camera)):
            try:
                check(getattr(self, key))
            except EdgefaceError as error:
                require(False, key, f"is wrong: {error}")

    def _check_pins(self) -> None:
        signals = list(self.signals.pins.values()) if self.signals else []
        taken = [self.relay.pin] if self.relay else []
        require(set(taken).isdisjoint(signals), "signals.pins", "must not hold the relay's pin")
        for key, switch in (("exit_button", self.exit_button), ("contact", self.contact)):
            if switch:
                require(switch.pin not in taken + signals, f"{key}.pin", "is already used for something else")
                taken.append(switch.pin)

    def __repr__(self) -> str:
        return f"DoorConfig(id={self.id!r})"  # The camera's address may hold a password.

    @property
    def framing(self) -> Framing:
        return Framing(self.rotate, self.aspect, self.crop)

    @property
    def outputs(self) -> dict[str, OutputConfig]:
        """The sections that are there, by name."""
        fields = msgspec.structs.asdict(self)
        return {name: section for name, section in fields.items() if isinstance(section, OutputConfig)}


def load(path: PathLike) -> DoorConfig:
    """Relative paths count from the file's own folder."""
    config, folder = read_toml(DoorConfig, path), Path(path).absolute().parent
    claims = config.socket.path or f"{config.store}.claims"
    return replace(
        config,
        model=str(folder / config.model),
        store=str(folder / config.store),
        camera=config.camera if is_camera(config.camera) else str(folder / config.camera),
        camera_ca_file=config.camera_ca_file and str(folder / config.camera_ca_file),
        socket=replace(config.socket, path=str(folder / claims)),
        roster=config.roster and replace(config.roster, key_file=str(folder / config.roster.key_file)),
        web=config.web and config.web.within(folder),
        **{name: section.within(folder) for name, section in config.outputs.items()},
    )
