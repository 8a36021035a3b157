"""CSI cameras, read as raw I420 frames from the board's own camera program."""

from __future__ import annotations

import os
import select
import subprocess
from collections.abc import Sequence

import cv2
import numpy as np

from edgeface_runtime.arrays import Image
from edgeface_runtime.errors import CameraError
from edgeface_runtime.sources.base import DEADLINE_SECONDS

_PI = "rpicam-vid -t 0 -n --codec yuv420 --width 640 --height 480 --framerate 15 --flush -o -"
# The Argus element prints to standard output, so the frames go to a descriptor of their own.
_JETSON = (
    "gst-launch-1.0 -q nvarguscamerasrc ! video/x-raw(memory:NVMM),width=1280,height=720,framerate=30/1 "
    "! nvvidconv ! video/x-raw,format=I420,width=896,height=504 ! fdsink fd={fd}"
)
#: For each source: command, width, height, and whether levels span 0 to 255. Rows are padded unless 128 divides them.
COMMANDS = {"picamera": (_PI.split(), 640, 480, True), "csi": (_JETSON.split(), 896, 504, False)}


def from_i420(planes: Image, full_range: bool) -> Image:
    if not full_range:
        return cv2.cvtColor(planes, cv2.COLOR_YUV2BGR_I420)
    # OpenCV's I420 conversion assumes levels from 16 to 235; its YCrCb conversion takes them all.
    height, width = planes.shape[0] * 2 // 3, planes.shape[1]
    blue, red = (cv2.resize(plane, (width, height)) for plane in planes[height:].reshape(2, height // 2, width // 2))
    return cv2.cvtColor(cv2.merge([planes[:height], red, blue]), cv2.COLOR_YCrCb2BGR)


class PipeReader:
    """Runs a command that writes frames to standard output, or to the descriptor put in place of `{fd}`."""

    def __init__(self, command: Sequence[str], width: int, height: int, full_range: bool) -> None:
        self._program, self._shape, self._full_range = command[0], (height * 3 // 2, width), full_range
        self._pipe, writer = os.pipe()
        arguments = [part.replace("{fd}", str(writer)) for part in command]
        output, silent = writer if arguments == list(command) else subprocess.DEVNULL, subprocess.DEVNULL
        try:
            self._process = subprocess.Popen(arguments, stdin=silent, stdout=output, stderr=silent, pass_fds=[writer])
        except OSError as error:
            os.close(self._pipe)
            raise CameraError(f"cannot start {self._program} ({error.strerror}); is it installed?") from None
        finally:
            os.close(writer)

    def read(self) -> Image:
        planes = np.empty(self._shape, np.uint8)
        missing = planes.reshape(-1).data
        while missing:
            if not select.select([self._pipe], [], [], DEADLINE_SECONDS)[0]:
                raise CameraError(f"{self._program} gave no frame for {DEADLINE_SECONDS:g} s")
            if not (size := os.readv(self._pipe, [missing])):
                raise CameraError(f"{self._program} ended; check the cable, and run it by hand to see why")
            missing = missing[size:]
        return from_i420(planes, self._full_range)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        os.close(self._pipe)
