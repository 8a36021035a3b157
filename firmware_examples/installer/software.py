"""Putting edgeface, its users and its units on the board, and taking them off again."""

from __future__ import annotations

import grp
import pwd
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from installer import badge_reader
from installer.board import (
    CHECKOUT,
    DOOR_UNIT,
    MODEL,
    READER_UNIT,
    READER_USER,
    STORE,
    USER,
    Board,
    InstallError,
    put,
    run,
)

#: With no cache, nothing that is downloaded stays on the card.
PIP_INSTALL = ("-m", "pip", "install", "--quiet", "--no-cache-dir", "--disable-pip-version-check", "--prefer-binary")
_WRAPPER = f"""#!/bin/sh
# edgeface with the door's model and store:  sudo door enroll ada
# It runs as root, to reach both the admin's files and the door's. New files go to whichever of the two they are for.
[ "$(id -u)" = 0 ] || {{ echo "run it with sudo" >&2; exit 2; }}
export EDGEFACE_MODEL={MODEL} EDGEFACE_STORE={STORE}
exec /opt/edgeface/bin/edgeface "$@"
"""


def _users() -> set[str]:
    return {user.pw_name for user in pwd.getpwall()}


def has_evdev() -> bool:
    return subprocess.run(["/usr/bin/python3", "-c", "import evdev"], capture_output=True).returncode == 0


def install_from_apt(has_reader: bool) -> None:
    needed = {"python3-venv": find_spec("ensurepip") is None, "python3-evdev": has_reader and not has_evdev()}
    if packages := [package for package, is_missing in needed.items() if is_missing]:
        print(f"Installing {' and '.join(packages)}.")
        run("apt-get", "-qq", "update")
        run("env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", "-o", "Dpkg::Use-Pty=0", "install", *packages)


def install(board: Board, example: Path) -> None:
    """pip fetches everything before it changes anything, so a lost network leaves a running door as it was."""
    if not board.is_staged:
        _add_users()
        print("Installing edgeface and its libraries.")
        _install_packages(board)
    _check_onnxruntime(board)

    board.state.mkdir(parents=True, exist_ok=True)
    board.state.chmod(0o700)
    if not board.is_staged:
        shutil.chown(board.state, USER, USER)
    for unit in example.glob("*.service"):
        # The badge reader's unit holds the path that the admin put there.
        if unit.name != READER_UNIT or not (board.units / READER_UNIT).exists():
            put(board.units / unit.name, unit.read_bytes(), 0o644)
    for program in example.glob("*.py"):
        put(board.software / program.name, program.read_bytes(), 0o755)
    put(board.wrapper, _WRAPPER.encode(), 0o755)


def _install_packages(board: Board) -> None:
    settings = board.software / "pyvenv.cfg"
    earlier = settings.read_bytes() if settings.exists() else None
    try:
        run(sys.executable, "-m", "venv", board.software)
        run(board.python, *PIP_INSTALL, f"{CHECKOUT}[door,web,heic]")
    except BaseException:
        if earlier:  # 0.1.0 borrows the system's packages, and this has just ended that.
            put(settings, earlier, 0o644)
        raise


def _add_users() -> None:
    if USER not in _users():
        run("useradd", "--system", "--user-group", "--home-dir", Path(STORE).parent, USER)
    if READER_USER not in _users():
        run("useradd", "--system", "--user-group", READER_USER)
    for group in {"video", "gpio", "render"} & {group.gr_name for group in grp.getgrall()}:
        run("usermod", "--append", "--groups", group, USER)


def _check_onnxruntime(board: Board) -> None:
    python = board.software / "bin/python"
    if not python.exists() or subprocess.run([python, "-c", "import onnxruntime"]).returncode == 0:
        return
    message = "onnxruntime cannot be imported on this board; its own message is above."
    listing = board.path("/sys/devices/system/cpu/offline")
    if offline := listing.exists() and listing.read_text().strip():
        message += (
            f" Cores {offline} are offline, which is known to make it abort. On a Jetson, choose a power mode with"
            " every core online (sudo nvpmodel -q shows the current one), reboot, and run this again."
        )
    raise InstallError(message)


def uninstall(board: Board, purge: bool) -> None:
    """The door stops first, while it can still lock."""
    if reader := badge_reader.known(board):
        badge_reader.note(board, reader)
    units = [unit for unit in (READER_UNIT, DOOR_UNIT) if (board.units / unit).exists()]
    if units and board.runs_systemd:
        run("systemctl", "disable", "--now", *units)
    for file in (board.wrapper, *(board.units / unit for unit in units)):
        file.unlink(missing_ok=True)
    data = [folder for folder in (board.config.parent, board.state, board.backups) if folder.exists()]
    for folder in (board.software, *data) if purge else (board.software,):
        if folder.exists():
            shutil.rmtree(folder)
    if board.runs_systemd:
        run("systemctl", "daemon-reload")
    if purge and not board.is_staged:
        for user in _users() & {USER, READER_USER}:
            run("userdel", user)
    print("edgeface is uninstalled.")
    if data and not purge:
        print(f"The people, the settings and the model stay in {', '.join(map(str, data))}.")
        print("Installing again takes them up, and --uninstall --purge deletes them.")
