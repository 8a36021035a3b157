"""What a later run may change in an installed door.toml: it fills gaps, and replaces a camera."""

from __future__ import annotations

from argparse import Namespace

from installer import door_toml
from installer.board import Board, InstallError
from installer.door_toml import Settings
from installer.interview import Interview

#: These say something of one camera, and a name would lend its calibration to another.
_OF_THE_CAMERA = ("camera_name", "camera_ca_file", "rotate", "aspect", "crop", "mirrored")
_OF_PINS = {"--relay-pin", "--leds"}


def revised(board: Board, interview: Interview, options: Namespace) -> bytes:
    content = board.config.read_bytes()
    try:
        settings = door_toml.read(board, content)
    except InstallError as fault:
        try:  # The Pi example's file lacks only the locked level.
            settings = door_toml.read(board, door_toml.with_level(content, is_locked_low=True))
        except InstallError:
            raise fault from None
        content = door_toml.with_level(content, _locked_level(board, interview, options, settings))
    if options.camera and not any(settings[key] for key in _OF_THE_CAMERA):
        content = door_toml.with_camera(content, options.camera)
    return content + _missing_sections(interview, settings).encode()


def _locked_level(board: Board, interview: Interview, options: Namespace, settings: Settings) -> bool:
    """Naming it lets the door drive the file's pins, so the user must mean those."""
    leds = ", ".join(map(str, settings["signals"]["pins"].values())) if settings["signals"] else "no pin"
    wiring = f"{board.config} has the relay on pin {settings['relay']['pin']}, and LEDs on {leds}"
    if _OF_PINS.intersection(door_toml.overruled(options, settings)):
        raise InstallError(f"{wiring}; for other wiring, edit that file")
    print(f"{wiring}. For other wiring, stop with Ctrl-C and edit that file.")
    return interview.is_locked_low()


def _missing_sections(interview: Interview, settings: Settings) -> str:
    text = ""
    if relay := None if settings["relay"] else interview.relay():
        text += door_toml.relay(relay)
    if not settings["signals"] and interview.leds(bool(relay or settings["relay"]), may_ask=bool(relay)):
        text += door_toml.LEDS
    if not settings["web"] and interview.wants_page():
        text += door_toml.web(interview.listen())
    return text
