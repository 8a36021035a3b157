#!/usr/bin/env python3
"""Pass each badge from a USB reader that types like a keyboard to the door:  badge_reader.py DEVICE SOCKET"""

import fcntl
import json
import os
import socket
import stat
import struct
import sys
from collections.abc import Iterator
from typing import BinaryIO

#: From linux/input.h: struct input_event, and the request that keeps the keys from reaching a console.
EVENT, EVIOCGRAB = struct.Struct("llHHi"), 0x40044590
EV_KEY, PRESSED, ENTER = 1, 1, (28, 96)
ROWS = {2: "1234567890", 16: "QWERTYUIOP", 30: "ASDFGHJKL", 44: "ZXCVBNM", 71: "789-456+1230"}
KEYS = {code: key for first, row in ROWS.items() for code, key in enumerate(row, first)}


def badges(device: BinaryIO) -> Iterator[str]:
    """As text, so that leading zeros stay."""
    typed = ""
    while event := device.read(EVENT.size):
        _, _, kind, code, value = EVENT.unpack(event)
        if kind == EV_KEY and value == PRESSED:
            if code in ENTER and typed:
                yield typed
            typed = "" if code in ENTER else typed[-63:] + KEYS.get(code, "")


def claim(path: str, badge: str) -> str:
    try:
        with socket.socket(socket.AF_UNIX) as door:
            door.settimeout(75)
            door.connect(path)
            door.sendall(json.dumps({"badge": badge}).encode() + b"\n")
            return str(json.loads(door.makefile().readline())["reason"])
    except (OSError, ValueError) as error:
        return f"the door did not answer ({error})"


if __name__ == "__main__":
    with open(sys.argv[1], "rb") as reader:
        if stat.S_ISCHR(os.fstat(reader.fileno()).st_mode):
            fcntl.ioctl(reader, EVIOCGRAB, 1)
        for badge_id in badges(reader):
            print(claim(sys.argv[2], badge_id), flush=True)
