"""CSI cameras, read as raw I420 frames from the board's own camera program."""

from __future__ import annotations

import os
import re
import select
import signal
import subprocess
import time
from collections.abc import Sequence
from functools import partial

import cv2
import numpy as np

from edgeface_runtime.common.arrays import Image
from edgeface_runtime.common.errors import CameraError
from edgeface_runtime.media.frames import DEADLINE_SECONDS, START_SECONDS, Connect

# Left to itself, rpicam-vid picks the sensor mode nearest to 640x480, which on Camera Modules 2 and 3 is a narrow crop.
# The mode nearest to 1640x1232 is a full view on Modules 1, 2 and 3 and on the HQ camera.
_PI = "rpicam-vid -t 0 -n --codec yuv420 --mode 1640:1232 --width 640 --height 480 --framerate 15 --flush -o -"
# The Argus element prints to standard output, so the frames go to a descriptor of their own.
_JETSON = (
    "gst-launch-1.0 -q nvarguscamerasrc ! video/x-raw(memory:NVMM),width=1280,height=720,framerate=30/1 "
    "! nvvidconv ! video/x-raw,format=I420,width=896,height=504 ! fdsink fd={fd}"
)
#: For each source: command, width, height, and whether levels span 0 to 255. Rows are padded unless 128 divides them.
_COMMANDS = {"picamera": (_PI.split(), 640, 480, True), "csi": (_JETSON.split(), 896, 504, False)}
#: After SIGINT, a program has this long to release the camera.
_PARTING_SECONDS = 3.0
_KEPT_BYTES, _SHOWN_LINES = 4096, 3


def recognise(address: str, ca_file: str | None) -> Connect | None:
    return partial(PipeReader, *_COMMANDS[address]) if address in _COMMANDS else None


def from_i420(planes: Image, full_range: bool) -> Image:
    if not full_range:
        return cv2.cvtColor(planes, cv2.COLOR_YUV2BGR_I420)
    # OpenCV's I420 conversion assumes levels from 16 to 235; its YCrCb conversion takes them all.
    height, width = planes.shape[0] * 2 // 3, planes.shape[1]
    blue, red = (cv2.resize(plane, (width, height)) for plane in planes[height:].reshape(2, height // 2, width // 2))
    return cv2.cvtColor(cv2.merge([planes[:height], red, blue]), cv2.COLOR_YCrCb2BGR)


class PipeReader:
    """Runs a command that writes frames to standard output, or to the descriptor put in place of `{fd}`."""

    start_seconds = START_SECONDS

    def __init__(self, command: Sequence[str], width: int, height: int, full_range: bool) -> None:
        self._program, self._shape, self._full_range = command[0], (height * 3 // 2, width), full_range
        self._patience = START_SECONDS
        self._said = b""
        self._interrupted = False
        (self._frames, frames_end), (self._messages, messages_end) = os.pipe(), os.pipe()
        self._open_pipes = [self._frames, self._messages]
        arguments = [part.replace("{fd}", str(frames_end)) for part in command]
        output = frames_end if arguments == list(command) else messages_end
        try:
            self._process = subprocess.Popen(
                arguments, stdin=subprocess.DEVNULL, stdout=output, stderr=messages_end, pass_fds=[frames_end]
            )
        except OSError as error:
            os.close(self._frames)
            os.close(self._messages)
            raise CameraError(f"cannot start {self._program} ({error.strerror}); is it installed?") from None
        finally:
            os.close(frames_end)
            os.close(messages_end)

    def read(self) -> Image:
        planes = np.empty(self._shape, np.uint8)
        missing = planes.reshape(-1).data
        deadline = time.monotonic() + self._patience
        while missing:
            if not self._wait_for_pixels(deadline):
                raise self._failure(f"gave no frame for {self._patience:g} s")
            if not (size := os.readv(self._frames, [missing])):
                self._drain(seconds=0.5)
                raise self._failure("ended")
            missing = missing[size:]
        self._patience = DEADLINE_SECONDS
        return from_i420(planes, self._full_range)

    def _wait_for_pixels(self, deadline: float) -> bool:
        """Meanwhile take what the program says, or a full pipe would stop it."""
        while (left := deadline - time.monotonic()) > 0:
            if self._interrupted:
                raise self._failure("was stopped")
            ready = select.select(self._open_pipes, [], [], min(left, 0.25))[0]
            if self._messages in ready:
                self._take(self._messages)
            if self._frames in ready:
                return True
        return False

    def _take(self, pipe: int) -> None:
        part = os.read(pipe, 1 << 16)
        if not part:
            self._open_pipes.remove(pipe)
        elif pipe == self._messages:
            self._said = (self._said + part)[-_KEPT_BYTES:]

    def _drain(self, seconds: float) -> None:
        """Read until the program has closed its pipes."""
        deadline = time.monotonic() + seconds
        while self._open_pipes and (left := deadline - time.monotonic()) > 0:
            for pipe in select.select(self._open_pipes, [], [], left)[0]:
                self._take(pipe)

    def _failure(self, what: str) -> CameraError:
        text = re.sub(r"\x1b\[[0-9;]*m", "", self._said.decode(errors="replace"))  # libcamera colours its lines.
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        errors = [line for line in lines if re.search("error|fail", line, re.IGNORECASE)]
        said = " | ".join((errors or lines)[-_SHOWN_LINES:])
        return CameraError(f"{self._program} {what}; " + (f"it said: {said}" if said else "check the cable"))

    def interrupt(self) -> None:
        self._interrupted = True

    def close(self) -> None:
        """SIGINT comes first, since a Jetson's camera daemon may not get over a client that was killed."""
        deadline = time.monotonic() + _PARTING_SECONDS
        self._process.send_signal(signal.SIGINT)
        self._drain(_PARTING_SECONDS)
        try:
            self._process.wait(max(0.0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        os.close(self._frames)
        os.close(self._messages)
