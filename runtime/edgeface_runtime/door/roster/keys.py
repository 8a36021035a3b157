"""A roster's keys. Every door can read, with a shared ChaCha20-Poly1305 key. Only the source can sign, with Ed25519."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path
from typing import Annotated

import msgspec

from edgeface_runtime.common.errors import ConfigError, EdgefaceError
from edgeface_runtime.common.files import PathLike, make_private_folder, read_text, write_whole
from edgeface_runtime.common.validation import Checked
from edgeface_runtime.door.outputs.extras import extra
from edgeface_runtime.store.roster import Role

#: The first byte of every message. A door reads only its own format, since a later one may hold rules it would miss.
_FORMAT = b"\x01"
_NONCE_BYTES, _SIGNATURE_BYTES = 12, 64
_PRIMITIVES = "cryptography.hazmat.primitives"
Key = Annotated[bytes, msgspec.Meta(min_length=32, max_length=32)]


class _KeyFile(Checked, frozen=True, omit_defaults=True):
    shared: Key
    verifying: Key
    signing: Key | None = None


class UnreadableError(Exception):
    """A message is damaged, forged, or made with other keys."""


def make_keys(folder: PathLike) -> dict[str, Path]:
    """Returns each role's file. Keys are never overwritten, since a roster that has lost them cannot be changed."""
    signing = extra(f"{_PRIMITIVES}.asymmetric.ed25519", "roster").Ed25519PrivateKey.generate()
    follower = _KeyFile(os.urandom(32), signing.public_key().public_bytes_raw())
    contents = {"source": msgspec.structs.replace(follower, signing=signing.private_bytes_raw()), "follower": follower}
    files = {role: Path(folder) / f"{role}.key" for role in contents}
    for file in files.values():
        if os.path.lexists(file):
            raise EdgefaceError(f"{file} exists; make new keys in another folder")
    try:
        make_private_folder(Path(folder))
    except OSError as error:
        raise EdgefaceError(f"cannot make the folder {folder}: {error.strerror}") from None
    for role, file in files.items():
        write_whole(file, msgspec.json.encode(contents[role]) + b"\n", 0o600)
    return files


def _read(path: PathLike, role: Role) -> _KeyFile:
    try:
        keys = msgspec.json.decode(read_text(path), type=_KeyFile)
    except msgspec.DecodeError:
        raise ConfigError(f"roster.key_file: {path} is no key file; `edgeface roster keys DIR` makes them") from None
    if role == "source" and keys.signing is None:
        raise ConfigError(f"roster.key_file: {path} is a follower's key, and the source needs source.key")
    if role == "follower" and keys.signing is not None:
        raise ConfigError(f"roster.key_file: {path} is the source's key, which can add people; use follower.key here")
    return keys


class Keys:
    """`kind` is bound into each message, so that none can pass for one of another kind."""

    def __init__(self, path: PathLike, role: Role) -> None:
        keys, ed25519 = _read(path, role), extra(f"{_PRIMITIVES}.asymmetric.ed25519", "roster")
        errors = extra("cryptography.exceptions", "roster")
        self._refusals = (errors.InvalidTag, errors.InvalidSignature, ValueError)
        self._cipher = extra(f"{_PRIMITIVES}.ciphers.aead", "roster").ChaCha20Poly1305(keys.shared)
        self._verifying = ed25519.Ed25519PublicKey.from_public_bytes(keys.verifying)
        self._signing = keys.signing and ed25519.Ed25519PrivateKey.from_private_bytes(keys.signing)
        #: The same in both files of a pair, and no secret.
        self.id = hashlib.sha256(keys.verifying + keys.shared).hexdigest()[:8]

    def encrypt(self, kind: bytes, plain: bytes) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return _FORMAT + nonce + bytes(self._cipher.encrypt(nonce, plain, _FORMAT + kind))

    def decrypt(self, kind: bytes, message: bytes) -> bytes:
        version, nonce, body = message[:1], message[1 : 1 + _NONCE_BYTES], message[1 + _NONCE_BYTES :]
        if version != _FORMAT:
            raise UnreadableError
        try:
            return bytes(self._cipher.decrypt(nonce, body, _FORMAT + kind))
        except self._refusals:
            raise UnreadableError from None

    def seal(self, kind: bytes, plain: bytes) -> bytes:
        """Sign and encrypt."""
        assert self._signing, "only a source signs"
        return self.encrypt(kind, self._signing.sign(kind + b"\0" + plain) + plain)

    def unseal(self, kind: bytes, message: bytes) -> bytes:
        signed = self.decrypt(kind, message)
        signature, plain = signed[:_SIGNATURE_BYTES], signed[_SIGNATURE_BYTES:]
        try:
            self._verifying.verify(signature, kind + b"\0" + plain)
        except self._refusals:
            raise UnreadableError from None
        return plain
