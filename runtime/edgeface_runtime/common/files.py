"""Writing a file whole or not at all and for the right owner, and reading text as people save it."""

from __future__ import annotations

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from edgeface_runtime.common.errors import ConfigError, EdgefaceError

PathLike = str | os.PathLike[str]
MAX_TEXT_MEGABYTES = 64


def check_writable(path: PathLike) -> None:
    """Fail before long work rather than after it."""
    path = Path(path)
    if path.exists() and not path.is_file():
        raise EdgefaceError(f"cannot write {path}: it is a folder or a device, not a file")
    if not path.parent.is_dir():
        raise EdgefaceError(f"cannot write {path}: the folder {path.parent} does not exist")
    if not os.access(path.parent, os.W_OK):
        raise EdgefaceError(f"cannot write {path}: the folder is read-only")


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _give(path: Path, user: int, group: int) -> None:
    if os.geteuid() == 0:
        with suppress(PermissionError):  # A FAT stick has no owners.
            os.chown(path, user, group, follow_symlinks=False)


def give_to_folder_owner(path: Path) -> None:
    """A store that root makes in the door's folder must be the door's."""
    folder = path.parent.stat()
    _give(path, folder.st_uid, folder.st_gid)


def give_to_admin(path: Path) -> None:
    """A private file that is made through sudo must be readable by whoever asked for it."""
    user, group = os.environ.get("SUDO_UID", ""), os.environ.get("SUDO_GID", "")
    if user.isdecimal() and group.isdecimal():
        _give(path, int(user), int(group))


def make_private_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_private_folder(folder.parent)
        folder.mkdir(0o700, exist_ok=True)
        give_to_admin(folder)


@contextmanager
def replacing(path: PathLike, mode: int = 0o666) -> Iterator[Path]:
    """Yield a new, empty file beside `path`. It takes the place of `path` once it is complete and on disk."""
    check_writable(path)
    path = Path(path).resolve()
    partial = path.with_name(f".edgeface-{os.urandom(6).hex()}.partial")
    try:
        partial.touch(mode, exist_ok=False)
        if not mode & 0o077:
            give_to_admin(partial)
        yield partial
        sync(partial)
        partial.replace(path)
        sync(path.parent)
    except OSError as error:
        raise EdgefaceError(f"cannot write {path}: {error.strerror}") from None
    finally:
        partial.unlink(missing_ok=True)


def write_whole(path: PathLike, content: bytes, mode: int = 0o666) -> None:
    with replacing(path, mode) as partial:
        partial.write_bytes(content)


def read_small_file(path: PathLike) -> bytes:
    limit = MAX_TEXT_MEGABYTES * 1_000_000
    try:
        with open(path, "rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    if len(content) > limit:
        raise ConfigError(f"{path}: larger than the limit of {MAX_TEXT_MEGABYTES} MB")
    return content


def read_text(path: PathLike, errors: str = "strict") -> str:
    """UTF-8, with or without a byte-order mark, and with any line ends."""
    try:
        return io.TextIOWrapper(io.BytesIO(read_small_file(path)), "utf-8-sig", errors).read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{path}, line {line}: not UTF-8 text; save the file as UTF-8") from None


def check_outputs(outputs: list[PathLike | None], inputs: list[PathLike | None]) -> None:
    """Every output must be writable, and be none of the other files of the command."""
    taken = {Path(path).resolve() for path in inputs if path}
    for path in filter(None, outputs):
        check_writable(path)
        if Path(path).resolve() in taken:
            raise EdgefaceError(f"cannot write {path}: this command also uses that file for something else")
        if os.path.isfile(path) and _starts_with(path, b"SQLite format 3"):
            raise EdgefaceError(f"cannot write {path}: it is a database, and may be a store of people")
        taken.add(Path(path).resolve())


def _starts_with(path: PathLike, prefix: bytes) -> bool:
    with open(path, "rb") as file:
        return file.read(len(prefix)) == prefix
