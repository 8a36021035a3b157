"""OpenCV's reader, which serves USB cameras, network streams and video files."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

import cv2

from edgeface_runtime.common.arrays import Image
from edgeface_runtime.common.errors import CameraError
from edgeface_runtime.media.frames import DEADLINE_SECONDS
from edgeface_runtime.media.images import check_size
from edgeface_runtime.media.readers import network

#: Without this list FFmpeg renders a text file as a video, and follows a playlist to wherever it points.
_CONTAINERS = "mov,matroska,avi,gif,mpegts,mpeg,flv,ogg,asf,h264,hevc,mjpeg,yuv4mpegpipe,rtsp,sdp,rtp,mpjpeg"
#: The only way to pass options to FFmpeg. Of two values for one key the later counts. OpenCV 4.11 ignores them all.
_OPTIONS = "OPENCV_FFMPEG_CAPTURE_OPTIONS"
_USERS_OPTIONS = os.environ.get(_OPTIONS)


def stream_options(ca_file: str | None, analysis_seconds: int) -> list[str]:
    return [f"analyzeduration;{analysis_seconds * 1_000_000}", "probesize;50000000", *_tls_options(ca_file)]


def _tls_options(ca_file: str | None) -> list[str]:
    """Some of OpenCV's wheels verify no certificate, and others look for the trusted ones in the wrong place."""
    options = ["tls_verify;1"]
    if certificates := network.trusted_certificates(ca_file):
        escaped = re.sub(r"([\\'|;\s])", r"\\\1", certificates)
        options.append(f"ca_file;{escaped}")
    return options


class Capture:
    start_seconds = DEADLINE_SECONDS

    def __init__(
        self, target: str | int, backend: int, options: list[int], trouble: str, for_ffmpeg: Sequence[str] = ()
    ) -> None:
        # OpenCV and FFmpeg would print the address, password included.
        getattr(cv2.utils, "logging", cv2).setLogLevel(0)  # Where it is depends on the version.
        os.environ["OPENCV_FFMPEG_LOGLEVEL"] = "-8"
        # Even a clip's options ask for TLS checks, since another thread's stream may read them in place of its own.
        usual = ["rtsp_transport;tcp", f"format_whitelist;{_CONTAINERS}", _USERS_OPTIONS, *_tls_options(None)]
        os.environ[_OPTIONS] = "|".join(filter(None, [*usual, *for_ffmpeg]))
        self._capture = cv2.VideoCapture(target, backend, options)
        if not self._capture.isOpened():
            raise CameraError(trouble)
        self._capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # OpenCV 4.11 ignores a phone's rotation tag by default.
        self.fps = self._capture.get(cv2.CAP_PROP_FPS)
        self.width = self._capture.get(cv2.CAP_PROP_FRAME_WIDTH)
        check_size(self.width, self._capture.get(cv2.CAP_PROP_FRAME_HEIGHT), "a frame")

    def read(self) -> Image:
        ok, image = self._capture.read()
        if not ok:
            raise CameraError("it stopped giving frames; it may be unplugged, or the stream has ended")
        return image

    def interrupt(self) -> None:
        """OpenCV cannot be interrupted, but its reads time out."""

    def close(self) -> None:
        self._capture.release()
