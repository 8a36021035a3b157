"""The installer's command line."""

from __future__ import annotations

import argparse
import re
from pathlib import Path

from installer.hardware import CAMERA, CAMERA_HINT

_ABOUT = """Makes this board a door. It asks what it cannot find out, and each question is also an option.
Run it again to upgrade: that makes a backup first, and keeps the people, the settings and the model.
Given only EXAMPLE and MODEL, it installs those as they are, asks nothing and starts nothing."""


def _file(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"{text} is not a file")
    return Path(text).absolute()


def _example(text: str) -> Path:
    if not Path(text, "door.toml").is_file():
        raise argparse.ArgumentTypeError(f"{text} is not an example's folder; give a model as --model FILE")
    return Path(text).absolute()


def _camera(text: str) -> str:
    if re.fullmatch(CAMERA, text):
        return text
    if not Path(text).is_file():  # A clip can stand in for a camera.
        raise argparse.ArgumentTypeError(f"a camera is {CAMERA_HINT}")
    return str(Path(text).absolute())


def _readable(text: str) -> str:
    if text != "-" and not Path(text).exists():
        raise argparse.ArgumentTypeError(f"{text} is not a file")
    return text


def _sface(text: str) -> str:
    return text if text == "sface" else str(_file(text))


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("install.sh", description=_ABOUT, allow_abbrev=False)
    add = parser.add_argument
    add("example", nargs="?", type=_example, metavar="EXAMPLE", help="a folder here; by default this board's")
    add("given_model", nargs="?", type=_file, metavar="MODEL", help="the same as --model")
    add("--yes", action="store_true", help="ask nothing, and take the defaults; as when there is no terminal")

    add = parser.add_argument_group("the door").add_argument
    add(
        "--camera",
        type=_camera,
        metavar="SOURCE",
        help="picamera, csi, /dev/v4l/by-id/... or a URL; by default the one found",
    )
    add("--id", help="the door's name in events; by default the host's, with a random ending")
    add("--badge-reader", metavar="PATH", help="a USB reader under /dev/input/by-id, or none (the default)")
    add("--mode", choices=["claims", "hands-free"], help="by default claims with a reader, and else hands-free")
    add("--relay-pin", metavar="PIN", help="a BCM number or a line's name, or none (the default)")
    add("--locked-level", choices=["low", "high"], help="the relay pin's level that keeps the door locked")
    add("--leds", action=argparse.BooleanOptionalAction, help="drive the five LEDs of the Pi guide")

    add = parser.add_argument_group("the page").add_argument
    add("--listen", metavar="IP:PORT", help="by default 0.0.0.0:8443, the local network; 127.0.0.1:8080 is this board")
    add(
        "--password-file",
        type=_readable,
        metavar="FILE",
        help="its first line, or - for standard input; by default one is made up",
    )

    group = parser.add_argument_group("the model", "By default SFace if its hub answers, and otherwise compact.")
    add = group.add_mutually_exclusive_group().add_argument
    add("--model", type=_file, metavar="FILE", help="one that was made elsewhere")
    add("--sface", type=_sface, nargs="?", const="sface", metavar="FILE", help="insist on SFace, or give its file")
    add("--compact", action="store_true", help="the compact model, with no download")
    group.add_argument("--force", action="store_true", help="take it even if people must then enrol again")

    add = parser.add_argument_group("later").add_argument
    add("--restore", type=_file, metavar="BACKUP", help="make a new door from a backup of the people")
    add("--uninstall", action="store_true", help="remove the software, and keep the people, settings and model")
    add("--purge", action="store_true", help="with --uninstall, delete those too")

    options = parser.parse_args()
    if options.given_model and (options.model or options.sface or options.compact):
        parser.error("give one model")
    if options.purge and not options.uninstall:
        parser.error("--purge needs --uninstall")
    options.model = options.model or options.given_model
    return options
