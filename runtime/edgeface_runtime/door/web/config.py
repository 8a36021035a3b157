"""The `[web]` section, and what the door tells the page's process."""

from __future__ import annotations

import re
from importlib.util import find_spec
from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path

from msgspec.structs import replace

from edgeface_runtime.common.validation import Checked, Text, require
from edgeface_runtime.door.outputs.extras import missing

_LIBRARIES = ("starlette", "uvicorn", "jinja2", "python_multipart", "argon2", "cryptography")
_LAST_PORT = 65_535


def require_libraries() -> None:
    """Without importing them, which the door's own process never does."""
    for library in _LIBRARIES:
        if find_spec(library) is None:
            raise missing(library, "web", "web")


def _split(listen: str) -> tuple[IPv4Address | IPv6Address, int] | None:
    found = re.fullmatch(r"(localhost|[0-9.]+|\[[0-9a-fA-F:]+\]):([0-9]{1,5})", listen)
    if not (found and 0 < int(found[2]) <= _LAST_PORT):
        return None
    try:
        return ip_address(found[1].strip("[]").replace("localhost", "127.0.0.1")), int(found[2])
    except ValueError:
        return None


class WebConfig(Checked, frozen=True):
    listen: Text = "127.0.0.1:8080"
    #: Both as PEM. By default the door signs a certificate of its own.
    cert_file: Text | None = None
    key_file: Text | None = None

    def __post_init__(self) -> None:
        require(_split(self.listen), "listen", 'must be an IP address and a port, as in "0.0.0.0:8443" or "[::]:8443"')
        require(self.cert_file or not self.key_file, "key_file", "needs cert_file")

    @property
    def address(self) -> tuple[IPv4Address | IPv6Address, int]:
        parts = _split(self.listen)
        assert parts
        return parts

    @property
    def uses_tls(self) -> bool:
        return bool(self.cert_file) or not self.address[0].is_loopback

    def within(self, folder: Path) -> WebConfig:
        cert_file, key_file = (file and str(folder / file) for file in (self.cert_file, self.key_file))
        return replace(self, cert_file=cert_file, key_file=key_file)


class Brief(Checked, frozen=True):
    """The door as it runs, whatever door.toml says by now. It holds no password of a camera or a broker."""

    web: WebConfig
    door: str
    model: str
    store: str
    claims: str
    camera_name: str | None
    mode: str
    liveness: bool | str
    timeout: float
    mirrored: bool
    #: Whether a relay or a hook acts on "open now", and whether a broker hears of it.
    has_lock: bool
    has_broker: bool

    @property
    def can_open(self) -> bool:
        return self.has_lock or self.has_broker

    @property
    def download_folder(self) -> Path:
        """Where a backup lies while it is being made."""
        return Path(f"{self.store}.download")
