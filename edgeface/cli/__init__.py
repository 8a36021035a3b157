"""The `edgeface` command. Commands parse, call and print; they decide nothing."""

from __future__ import annotations

import io
import logging
import os
import sys
from typing import NoReturn

import typer

from edgeface.cli import device, store, workstation
from edgeface.cli.output import fail
from edgeface_runtime.errors import EdgefaceError

app = typer.Typer(
    help="Face verification for small ARM boards. Exit codes: 0 accepted or done, 1 rejected, "
    "2 wrong call or bad file or camera, 3 no usable face, 4 locked out.",
    add_completion=False,
    rich_markup_mode=None,
)
for command in (*workstation.COMMANDS, *device.COMMANDS):
    app.command(command.__name__.rstrip("_"))(command)
app.add_typer(store.app, name="store")


def _could_open_a_door(arguments: list[str]) -> bool:
    """A script may pass on a visitor's text as the name, so even `--help` must not then exit 0."""
    return arguments[:1] in (["verify"], ["identify"]) and (len(arguments) > 2 or "EDGEFACE_STORE" in os.environ)


def _run(arguments: list[str]) -> int:
    try:
        code = app(arguments or ["--help"], prog_name="edgeface", standalone_mode=False)
    except EdgefaceError as error:
        return fail(str(error), arguments, error.exit_code)
    except typer.Abort:
        return fail("interrupted", arguments, 130)
    except MemoryError:
        return fail("out of memory", arguments)
    except Exception as error:
        usage = getattr(error, "format_message", None)  # Typer's own errors, whose classes it does not export.
        return fail(f"{usage()} See --help." if usage else f"{type(error).__name__}: {error}", arguments)
    return code or (2 if "--help" in arguments and _could_open_a_door(arguments) else 0)


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("edgeface").setLevel(logging.INFO)
    sys.exit(_run(sys.argv[1:]))
