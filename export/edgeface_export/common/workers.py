"""Work on every core, with progress."""

from __future__ import annotations

import io
import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from tqdm import tqdm

T = TypeVar("T")
R = TypeVar("R")
log = logging.getLogger("edgeface")
_LOG_SECONDS = 5


class _ToLog(io.StringIO):
    def write(self, text: str) -> int:
        if text.strip():
            log.info("%s", text.strip())
        return len(text)


def progress_bar(doing: str, total: int, done: int = 0, items: Iterable[Any] | None = None) -> tqdm[Any]:
    """A bar on a terminal, and otherwise a line in the log now and then."""
    if (sys.stderr and sys.stderr.isatty()) and log.isEnabledFor(logging.INFO):
        return tqdm(items, doing, total, leave=False, initial=done)
    line = "{desc}: {n} of {total}{postfix}, {remaining} left"
    return tqdm(
        items, doing, total, file=_ToLog(), bar_format=line, delay=_LOG_SECONDS, mininterval=_LOG_SECONDS, initial=done
    )


def with_progress(items: Sequence[T], doing: str) -> Iterable[T]:
    return progress_bar(doing, len(items), items=items)


def in_threads(work: Callable[[T], R], items: Iterable[T], doing: str = "") -> Iterator[R]:
    """Results in the order of the items. onnxruntime, OpenCV and the decoders all release the interpreter lock."""
    listed = list(items)
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        results = pool.map(work, listed)
        yield from progress_bar(doing, len(listed), items=results) if doing else results
    finally:
        pool.shutdown(cancel_futures=True)
