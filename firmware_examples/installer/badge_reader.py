"""The badge reader's unit. Its path is also noted beside door.toml, so that it outlasts an uninstall."""

from __future__ import annotations

import re

from installer.board import PI, READER_UNIT, Board, put, run

_DEVICE_LINE = r"(?m)^Environment=READER=(.*)"


def in_unit(board: Board) -> str | None:
    """The admin may have put it there by hand. The example's own path stands for none."""
    unit = board.units / READER_UNIT
    found = unit.exists() and re.search(_DEVICE_LINE, unit.read_text())
    return found[1] if found and found[0] not in (PI / READER_UNIT).read_text().splitlines() else None


def known(board: Board) -> str | None:
    return in_unit(board) or (board.reader_note.read_text().strip() if board.reader_note.exists() else None)


def note(board: Board, device: str) -> None:
    put(board.reader_note, f"{device}\n".encode(), 0o644)


def install(board: Board, device: str) -> None:
    note(board, device)
    unit = board.units / READER_UNIT
    text = (unit if unit.exists() else PI / READER_UNIT).read_text()
    put(unit, re.sub(_DEVICE_LINE, lambda _: f"Environment=READER={device}", text).encode(), 0o644)
    put(board.software / "badge_reader.py", (PI / "badge_reader.py").read_bytes(), 0o755)


def remove(board: Board) -> None:
    if in_unit(board) and board.runs_systemd:
        run("systemctl", "disable", "--now", READER_UNIT)
    for file in (board.units / READER_UNIT, board.reader_note):
        file.unlink(missing_ok=True)
