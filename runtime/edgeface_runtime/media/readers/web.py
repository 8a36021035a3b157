"""Cameras over HTTP. Those that send JPEG pictures are read here, and any other video is left to FFmpeg."""

from __future__ import annotations

import hashlib
import re
import threading
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from http.client import HTTPException, HTTPResponse, HTTPSConnection
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import unquote, urlsplit

from edgeface_runtime.common.arrays import Image
from edgeface_runtime.common.errors import CameraError
from edgeface_runtime.media.frames import DEADLINE_SECONDS, Reader
from edgeface_runtime.media.images import decode_frame
from edgeface_runtime.media.readers import network

_JPEG_START = b"\xff\xd8\xff"
#: Cameras disagree with their own headers about boundaries. A thumbnail ends alike, but no line or boundary follows it.
_JPEG_END = re.compile(rb"\xff\xd9\x00*(?:[\r\n-]|\Z)")
_LARGEST_PICTURE, _CHUNK = 32 << 20, 1 << 16
#: A camera that gives one picture a request is asked at most once in so many seconds.
_POLL_SECONDS = 0.08
_STOPPED = "it stopped giving frames; the stream has ended"


class _Digest(urllib.request.HTTPDigestAuthHandler):
    def get_algorithm_impls(self, algorithm: str) -> Any:
        """Python knows SHA-256 only from 3.14 on."""
        name = {"MD5": "md5", "SHA-256": "sha256"}.get(algorithm.upper())
        if name is None:
            raise CameraError(f"it asks for the digest {algorithm!r}; set the camera to MD5 or SHA-256")

        def digest(text: str) -> str:
            return hashlib.new(name, text.encode()).hexdigest()

        return digest, lambda secret, text: digest(f"{secret}:{text}")


class _Redirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, req: Any, fp: Any, code: int, msg: str, headers: Any, newurl: str) -> Any:
        if urlsplit(newurl).scheme not in (req.type, "https"):
            raise CameraError("it redirects to an address without TLS; give that address if you trust it")
        return super().redirect_request(req, fp, code, msg, headers, newurl)


class _Https(urllib.request.HTTPSHandler):
    """The trusted certificates take some megabytes, so a camera without TLS never loads them."""

    def __init__(self, ca_file: str | None) -> None:
        urllib.request.AbstractHTTPHandler.__init__(self)
        self._ca_file = ca_file

    def https_open(self, req: urllib.request.Request) -> HTTPResponse:
        return self.do_open(HTTPSConnection, req, context=network.tls_context(self._ca_file))


@contextmanager
def _naming_causes() -> Iterator[None]:
    try:
        yield
    except HTTPError as error:
        error.close()
        raise network.refusal(error.code) from None
    except URLError as error:
        raise network.unreachable(error.reason) from None
    except OSError as error:
        raise network.unreachable(error) from None
    except (HTTPException, ValueError):  # Their text may quote the password.
        raise CameraError("cannot open the stream; it does not speak HTTP, or its address is malformed") from None


def _requester(url: str, ca_file: str | None) -> Callable[[], HTTPResponse]:
    parts = urlsplit(url)
    plain = parts._replace(netloc=parts.netloc.rpartition("@")[2])
    passwords = urllib.request.HTTPPasswordMgrWithDefaultRealm()
    if parts.username is not None:
        passwords.add_password(None, plain.netloc, unquote(parts.username), unquote(parts.password or ""))
    handlers = [urllib.request.ProxyHandler({}), _Redirects(), _Https(ca_file), _Digest(passwords)]
    handlers.append(urllib.request.HTTPBasicAuthHandler(passwords))
    return partial(urllib.request.build_opener(*handlers).open, plain.geturl(), timeout=DEADLINE_SECONDS)


def connect(url: str, ca_file: str | None) -> Reader | None:
    """None if the address gives video that FFmpeg should read."""
    with _naming_causes():
        request = _requester(url, ca_file)
        response = request()
        kind, start = response.headers.get_content_type(), response.peek(16)
    if kind.startswith("multipart/") or start.lstrip().startswith(b"--"):
        return MjpegReader(response)
    if start.startswith(_JPEG_START) and not (response.length or kind.startswith("image/")):
        return MjpegReader(response)
    response.close()
    if kind.startswith("image/") or start.startswith(_JPEG_START):
        return PollingReader(request)
    if start.startswith(b"#EXTM3U"):
        raise CameraError("it is an HLS playlist, which lags by seconds; give the camera's RTSP or MJPEG address")
    if kind == "text/html" and start.lstrip().startswith(b"<"):
        raise CameraError("it gives a web page, not video; give the address of the stream or picture in that page")
    return None


class MjpegReader:
    start_seconds = DEADLINE_SECONDS

    def __init__(self, response: HTTPResponse) -> None:
        self._response, self._received = response, bytearray()

    def read(self) -> Image:
        deadline = time.monotonic() + DEADLINE_SECONDS
        while time.monotonic() < deadline:
            part = self._next_part(deadline)
            if _JPEG_START in part and (image := decode_frame(part[part.index(_JPEG_START) :])) is not None:
                return image
        raise CameraError("it sends no JPEG pictures that can be read")

    def _next_part(self, deadline: float) -> bytearray:
        searched = 0
        while not (end := _JPEG_END.search(self._received, searched)):
            if len(self._received) > _LARGEST_PICTURE or time.monotonic() > deadline:
                raise CameraError("it sends no JPEG pictures that can be read")
            searched = max(len(self._received) - 1, 0)
            self._received += self._receive()
        length = end.end()
        part, self._received = self._received[:length], self._received[length:]
        return part

    def _receive(self) -> bytes:
        try:
            if chunk := self._response.read1(_CHUNK):
                return chunk
        except TimeoutError:
            raise CameraError(f"no frame came for {DEADLINE_SECONDS:g} s") from None
        except (OSError, HTTPException):
            pass
        raise CameraError(_STOPPED)

    def interrupt(self) -> None:
        """Its reads time out."""

    def close(self) -> None:
        self._response.close()


class PollingReader:
    start_seconds = DEADLINE_SECONDS

    def __init__(self, request: Callable[[], HTTPResponse]) -> None:
        self._request, self._interrupted = request, threading.Event()
        self._due = 0.0

    def read(self) -> Image:
        self._interrupted.wait(self._due - time.monotonic())
        self._due = time.monotonic() + _POLL_SECONDS
        with _naming_causes(), self._request() as response:
            image = decode_frame(response.read(_LARGEST_PICTURE))
        if image is None:
            raise CameraError("its picture cannot be read")
        return image

    def interrupt(self) -> None:
        self._interrupted.set()

    def close(self) -> None:
        """No connection stays open."""
