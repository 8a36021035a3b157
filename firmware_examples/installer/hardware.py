"""Finding what is plugged in."""

from __future__ import annotations

import re

from installer.board import Board, output

CAMERA = r"picamera|csi|camera:[0-9]+|/dev/video[0-9]+|/dev/v4l/\S+|[a-z]+://.+"
CAMERA_HINT = "picamera, csi, camera:0, a path under /dev/v4l, or a URL such as rtsp://192.168.1.20/stream"


def cameras(board: Board) -> list[str]:
    """As door.toml names them."""
    # rpicam-vid lists USB cameras too, with a path that goes through the bus.
    listed = re.findall(r"^\d+ : .*", output("rpicam-vid", "--list-cameras"), re.MULTILINE)
    has_pi_camera = any("usb@" not in line for line in listed)
    inputs = board.path("/sys/class/video4linux").glob("*/name")
    has_jetson_camera = any(name.read_text().startswith("vi-output") for name in inputs)
    # These names, unlike /dev/video0, stay the same from one boot to the next.
    usb = _devices(board, "/dev/v4l/by-id", "*-video-index0")
    return ["picamera"] * has_pi_camera + ["csi"] * has_jetson_camera + usb


def keyboards(board: Board) -> list[str]:
    """A badge reader is one of these, and nothing tells it from a real one."""
    return _devices(board, "/dev/input/by-id", "*-event-kbd")


def _devices(board: Board, folder: str, pattern: str) -> list[str]:
    return sorted(f"{folder}/{path.name}" for path in board.path(folder).glob(pattern))
