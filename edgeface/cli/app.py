"""The list of commands, by task, and the Typer application that is built from it."""

from collections.abc import Callable
from typing import Annotated

import typer

from edgeface.cli import door, faces, people, store, web, workstation
from edgeface.cli.command import StrictCommand

#: Each returns its exit code, or None for 0.
Commands = dict[str, Callable[..., int | None]]

WORKSTATION: Commands = {
    "demo": workstation.demo,
    "export": workstation.export,
    "train": workstation.train,
    "distill": workstation.distill,
    "align": workstation.align,
    "evaluate": workstation.evaluate,
    "reproduce": workstation.reproduce,
}
TASKS: dict[str, Commands] = {
    "Make a model, on a workstation": WORKSTATION,
    "Manage people": {
        "enroll": people.enroll,
        "add": people.add,
        "edit": people.edit,
        "list": people.list_people,
        "remove": people.remove,
    },
    "Check a face": {"verify": faces.verify, "identify": faces.identify},
    "Set up a camera": {"doctor": faces.doctor, "calibrate": faces.calibrate, "info": faces.info},
    "Run a door": {"serve": door.serve, "status": door.status, "lock": door.lock},
}
STORE: Commands = {
    "backup": store.backup,
    "restore": store.restore,
    "import": store.import_people,
    "log": store.log,
    "unlock": store.unlock,
}
ROSTER: Commands = {"keys": door.roster_keys}
WEB: Commands = {"password": web.password, "token": web.token}
_EXIT_CODES = "0 accepted or done, 1 rejected, 2 wrong call or bad file or camera, 3 no usable face, 4 locked out."


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"edgeface {version('edgeface')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Face verification for small ARM boards."""


def build(first_argument: str) -> typer.Typer:
    """If the first argument names a command, only that one is built. All of them would slow every start."""
    app = typer.Typer(
        callback=_root,
        epilog=f"Exit codes: {_EXIT_CODES}",
        add_completion=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    is_named = any(first_argument in commands for commands in TASKS.values())
    for task, commands in TASKS.items():
        for name, command in commands.items():
            if name == first_argument or not is_named:
                app.command(name, cls=StrictCommand, rich_help_panel=task)(command)
    if not is_named:
        store_help = "Back up, restore and import people; read the audit trail; clear a lockout."
        app.add_typer(_group(STORE, store_help), name="store", rich_help_panel="Manage people")
        roster_help = "Share one list of people between several doors."
        app.add_typer(_group(ROSTER, roster_help), name="roster", rich_help_panel="Run a door")
        web_help = "Say who may use the door's page and its HTTP API."
        app.add_typer(_group(WEB, web_help), name="web", rich_help_panel="Run a door")
    return app


def _group(commands: Commands, text: str) -> typer.Typer:
    group = typer.Typer(help=text)
    for name, command in commands.items():
        group.command(name, cls=StrictCommand)(command)
    return group
