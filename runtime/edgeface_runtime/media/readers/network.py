"""What network cameras share: their certificates, and the words for what goes wrong."""

from __future__ import annotations

import os
from functools import lru_cache
from typing import TYPE_CHECKING

from edgeface_runtime.common.errors import CameraError

if TYPE_CHECKING:
    import ssl

#: Where Debian, Ubuntu, Arch and Alpine keep the system's certificates, and where Fedora does.
_BUNDLES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt")
_REFUSALS = {
    401: "it refuses the user or password; they go into its address, before the host",
    403: "it forbids this user to view it",
    404: "it has nothing at that path",
}


def trusted_certificates(ca_file: str | None) -> str | None:
    return ca_file or os.environ.get("SSL_CERT_FILE") or next(filter(os.path.isfile, _BUNDLES), None)


def tls_context(ca_file: str | None) -> ssl.SSLContext:
    certificates = trusted_certificates(ca_file)
    try:
        return _trusting(certificates, os.stat(certificates).st_ctime_ns if certificates else 0)
    except OSError:
        raise CameraError(f"cannot read the trusted certificates in {certificates}; they must be PEM") from None


@lru_cache(maxsize=4)
def _trusting(certificates: str | None, changed_at: int) -> ssl.SSLContext:
    """Shared until the file changes. A camera that is down would otherwise leave a megabyte with each try."""
    import ssl

    context = ssl.create_default_context(cafile=certificates)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Python 3.13 would refuse most cameras' own certificates.
    return context


def unreachable(cause: object) -> CameraError:
    if problem := getattr(cause, "verify_message", None):
        remedy = (
            "reach it by a name that its certificate holds"
            if "mismatch" in problem
            else "if it is the camera's own, name a copy of it with --camera-ca-file or camera_ca_file"
        )
        return CameraError(f"its certificate is not trusted ({problem}); {remedy}")
    said = getattr(cause, "strerror", None) or cause
    return CameraError(f"cannot open the stream ({said}); check its address, and that it is switched on")


def refusal(status: int) -> CameraError:
    """HTTP and RTSP have the same codes."""
    return CameraError(f"cannot open the stream; {_REFUSALS.get(status, 'it answers with an error')} (status {status})")
