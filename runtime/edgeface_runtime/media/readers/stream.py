"""Network cameras."""

from __future__ import annotations

import re
import string
import time
from contextlib import suppress
from functools import partial
from urllib.parse import quote, urlsplit

import cv2

from edgeface_runtime.common.arrays import Image
from edgeface_runtime.common.errors import CameraError
from edgeface_runtime.common.redaction import label
from edgeface_runtime.media.frames import DEADLINE_SECONDS, START_SECONDS, Connect, Reader
from edgeface_runtime.media.readers import rtsp
from edgeface_runtime.media.readers.capture import Capture, stream_options

#: In seconds. FFmpeg would wait up to 90 for the sound of an FLV stream that has none. But a stream that gives its size
#: only with a key frame is useless to OpenCV unless FFmpeg has waited for one.
_SHORT_ANALYSIS, _LONG_ANALYSIS = 1, 12
#: Each packet before the first key frame fails to decode. So many failures in all mean that the stream has ended.
_MOST_FAILURES = 2000


class _NoKeyFrameError(CameraError):
    pass


def recognise(address: str, ca_file: str | None) -> Connect | None:
    if "://" not in address:
        return None
    if not re.match(r"(rtsps?|https?)://", address):
        raise CameraError(f"{label(address)!r}: a stream starts with rtsp://, rtsps://, http:// or https://")
    return partial(connect, address, ca_file)


def _escaped(url: str) -> str:
    """People type passwords and paths as they are, with "#", brackets, spaces or any script in them."""
    url = re.sub(r"(?<=://)[^/?]*(?=@)", lambda login: quote(login[0], ":%", errors="surrogateescape"), url, count=1)
    url = quote(url, string.punctuation, errors="surrogateescape")
    try:
        urlsplit(url).port  # noqa: B018
    except ValueError:  # Its text may quote the password.
        raise CameraError("its port is no number; in a password, write / as %2F and ? as %3F") from None
    return url


def connect(url: str, ca_file: str | None = None) -> Reader:
    url = _escaped(url)
    if url.startswith("http"):
        from edgeface_runtime.media.readers import web  # Its imports would slow every command's start.

        return web.connect(url, ca_file) or _Video(url, ca_file)
    rtsp.reach(url, ca_file).close()
    try:
        return _Video(url, ca_file)
    except _NoKeyFrameError:
        raise
    except CameraError as error:
        raise rtsp.why_refused(url, ca_file) or error from None


class _Video(Capture):
    """Nothing can be decoded before a key frame, and some cameras send one only every ten seconds."""

    start_seconds = START_SECONDS

    def __init__(self, url: str, ca_file: str | None) -> None:
        self._waits_until = time.monotonic() + START_SECONDS - DEADLINE_SECONDS
        for analysis_seconds in (_SHORT_ANALYSIS, _LONG_ANALYSIS):
            self._open(url, ca_file, analysis_seconds)
            if self.width:
                return
            self.close()
        raise _NoKeyFrameError(
            f"no key frame came in {_LONG_ANALYSIS} s; set the camera to send one every second or two"
        )

    def _open(self, url: str, ca_file: str | None, analysis_seconds: int) -> None:
        # The time-outs work only as constructor arguments. More decoder threads would each hold a frame back.
        options = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, int(1000 * max(DEADLINE_SECONDS, analysis_seconds + 1))]
        options += [cv2.CAP_PROP_READ_TIMEOUT_MSEC, int(1000 * DEADLINE_SECONDS), cv2.CAP_PROP_N_THREADS, 1]
        trouble = "cannot open the stream; it gives no video in a known format"
        super().__init__(url, cv2.CAP_FFMPEG, options, trouble, stream_options(ca_file, analysis_seconds))

    def read(self) -> Image:
        for _ in range(_MOST_FAILURES):
            if time.monotonic() > self._waits_until:
                break
            with suppress(CameraError):
                image = super().read()
                self._waits_until = 0
                return image
        return super().read()

    def interrupt(self) -> None:
        self._waits_until = 0
