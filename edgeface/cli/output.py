"""Results go to standard output, as text or as one JSON object. Everything else goes to standard error."""

from __future__ import annotations

import json
import sys
from collections.abc import Sequence
from typing import Any

from edgeface_runtime.redaction import redact


def show(as_json: bool, data: dict[str, Any], text: str) -> None:
    print(json.dumps(data, allow_nan=False) if as_json else text)


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def columns(rows: Sequence[Sequence[object]]) -> str:
    cells = [["" if cell is None else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def fail(message: str, arguments: list[str], code: int = 2) -> int:
    message = redact(" ".join(message.split()))
    note(f"error: {message}")
    if "--json" in arguments:
        rejection = {
            "accepted": False,
            "name": None,
            "score": None,
            "threshold": None,
            "reason": "error",
            "liveness": None,
        }
        print(json.dumps((rejection if arguments[0] in ("verify", "identify") else {}) | {"error": message}))
    return code
