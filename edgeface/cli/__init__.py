"""The `edgeface` command. Commands parse, call and print; they decide nothing."""

from __future__ import annotations

import gc
import io
import logging
import os
import sys
from contextlib import suppress
from typing import NoReturn

from edgeface.cli import device, store, workstation  # noqa: F401 (importing them lists their commands)
from edgeface.cli.output import columns, fail
from edgeface.cli.parsing import COMMANDS, run_command
from edgeface_runtime.errors import EdgefaceError

_EXIT_CODES = "0 accepted or done, 1 rejected, 2 wrong call or bad file or camera, 3 no usable face, 4 locked out"


def _overview(prefix: str) -> str:
    rows = [("", name, one.run.__doc__) for name, one in COMMANDS.items() if name.startswith(prefix)]
    return f"usage: edgeface COMMAND [--help] ...\n\n{columns(rows)}\n\nExit codes: {_EXIT_CODES}."


def _dispatch(arguments: list[str]) -> int:
    words = 2 if arguments[:1] == ["store"] else 1
    name, rest = " ".join(arguments[:words]), arguments[words:]
    if name.endswith(("--help", "-h")):
        print(_overview("store" if words == 2 else ""))
        return 0
    if name == "--version":
        from importlib.metadata import version

        print(f"edgeface {version('edgeface')}")
        return 0
    if name not in COMMANDS:
        raise EdgefaceError(f"{name!r} is not a command; the commands are {', '.join(COMMANDS)}")
    try:
        return run_command(name, rest)
    except SystemExit:
        # Help was shown. A script may pass on a visitor's text as the name, and exit code 0 opens its door.
        return 2 if name in ("verify", "identify") and (len(rest) > 1 or "EDGEFACE_STORE" in os.environ) else 0


def run(arguments: list[str]) -> int:
    """Run one command line and return its exit code. No failure gets past as a traceback."""
    try:
        return _dispatch(arguments or ["--help"])
    except EdgefaceError as error:
        return fail(str(error), arguments, error.exit_code)
    except KeyboardInterrupt:
        return fail("interrupted", arguments, 130)
    except MemoryError:
        return fail("out of memory", arguments)
    except BrokenPipeError:
        return 2
    except Exception as error:
        return fail(f"{type(error).__name__}: {error}", arguments)


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("edgeface").setLevel(logging.INFO)
    gc.set_threshold(50_000)  # Imports make many objects and no garbage.
    if sys.argv[1:2] and sys.argv[1] not in workstation.NAMES:
        # NumPy and OpenCV would each start a pool of threads, and a device has no work for them.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    code = run(sys.argv[1:])
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, AttributeError):
            stream.flush()
    os._exit(code)  # Every file is closed by now, and unloading the libraries takes longer than a verification.
