"""What the installer cannot know. An option answers each question, or else the user, or else a safe default."""

from __future__ import annotations

import re
import secrets
import socket
import sys
from argparse import Namespace
from collections.abc import Sequence
from getpass import getpass
from pathlib import Path
from typing import NamedTuple

from installer import hardware
from installer.board import PI, Board, InstallError

NONE = "none"
_ON_THE_NETWORK, _ON_THE_BOARD = "0.0.0.0:8443", "127.0.0.1:8080"
_SHORTEST_PASSWORD = 8
_READER = r"/dev/[\w/.:+@#=-]+"


class Relay(NamedTuple):
    pin: int | str
    is_locked_low: bool


class Password(NamedTuple):
    text: str
    is_made_up: bool = False


class Interview:
    def __init__(self, board: Board, options: Namespace) -> None:
        self._board, self._options = board, options
        self.has_user = sys.stdin.isatty() and not options.yes

    def _ask(self, question: str, default: str, pattern: str, hint: str) -> str:
        while self.has_user:
            answer = input(f"{question} [{default}] " if default else f"{question} ").strip() or default
            if re.fullmatch(pattern, answer, re.IGNORECASE):
                return answer
            print(f"Please type {hint}.")
        return default

    def agrees(self, question: str, default: bool) -> bool:
        return self._ask(question, "yes" if default else "no", "y|yes|n|no", "yes or no").lower().startswith("y")

    def _choose(self, question: str, found: Sequence[str], default: str, other: str, hint: str) -> str:
        """By its number, or typed out if it fits the pattern `other`."""
        choices = {str(number): choice for number, choice in enumerate(found, 1)}
        if self.has_user:
            for number, choice in choices.items():
                print(f"  {number}  {choice}")
        hint = f"a number from the list, or {hint}" if found else hint
        answer = self._ask(question, default, "|".join([*choices, other]), hint)
        return choices.get(answer, answer)

    def door_id(self) -> str:
        """Boards come with one host name, and two doors with one id would share their topics."""
        host = re.sub(r"[^A-Za-z0-9_-]", "-", socket.gethostname().partition(".")[0])[:40]
        return str(self._options.id or f"{host}-{secrets.token_hex(2)}")

    def camera(self) -> str:
        if self._options.camera:
            return str(self._options.camera)
        found = hardware.cameras(self._board)
        if len(found) == 1:
            print(f"Found the camera {found[0]}.")
            return found[0]
        if not self.has_user:
            situation = f"there are several cameras ({', '.join(found)})" if found else "no camera is plugged in"
            raise InstallError(f"{situation}; name one with --camera")
        if not found:
            print("No camera is plugged in. Stop with Ctrl-C and plug one in, or give a network camera's URL.")
        return self._choose("Which camera looks at the door?", found, "", hardware.CAMERA, hardware.CAMERA_HINT)

    def badge_reader(self, known: str | None, may_ask: bool) -> str | None:
        reader = self._options.badge_reader
        if known and reader is None:
            return known
        if reader is None and may_ask and (found := hardware.keyboards(self._board)):
            question = "Is one of these a badge reader? Give its number:"
            reader = self._choose(question, found, NONE, f"{NONE}|{_READER}", NONE)
        if reader is None or reader.lower() == NONE:
            return None
        if not re.fullmatch(_READER, reader):
            raise InstallError("--badge-reader is a path under /dev/input/by-id, or none")
        if not self._board.path(reader).exists():
            print(f"{reader} is not plugged in; the door waits for it.")
        return str(reader)

    def relay(self) -> Relay | None:
        options = self._options
        question = "Which GPIO pin is the relay on? The wiring guide uses 17."
        pin = options.relay_pin or self._ask(
            question, NONE, rf"{NONE}|[0-9]+|[A-Z][\w.]*[0-9]", "its number alone, or none"
        )
        if pin.lower() == NONE:
            if options.locked_level:
                raise InstallError("--locked-level needs --relay-pin")
            return None
        return Relay(int(pin) if pin.isdecimal() else pin, self.is_locked_low())

    def is_locked_low(self) -> bool:
        question = (
            "At which level of the relay's pin is the door LOCKED, low or high? With the guide's wiring it is low."
        )
        level = self._options.locked_level or self._ask(question, "", "low|high", "low or high")
        if not level:
            raise InstallError("a relay needs --locked-level low or high; a wrong guess would hold the door open")
        return level.lower() == "low"

    def leds(self, has_relay: bool, may_ask: bool) -> bool:
        """No pin is driven until the user has said where the lock is."""
        if self._options.leds and not has_relay:
            raise InstallError("--leds needs --relay-pin and --locked-level; or add [signals] to door.toml yourself")
        if self._options.leds is not None:
            return bool(self._options.leds)
        question = "Are the guide's LEDs on GPIO 5, 6, 22, 23 and 24? They tell a visitor which way to turn."
        return has_relay and may_ask and self._board.example == PI and self.agrees(question, default=False)

    def listen(self) -> str:
        question = "Offer the door's page to the local network? It is behind a password and TLS."
        return str(self._options.listen or (_ON_THE_NETWORK if self.agrees(question, default=True) else _ON_THE_BOARD))

    def wants_page(self) -> bool:
        """Of a door that has none. An upgrade opens no port unasked."""
        return bool(self._options.listen) or self.agrees("This door has no web page. Add one?", default=False)

    def password(self) -> Password:
        if file := self._options.password_file:
            return Password(_first_line(file))
        while self.has_user and (typed := getpass("A password for the page, or Enter to have one made up: ")):
            if len(typed) < _SHORTEST_PASSWORD:
                print(f"It needs {_SHORTEST_PASSWORD} characters or more.")
            elif getpass("Once more: ") != typed:
                print("The two differ.")
            else:
                return Password(typed)
        groups = ("".join(secrets.choice("abcdefghjkmnpqrstuvwxyz") for _ in range(5)) for _ in range(3))
        return Password("-".join(groups), is_made_up=True)


def _first_line(file: str) -> str:
    content = sys.stdin.buffer.readline() if file == "-" else Path(file).read_bytes()
    try:
        line = re.split("[\r\n]", content.decode("utf-8-sig"))[0]
    except UnicodeError:
        raise InstallError(f"{file} is not UTF-8 text") from None
    if len(line) < _SHORTEST_PASSWORD:
        raise InstallError(f"the password needs {_SHORTEST_PASSWORD} characters or more")
    return line
