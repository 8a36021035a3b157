"""Results go to standard output, as text or as one JSON object. Everything else goes to standard error."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edgeface_runtime.store.store import Store


def show(as_json: bool, data: dict[str, Any], text: str | Callable[[], str]) -> None:
    """`text` may be a function, if it takes time to make."""
    if as_json:
        print(json.dumps(data, allow_nan=False))
    else:
        print(text() if callable(text) else text)


def note(*messages: str) -> None:
    for message in messages:
        print(message, file=sys.stderr, flush=True)


def note_prompt(prompt: str) -> None:
    note(prompt.replace("_", " "))


def note_skipped(messages: Iterable[str]) -> None:
    note(*(f"skipped {message}" for message in messages))


def note_undelivered(store: Store) -> None:
    """After a change to the people."""
    from edgeface_runtime.diagnostics.status import undelivered

    note(*undelivered(store))


def table(rows: Iterable[Sequence[object]]) -> str:
    from tabulate import tabulate

    return tabulate(rows, tablefmt="plain", disable_numparse=True)  # A badge id of 007 is text.
