"""Asking an RTSP camera what FFmpeg does not tell: whether it is there and trusted, and why it refuses."""

from __future__ import annotations

import re
import socket
from contextlib import suppress
from urllib.parse import urlsplit

from edgeface_runtime.common.errors import CameraError
from edgeface_runtime.media.frames import DEADLINE_SECONDS
from edgeface_runtime.media.readers import network

_PORTS = {"rtsp": 554, "rtsps": 322}


def reach(url: str, ca_file: str | None) -> socket.socket:
    """Over TLS this shakes hands before any password is sent, since older FFmpegs check no certificate there."""
    parts = urlsplit(url)
    context = network.tls_context(ca_file) if parts.scheme == "rtsps" else None
    try:
        plain = socket.create_connection((parts.hostname or "", parts.port or _PORTS[parts.scheme]), DEADLINE_SECONDS)
        return context.wrap_socket(plain, server_hostname=parts.hostname) if context else plain
    except (OSError, UnicodeError) as error:
        raise network.unreachable(error) from None


def why_refused(url: str, ca_file: str | None) -> CameraError | None:
    """By its answer to a request with no password."""
    parts, answer = urlsplit(url), ""
    plain = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    with suppress(OSError, UnicodeError), reach(url, ca_file) as connection:
        connection.settimeout(1)
        connection.sendall(f"DESCRIBE {plain} RTSP/1.0\r\nCSeq: 1\r\n\r\n".encode())
        answer = connection.recv(4096).decode("latin-1")
    status = re.match(r"RTSP/\S+ ([45][0-9][0-9])", answer)
    if not status:
        return None
    demands = re.findall(r"(?im)^WWW-Authenticate:.*", answer)
    if demands and all("SHA-256" in demand.upper() for demand in demands):
        return CameraError("it asks for a SHA-256 digest, which FFmpeg lacks over RTSP; set the camera to MD5")
    if demands and parts.username:
        return CameraError("cannot open the stream; it refuses the user or password, or has no video at that path")
    return network.refusal(int(status[1]))
