"""The installer's three jobs: set a door up or upgrade it, install an example as it is, and uninstall."""

from __future__ import annotations

import os
import signal
import sys
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from installer import badge_reader, door_toml, model, service, software
from installer.backup import back_up
from installer.board import MODEL, STORE, Board, InstallError, put
from installer.interview import Interview, Password
from installer.options import parse
from installer.revision import revised


def main() -> None:
    options, board = parse(), Board()
    os.umask(0o022)  # The door's user must be able to read the software.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    for number in (signal.SIGHUP, signal.SIGTERM):  # Temporary files are cleared away when SSH drops, too.
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    try:
        board.require_fit()
        if options.uninstall:
            _uninstall(board, options)
        elif options.given_model and len(sys.argv) == 3:
            _install_example(board, options.example, options.model)
        else:
            _set_up(board, options)
    except (InstallError, OSError) as error:
        sys.exit(f"error: {error}")
    except (KeyboardInterrupt, EOFError):
        sys.exit("\nerror: interrupted; run this again to go on")


def _uninstall(board: Board, options: Namespace) -> None:
    interview = Interview(board, options)
    question = "Delete everyone who is enrolled, the log and the backups on this board?"
    if options.purge and interview.has_user and not interview.agrees(question, default=False):
        raise InstallError("nothing was changed")
    software.uninstall(board, options.purge)


def _install_example(board: Board, example: Path, given_model: Path) -> None:
    back_up(board)
    software.install(board, example)
    put(board.path(MODEL), given_model.read_bytes(), 0o644)
    door_toml.write(board, (board.config if board.config.exists() else example / "door.toml").read_bytes())
    service.reload(board)
    if not board.is_staged and (example / "badge_reader.py").exists() and not software.has_evdev():
        print("A badge reader needs one more package: sudo apt install python3-evdev", file=sys.stderr)
    print("Installed. Check /etc/edgeface/door.toml, then run: sudo systemctl enable --now edgeface")


def _set_up(board: Board, options: Namespace) -> None:
    """A new door's questions all come first, so that the user can leave for the rest."""
    interview, is_new = Interview(board, options), not board.config.exists()
    reader = interview.badge_reader(badge_reader.known(board), may_ask=is_new)
    is_reader_new = bool(reader and (options.badge_reader or not badge_reader.in_unit(board)))
    new_content = _new_file(interview, options, bool(reader)).encode() if is_new else None
    needs_password = options.password_file or (is_new and _lacks_password(board.path(STORE)))
    password = interview.password() if needs_password else None

    back_up(board)
    if not board.is_staged:
        software.install_from_apt(bool(reader))
    software.install(board, options.example or board.example)
    if reader:
        badge_reader.install(board, reader)
    elif options.badge_reader:
        badge_reader.remove(board)

    content = new_content or revised(board, interview, options)
    settings = door_toml.read(board, content)
    model_file, store = (door_toml.file_of(board, settings[key]) for key in ("model", "store"))
    _provide_model_and_people(board, options, model_file, store)
    door_toml.write(board, content)
    if settings["web"] and not password and _lacks_password(store):
        password = interview.password()
    if password:
        _set_password(board, store, password)

    service.start(board, store, is_reader_new)
    service.print_advice(board, settings, bool(reader))
    service.print_address(board, settings)
    if not is_new and (overruled := door_toml.overruled(options, settings)):
        raise InstallError(f"{board.config} was kept, so {', '.join(overruled)} changed nothing; edit that file")


def _new_file(interview: Interview, options: Namespace, has_reader: bool) -> str:
    mode = options.mode or ("claims" if has_reader else "hands-free")
    text = door_toml.start(interview.door_id(), interview.camera(), mode)
    if relay := interview.relay():
        text += door_toml.relay(relay)
    if interview.leds(bool(relay), may_ask=True):
        text += door_toml.LEDS
    return text + door_toml.web(interview.listen())


def _provide_model_and_people(board: Board, options: Namespace, target: Path, store: Path) -> None:
    if options.restore and not _is_empty(board, store):
        raise InstallError(
            "this door has people already, or a damaged store; `sudo door store restore BACKUP --force` replaces that"
        )
    model.provide(board, options, target, options.restore or store)
    if options.restore:
        restored = board.edgeface("store", "restore", options.restore, "--store", store)
        print(f"People restored: {restored['people']}.", *(f"Note: {note}." for note in restored["notes"]))


def _is_empty(board: Board, store: Path) -> bool:
    """A damaged one may hold people."""
    with suppress(InstallError):
        return not board.edgeface("list", "--store", store)["people"]
    return False


def _lacks_password(store: Path) -> bool:
    """One that was revoked on purpose has left its file."""
    return not Path(f"{store}.web").exists()


def _set_password(board: Board, store: Path, password: Password) -> None:
    board.edgeface("web", "password", "--store", store, given=password.text)
    if password.is_made_up:
        print(
            f"\nThe page's password is {password.text}\nIt is shown only now; `sudo door web password` sets another.\n"
        )
