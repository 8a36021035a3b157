"""Running one command line: its exit code, and one clear line for whatever goes wrong."""

from __future__ import annotations

import gc
import io
import json
import logging
import os
import sys
from contextlib import suppress
from typing import NoReturn

import typer

from edgeface.cli.app import WORKSTATION, build
from edgeface.cli.output import note
from edgeface_runtime.common.errors import EdgefaceError, describe
from edgeface_runtime.common.redaction import label, redact

#: For these, exit code 0 means that a person was accepted.
_DECIDING = ("verify", "identify")
_NO_DECISION = {"accepted": False, "name": None, "score": None, "threshold": None, "reason": "error", "liveness": None}
_FAILED, _INTERRUPTED = EdgefaceError.exit_code, 130
#: More objects than a command's imports make. They leave no garbage, and a search for it costs `verify` 5%.
_OBJECTS_BEFORE_COLLECTING = 100_000


def run(arguments: list[str]) -> int:
    """No failure gets past as a traceback."""
    arguments = arguments or ["--help"]
    try:
        return _invoke(arguments)
    except typer.Exit:
        return _after_help(arguments)
    except typer.TyperException as error:
        return _fail(_usage_message(error, arguments), arguments)
    except EdgefaceError as error:
        return _fail(str(error), arguments, error.exit_code)
    except KeyboardInterrupt:
        return _fail("interrupted", arguments, _INTERRUPTED)
    except MemoryError:
        return _fail("out of memory", arguments)
    except (BrokenPipeError, SystemExit):  # Rich exits with a rejection's code when its help meets a closed pipe.
        return _FAILED
    except Exception as error:
        return _fail(describe(error), arguments)


def _invoke(arguments: list[str]) -> int:
    # Not Typer's own `main`, which would give a closed pipe the exit code of a rejection.
    command = typer.main.get_command(build(arguments[0]))
    with command.make_context("edgeface", list(arguments)) as context:
        code: int | None = command.invoke(context)
    return code or 0


def _after_help(arguments: list[str]) -> int:
    """A script may pass on a visitor's text as the name, and exit code 0 opens its door."""
    may_be_a_script = len(arguments) > 2 or "EDGEFACE_STORE" in os.environ
    return _FAILED if may_be_a_script and any(command in arguments[:2] for command in _DECIDING) else 0


def _usage_message(error: typer.TyperException, arguments: list[str]) -> str:
    message = error.format_message().rstrip(".")
    for argument in arguments:  # Only here is it known where a stream's address ends.
        message = message.replace(argument, label(argument))
    context = getattr(error, "ctx", None)
    return f"{message} (see `{context.command_path if context else 'edgeface'} --help`)"


def _fail(message: str, arguments: list[str], code: int = _FAILED) -> int:
    message = redact(" ".join(message.split()))
    note(f"error: {message}")
    if "--json" in arguments:
        print(json.dumps((_NO_DECISION if arguments[0] in _DECIDING else {}) | {"error": message}))
    return code


def run_and_exit() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("edgeface").setLevel(logging.INFO)
    on_device = bool(sys.argv[1:]) and sys.argv[1] not in WORKSTATION
    if on_device and sys.argv[1] != "serve":  # A door runs for long enough to pile up that much garbage.
        gc.set_threshold(_OBJECTS_BEFORE_COLLECTING)
    gc.enable()
    if on_device:
        # NumPy and OpenCV would each start a pool of threads, and a device has no work for them.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    code = run(sys.argv[1:])
    if not on_device:
        sys.exit(code)  # The training libraries have things to clear up, and complain if they cannot.
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, AttributeError):
            stream.flush()
    os._exit(code)  # Every file is closed by now, and unloading the libraries takes longer than a verification.
