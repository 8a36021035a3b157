"""Reading and writing door.toml."""

from __future__ import annotations

import codecs
import json
import re
import shutil
import tempfile
from argparse import Namespace
from pathlib import Path
from typing import Any

from installer.board import MODEL, STORE, USER, Board, InstallError, put
from installer.interview import NONE, Relay

#: door.toml as the door reads it, with every default filled in.
Settings = dict[str, Any]
_READ = """
import json, sys, msgspec
from edgeface_runtime.common.errors import EdgefaceError
from edgeface_runtime.common.validation import read_toml
from edgeface_runtime.door.config import DoorConfig
try:
    print(msgspec.json.encode(read_toml(DoorConfig, sys.argv[1])).decode())
except EdgefaceError as error:
    print(json.dumps({"error": str(error).removeprefix(sys.argv[1] + ": ")}))
"""
LEDS = """
[signals]
pins = { turn_head = 22, come_closer = 23, rejected = 24, turn_left = 5, turn_right = 6 }
"""


def _value(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def start(door: str, camera: str, mode: str) -> str:
    challenge = 'liveness = "challenge" # The face is the only key here, so a replayed video must not pass.\n'
    return f"""# docs/door.md has every setting. After a change, run: sudo systemctl restart edgeface
id = {_value(door)}
model = "{MODEL}"
store = "{STORE}"
camera = {_value(camera)}
mode = "{mode}"
{challenge if mode == "hands-free" else ""}
[socket]
path = "/run/edgeface/claims"
"""


def relay(wiring: Relay) -> str:
    return f"\n[relay]\npin = {_value(wiring.pin)}\nactive_high = {_value(wiring.is_locked_low)}\nseconds = 3\n"


def with_camera(content: bytes, camera: str) -> bytes:
    line = f"camera = {_value(camera)}".encode()
    replaced, count = re.subn(rb"(?m)^[ \t]*camera[ \t]*=[^\r\n]*", lambda _: line, content)
    return replaced if count else line + b"\n" + content.removeprefix(codecs.BOM_UTF8)


def with_level(content: bytes, is_locked_low: bool) -> bytes:
    line = f"\nactive_high = {_value(is_locked_low)}".encode()
    return re.sub(rb"(?m)^[ \t]*\[relay\][^\r\n]*", lambda heading: heading[0] + line, content)


def web(listen: str) -> str:
    return f"\n[web]\nlisten = {_value(listen)}\n"


def read(board: Board, content: bytes) -> Settings:
    """Through edgeface's own checks."""
    with tempfile.NamedTemporaryFile() as file:
        file.write(content)
        file.flush()
        try:
            return board.answer_of("-c", _READ, file.name)
        except InstallError as error:
            raise InstallError(f"the door's settings would be wrong: {error}") from None


def write(board: Board, content: bytes) -> None:
    """Only the door may read it, since it can hold a camera's or a broker's password."""
    put(board.config, content, 0o640)
    if not board.is_staged:
        shutil.chown(board.config, "root", USER)


def file_of(board: Board, path: str) -> Path:
    """One that door.toml names."""
    return board.path(path) if path.startswith("/") else board.config.parent / path


def overruled(options: Namespace, settings: Settings) -> list[str]:
    """The options that ask for something else than the file says."""
    wiring = settings["relay"]
    in_the_file = {
        "camera": settings["camera"],
        "id": settings["id"],
        "mode": settings["mode"],
        "relay_pin": str(wiring["pin"]) if wiring else NONE,
        "locked_level": wiring and ("low" if wiring["active_high"] else "high"),
        "leds": bool(settings["signals"]),
        "listen": settings["web"] and settings["web"]["listen"],
    }
    differing = [name for name, value in in_the_file.items() if getattr(options, name) not in (None, value)]
    return [f"--{name.replace('_', '-')}" for name in differing]
