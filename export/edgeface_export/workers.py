"""Work on every core, with progress."""

import logging
import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
log = logging.getLogger("edgeface")
_REPORT_SECONDS = 5


def in_threads(work: Callable[[T], R], items: Sequence[T], doing: str = "") -> Iterator[R]:
    """Results in the order of the items. onnxruntime, OpenCV and the decoders all release the interpreter lock."""
    pool, reported = ThreadPoolExecutor(os.cpu_count()), time.monotonic()
    try:
        for done, result in enumerate(pool.map(work, items), 1):
            if doing and time.monotonic() - reported > _REPORT_SECONDS:
                log.info("%s: %d of %d", doing, done, len(items))
                reported = time.monotonic()
            yield result
    finally:
        pool.shutdown(cancel_futures=True)
