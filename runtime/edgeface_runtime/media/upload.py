"""A picture file that came over the network. It is held in memory, and never reaches a disk."""

from __future__ import annotations

import os
import shutil
import tempfile
from typing import BinaryIO

_IN_MEMORY = "/dev/shm"


class Upload(os.PathLike[str]):
    """It opens like a path, and messages call it by the sender's name for it."""

    def __init__(self, name: str, content: BinaryIO) -> None:
        self._name = name
        # It has no name, so even a crash leaves nothing behind.
        self._file = tempfile.TemporaryFile(dir=_IN_MEMORY)  # noqa: SIM115
        shutil.copyfileobj(content, self._file)
        self._file.flush()

    def __fspath__(self) -> str:
        return f"/proc/self/fd/{self._file.fileno()}"

    def __str__(self) -> str:
        return self._name

    def close(self) -> None:
        self._file.close()
