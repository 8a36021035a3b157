"""USB cameras, by number or by path."""

from __future__ import annotations

import re
from functools import partial

import cv2

from edgeface_runtime.common.errors import CameraError
from edgeface_runtime.media.frames import Connect
from edgeface_runtime.media.readers.capture import Capture

_TROUBLE = "cannot open it; check that it is plugged in and free, and that this user is in the video group"


def recognise(address: str, ca_file: str | None) -> Connect | None:
    if address.startswith(("/dev/video", "/dev/v4l/")):
        return partial(Capture, address, cv2.CAP_V4L2, [], _TROUBLE)
    if not address.startswith("camera:"):
        return None
    number = address.removeprefix("camera:")
    if not re.fullmatch(r"[0-9]{1,3}", number):
        raise CameraError(f"{address}: a camera is named by its number, as in camera:0")
    return partial(Capture, int(number), cv2.CAP_ANY, [], _TROUBLE)
