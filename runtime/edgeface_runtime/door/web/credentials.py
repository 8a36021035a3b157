"""The page's password, logins and tokens. They are kept hashed, in a file beside the store.

They are apart from the store so that no backup carries them, no restore brings back one that was revoked, and a
damaged store locks no admin out.
"""

from __future__ import annotations

import fcntl
import hashlib
import logging
import os
import re
import secrets
import time
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import argon2
import msgspec

from edgeface_runtime.common import clock
from edgeface_runtime.common.errors import EdgefaceError, StoreError
from edgeface_runtime.common.files import PathLike, give_to_folder_owner, replacing
from edgeface_runtime.door.web.throttle import Throttle
from edgeface_runtime.store.audit import Record
from edgeface_runtime.store.store import Store

log = logging.getLogger("edgeface")
FORMAT = 1
LOGIN_SECONDS = 12 * 3600
_MOST_LOGINS = 50
_SHORTEST_PASSWORD, _LONGEST_PASSWORD = 8, 256


class Token(msgspec.Struct):
    digest: str
    made: float


class _Content(msgspec.Struct):
    format: int
    #: Argon2's hash.
    password: str | None = None
    #: By name.
    tokens: dict[str, Token] = {}
    #: When each began, by its digest.
    logins: dict[str, float] = {}
    throttle: Throttle = msgspec.field(default_factory=Throttle)


class WrongPasswordError(EdgefaceError):
    pass


def new_secret() -> str:
    return secrets.token_hex(32)


def _digest(secret: str) -> str:
    """A secret of 256 random bits needs no slow hash."""
    return hashlib.sha256(secret.encode()).hexdigest()


def _plain(password: str) -> bytes:
    """The same on every keyboard."""
    return unicodedata.normalize("NFKC", password).encode(errors="surrogateescape")


def _is_right(password: str, content: _Content) -> bool:
    with suppress(argon2.exceptions.VerifyMismatchError):
        return bool(content.password and argon2.PasswordHasher().verify(content.password, _plain(password)))
    return False


class Credentials:
    """Each call reads the file, so whatever a command revokes ends at once."""

    def __init__(self, store: PathLike) -> None:
        self._store = Path(store).resolve()
        self._path = Path(f"{self._store}.web")

    def _read(self) -> _Content:
        try:
            content = msgspec.json.decode(self._path.read_bytes(), type=_Content)
        except FileNotFoundError:
            return _Content(FORMAT)
        except OSError as error:
            raise StoreError(f"{self._path}: {error.strerror}; it is for the door's user and root") from None
        except ValueError:
            raise StoreError(f"{self._path} is damaged; delete it, and set the password and tokens again") from None
        if content.format > FORMAT:
            raise StoreError(f"{self._path}: format {content.format} is newer than this edgeface reads")
        return content

    def _write(self, content: _Content) -> None:
        with replacing(self._path, 0o600) as partial:
            partial.write_bytes(msgspec.json.encode(content))
            give_to_folder_owner(partial)

    @contextmanager
    def _changing(self) -> Iterator[_Content]:
        """One process or thread at a time. The lock is on the folder, since each change replaces the file."""
        try:
            folder = os.open(self._path.parent, os.O_RDONLY)
        except OSError as error:
            raise StoreError(f"{self._path.parent}: {error.strerror}") from None
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            content = self._read()
            yield content
            self._write(content)
        finally:
            os.close(folder)

    def _record(self, event: str, detail: str) -> None:
        try:
            with Store(self._store) as store:
                if event != "credentials":  # A visitor must not put an empty store in the place of one that is gone.
                    store.require_file()
                store.audit.record(Record(event, detail=detail))
        except StoreError as error:
            log.warning("this is not in the audit trail: %s", error)

    @property
    def has_password(self) -> bool:
        return self._read().password is not None

    def set_password(self, password: str) -> None:
        if not _SHORTEST_PASSWORD <= len(password) <= _LONGEST_PASSWORD:
            raise EdgefaceError(f"a password has {_SHORTEST_PASSWORD} to {_LONGEST_PASSWORD} characters")
        if any(unicodedata.category(letter) in ("Cc", "Cs") for letter in password):
            raise EdgefaceError("the password is not printable UTF-8 text, so no browser could send it")
        self._replace_password(argon2.PasswordHasher().hash(_plain(password)), "password set")

    def revoke_password(self) -> None:
        self._replace_password(None, "password revoked")

    def _replace_password(self, hashed: str | None, detail: str) -> None:
        with self._changing() as content:
            content.password, content.logins, content.throttle.failures = hashed, {}, {}
        self._record("credentials", detail)

    def log_in(self, password: str, address: str) -> str:
        """Returns the login's secret."""
        self._read().throttle.require_turn(address)  # A flood then waits for no lock, and writes nothing.
        secret = new_secret()
        with self._changing() as content:
            content.throttle.require_turn(address)
            content.throttle.count_try(address)
            self._write(content)  # First, so that a full disk gives a guesser no free tries.
            if is_right := _is_right(password, content):
                content.throttle.forgive(address)
                content.logins = dict([*content.logins.items(), (_digest(secret), time.time())][-_MOST_LOGINS:])
        self._record("logged_in" if is_right else "login_failed", f"from {address}")
        if not is_right:
            raise WrongPasswordError("that is not the password")
        return secret

    def is_logged_in(self, secret: str) -> bool:
        began = self._read().logins.get(_digest(secret))
        return began is not None and abs(time.time() - began) < LOGIN_SECONDS

    def log_out(self, secret: str) -> None:
        with self._changing() as content:
            content.logins.pop(_digest(secret), None)

    def new_token(self, name: str | None = None) -> tuple[str, str]:
        """Its name, and the secret."""
        if name is not None and not re.fullmatch(r"\w[\w.-]{0,39}", name):
            raise EdgefaceError("a token's name has up to 40 letters, digits, _, . or -")
        secret = new_secret()
        with self._changing() as content:
            name = name or next(str(number) for number in count(1) if str(number) not in content.tokens)
            if name in content.tokens:
                raise EdgefaceError(f"there is a token named {name!r} already; revoke it first, or choose another name")
            content.tokens[name] = Token(_digest(secret), time.time())
        self._record("credentials", f"token {name} made")
        return name, secret

    def revoke_token(self, name: str) -> None:
        with self._changing() as content:
            if content.tokens.pop(name, None) is None:
                raise EdgefaceError("no token has that name; `edgeface web token --list` shows them")
        self._record("credentials", f"token {name} revoked")

    def tokens(self) -> dict[str, str]:
        """When each was made, by name."""
        return {name: clock.in_words(token.made) for name, token in self._read().tokens.items()}

    def token_name(self, secret: str) -> str | None:
        digest = _digest(secret)
        return next((name for name, token in self._read().tokens.items() if token.digest == digest), None)
