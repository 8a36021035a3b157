"""Starting the door, and telling the user where it stands."""

from __future__ import annotations

import hashlib
import socket
import ssl
import time
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

from installer.board import DOOR_UNIT, READER_UNIT, USER, Board, InstallError, output, run
from installer.door_toml import Settings

#: A board's camera may take 20 s over its first frame.
_START_SECONDS = 30
_DID_NOT_START = "the door did not start; `sudo journalctl -u edgeface -n 20` says why"


def reload(board: Board) -> None:
    """Whatever runs takes up the new software."""
    if board.runs_systemd:
        run("systemctl", "daemon-reload")
        run("systemctl", "try-restart", *(unit for unit in (DOOR_UNIT, READER_UNIT) if (board.units / unit).exists()))


def start(board: Board, store: Path, is_reader_new: bool) -> None:
    if not board.runs_systemd:
        command = f"/opt/edgeface/bin/edgeface serve --config /etc/edgeface/door.toml, as the user {USER}"
        print(f"systemd does not run here, so nothing was started. The service is: {command}")
        return
    units = [DOOR_UNIT, READER_UNIT] if is_reader_new else [DOOR_UNIT]
    try:
        run("systemctl", "daemon-reload")
        run("systemctl", "--quiet", "enable", *units)
        run("systemctl", "restart", *units)
    except InstallError:
        raise InstallError(_DID_NOT_START) from None
    if (board.units / READER_UNIT).exists() and not is_reader_new:  # One that the admin has stopped stays so.
        run("systemctl", "try-restart", READER_UNIT)
    _report(board, store)


def _report(board: Board, store: Path) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while not (status := board.edgeface("status", "--store", store))["can_decide"] and time.monotonic() < deadline:
        time.sleep(1)
    if not status["running"]:
        raise InstallError(_DID_NOT_START)
    print("The door runs." if status["can_decide"] else f"The door cannot decide yet: {status['problem']}")
    if status["camera"] and not status["camera"]["working"]:
        print("If that is the wrong camera, run this again with --camera.")
    if problem := status["web"] and status["web"]["problem"]:
        print(f"But {problem}.")


def print_advice(board: Board, settings: Settings, has_reader: bool) -> None:
    if settings["mode"] == "claims" and not has_reader:
        print("It has no badge reader, so it checks a face only when a program makes a claim.")
    if not (settings["relay"] or settings["hook"] or settings["mqtt"]):
        print("It drives no pin, so it opens nothing yet. Once a relay is wired, run this again.")
    if settings["liveness"] == "challenge" and not (settings["signals"] or settings["hook"]):
        print("A visitor must turn left or right on cue. With no LEDs (--leds), only the Live page shows the cues.")
    boot = board.path("/boot/firmware/config.txt")
    if settings["relay"] and boot.exists() and "strict_gpiod" not in boot.read_text(errors="replace"):
        print(f"Add dtparam=strict_gpiod to {boot} and reboot, so that the pin is released if the door is killed.")


def print_address(board: Board, settings: Settings) -> None:
    if not (web := settings["web"]):
        return
    host, _, port = web["listen"].rpartition(":")
    address = ip_address(host.strip("[]").replace("localhost", "127.0.0.1"))
    scheme = "http" if address.is_loopback and not web["cert_file"] else "https"
    hosts = [host]
    if address.is_unspecified:
        own = [one for one in output("hostname", "-I").split() if ":" not in one]
        hosts = [*own[:1], f"{socket.gethostname().partition('.')[0]}.local"]
    print(f"\nThe door's page:  {'  or  '.join(f'{scheme}://{one}:{port}' for one in hosts)}")
    if scheme == "https" and not web["cert_file"]:
        print("The door signs its own certificate, so your browser will warn you the first time.")
        if board.runs_systemd:
            _print_fingerprint("127.0.0.1" if address.is_unspecified else str(address), int(port))


def _print_fingerprint(host: str, port: int) -> None:
    with suppress(OSError):
        certificate = ssl.PEM_cert_to_DER_cert(ssl.get_server_certificate((host, port), timeout=_START_SECONDS))
        print(f"The right one has the SHA-256 fingerprint\n{hashlib.sha256(certificate).digest().hex(':').upper()}")
