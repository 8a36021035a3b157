"""The certificate that a door signs for itself. It lies beside the store, in one file with its key."""

from __future__ import annotations

import re
import socket
import subprocess
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from edgeface_runtime.common.errors import EdgefaceError
from edgeface_runtime.common.files import read_small_file, write_whole
from edgeface_runtime.door.web.config import Brief

#: Apple's systems trust none that lasts longer than 825 days.
_LIFE, _RENEWED_BEFORE = timedelta(days=800), timedelta(days=30)
_PEM = serialization.Encoding.PEM


def own_certificate(brief: Brief) -> Path:
    """A renewal keeps the key, so a client that pins the key goes on working."""
    path = Path(f"{brief.store}.pem")
    now = datetime.now(timezone.utc)
    if path.exists():
        key, expiry = _read(path)
        if now < expiry - _RENEWED_BEFORE:
            return path
    else:
        key = ec.generate_private_key(ec.SECP256R1())
    private = key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    write_whole(path, _signed(brief, key, now - timedelta(days=1)).public_bytes(_PEM) + private, 0o600)
    return path


def _read(path: Path) -> tuple[ec.EllipticCurvePrivateKey, datetime]:
    content = read_small_file(path)
    with suppress(ValueError, TypeError):
        key = serialization.load_pem_private_key(content, password=None)
        if isinstance(key, ec.EllipticCurvePrivateKey):
            return key, x509.load_pem_x509_certificate(content).not_valid_after_utc
    raise EdgefaceError(f"{path} is not a certificate that edgeface made; delete it to get a new one")


def _signed(brief: Brief, key: ec.EllipticCurvePrivateKey, start: datetime) -> x509.Certificate:
    name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, brief.door)])
    return (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(name)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(start)
        .not_valid_after(start + _LIFE)
        .add_extension(x509.SubjectAlternativeName(_names(brief)), critical=False)
        # Whoever trusts it trusts this door, and nothing that its key might sign.
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )


def _names(brief: Brief) -> list[x509.GeneralName]:
    host = socket.gethostname()
    hosts = [name for name in ("localhost", host, f"{host}.local") if re.fullmatch(r"[A-Za-z0-9.-]+", name)]
    addresses = {ip_address("127.0.0.1"), ip_address("::1"), brief.web.address[0]}
    with suppress(OSError, ValueError):
        addresses.update(
            map(ip_address, subprocess.run(["hostname", "-I"], capture_output=True, text=True).stdout.split())
        )
    return [*map(x509.DNSName, hosts), *(x509.IPAddress(one) for one in addresses if not one.is_unspecified)]
