"""The backup before an upgrade. It runs no edgeface, so it changes no format and works if the old one is broken."""

from __future__ import annotations

import os
import re
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from installer.board import DOOR_UNIT, MODEL, READER_UNIT, STORE, Board, InstallError
from installer.door_toml import file_of


def back_up(board: Board) -> None:
    stamp = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
    files = (board.config, board.path(MODEL), board.units / DOOR_UNIT, board.units / READER_UNIT)
    if present := [file for file in files if file.exists()]:
        board.backups.mkdir(0o700, parents=True, exist_ok=True)
        (board.backups / stamp).mkdir()
        for file in present:
            shutil.copy(file, board.backups / stamp)
        print(f"Backed up the settings and the model in {board.backups / stamp}.")
    for store in _stores(board):
        # By this name it is one of the store's side copies, which an erasure reaches.
        copy = store.with_name(f"{store.name}.before-upgrade-{stamp}")
        _copy(store, copy)
        print(f"Backed up the people in {copy}.")


def _stores(board: Board) -> list[Path]:
    """The usual one, and door.toml's. Python 3.10 has no TOML reader, and the old edgeface may not run."""
    settings = board.config.read_text("utf-8-sig", errors="replace") if board.config.exists() else ""
    named = re.findall(r"""(?m)^\s*["']?store["']?\s*=\s*["']+([^"']+)""", settings)
    stores = {file_of(board, path).resolve() for path in (STORE, *named)}
    return sorted(store for store in stores if store.is_file())


def _copy(store: Path, copy: Path) -> None:
    """It is safe beside a running door."""
    owner = store.stat()
    copy.touch(0o600)
    os.chown(copy, owner.st_uid, owner.st_gid)
    try:
        with closing(sqlite3.connect(store, timeout=30)) as reader, closing(sqlite3.connect(copy)) as writer:
            reader.backup(writer)
    except sqlite3.OperationalError as error:
        copy.unlink()
        raise InstallError(f"cannot back up {store} ({error}), so nothing was upgraded") from None
    except sqlite3.DatabaseError:  # It is damaged, so it is kept as it is.
        shutil.copyfile(store, copy)
