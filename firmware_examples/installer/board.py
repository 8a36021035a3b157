"""The machine that is being set up: where things go on it, and running programs there."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

EXAMPLES = Path(__file__).resolve().parent.parent
CHECKOUT = EXAMPLES.parent
PI, JETSON = EXAMPLES / "raspberry_pi_door", EXAMPLES / "jetson_kiosk"
USER, READER_USER = "edgeface", "edgeface-badge"
DOOR_UNIT, READER_UNIT = "edgeface.service", "edgeface-badge.service"
MODEL, STORE = "/etc/edgeface/door.onnx", "/var/lib/edgeface/people.db"
Argument = str | Path


class InstallError(Exception):
    """One line that says what is wrong, and how to go on."""


def run(*command: Argument) -> None:
    """The user sees what it prints."""
    if subprocess.run(command, stdin=subprocess.DEVNULL).returncode:
        raise InstallError(f"`{' '.join(map(str, command))}` failed, as it says above; mend that and run this again")


def output(*command: Argument) -> str:
    """What it prints, or nothing if there is no such program or it hangs."""
    try:
        return subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=30).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""


def put(path: Path, content: bytes, mode: int) -> None:
    """Whole or not at all, also if the power fails."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)
    os.sync()


class Board:
    """With DESTDIR the files are only staged there. The `edgeface` on the PATH then does the installed one's work."""

    def __init__(self) -> None:
        self.is_staged = bool(os.environ.get("DESTDIR"))
        self._root = Path(os.environ.get("DESTDIR") or "/").absolute()
        self.software, self.wrapper = self.path("/opt/edgeface"), self.path("/usr/local/bin/door")
        self.config, self.units = self.path("/etc/edgeface/door.toml"), self.path("/etc/systemd/system")
        #: It holds the badge reader's path, which must outlast the units.
        self.reader_note = self.config.with_name("badge-reader")
        self.state, self.backups = self.path(STORE).parent, self.path("/var/backups/edgeface")

    def path(self, on_the_board: str) -> Path:
        return self._root / on_the_board.lstrip("/")

    @property
    def python(self) -> Path:
        if not self.is_staged:
            return self.software / "bin/python"
        if edgeface := shutil.which("edgeface"):
            return Path(edgeface).with_name("python")
        raise InstallError("with DESTDIR, this needs an edgeface on the PATH, with its extras train and web")

    @property
    def runs_systemd(self) -> bool:
        return not self.is_staged and Path("/run/systemd/system").is_dir()

    @property
    def example(self) -> Path:
        """The one that is installed, or else the one for this kind of board."""
        unit = self.units / DOOR_UNIT
        is_jetson = "nvargus" in unit.read_text() if unit.exists() else self.path("/etc/nv_tegra_release").exists()
        return JETSON if is_jetson else PI

    def require_fit(self) -> None:
        if self.is_staged:
            return
        if os.geteuid() != 0:
            raise InstallError("run this with sudo")
        if sys.maxsize < 2**32:
            raise InstallError("onnxruntime has no 32-bit build; write the 64-bit system to the SD card")

    def edgeface(self, *arguments: Argument, given: str = "", python: Path | None = None) -> dict[str, Any]:
        """A command's JSON. Raises if that is an error. `given` is its standard input."""
        return self.answer_of("-m", "edgeface", *arguments, "--json", given=given, python=python)

    def answer_of(self, *arguments: Argument, given: str = "", python: Path | None = None) -> dict[str, Any]:
        # With -I a checkout in the current folder cannot stand in for the installed package.
        command = [python or self.python, "-I", *arguments]
        done = subprocess.run(command, input=given.encode(), capture_output=True)
        try:
            answer: dict[str, Any] = json.loads(done.stdout)
        except ValueError:
            raise InstallError(f"edgeface ended with code {done.returncode}: {done.stderr.decode().strip()}") from None
        if "error" in answer:
            raise InstallError(answer["error"])
        return answer
