"""Commands that run a door."""

from typing import Annotated

from typer import Argument, Option

from edgeface.cli import options
from edgeface.cli.output import show, table
from edgeface_runtime.common.errors import EdgefaceError

Config = Annotated[str, Option("--config", metavar="FILE", help="The door's TOML file.")]
OptionalConfig = Annotated[str | None, Option("--config", metavar="FILE", help="In place of --store.")]


def store_of(config: str | None, store: str | None) -> str:
    if config:
        from edgeface_runtime.door.config import load

        return load(config).store
    if store is None:
        raise EdgefaceError("say which door, with --store or --config")
    return store


def serve(
    *,
    config: Config,
    provider: Annotated[options.Providers | None, Option("--provider", help="In place of the file's.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Run a door. Events go to standard output as JSON lines."""
    from edgeface_runtime.door import service

    service.serve(config, provider)


def lock(*, config: Config, as_json: options.AsJson = False) -> None:
    """Drive the relay's pin to its locked level, as after a crash."""
    from edgeface_runtime.door.lock import lock as lock_relay

    locked = lock_relay(config)
    show(as_json, {"locked": locked}, "locked" if locked else "this door has no relay")


def status(
    *,
    store: options.OptionalStoreFile = None,
    config: OptionalConfig = None,
    model: options.UnusedModelFile = None,
    as_json: options.AsJson = False,
) -> int:
    """Say how a door stands. Exits 0 only if it is running and could decide, and otherwise 1."""
    from edgeface_runtime.diagnostics.status import status as gather
    from edgeface_runtime.diagnostics.status_text import status_rows

    facts = gather(store_of(config, store))
    show(as_json, facts, lambda: table(status_rows(facts)))
    return 0 if facts["can_decide"] else 1


def roster_keys(
    folder: Annotated[str, Argument(metavar="DIR", help="Where source.key and follower.key go.")],
    *,
    as_json: options.AsJson = False,
) -> None:
    """Make the keys with which several doors share one list of people."""
    from edgeface_runtime.door.roster.keys import make_keys

    files = make_keys(folder)
    lines = [
        f"{files['source']} is for the source alone: whoever has it can add people. Keep a copy with your backups.",
        f"{files['follower']} is for each other door.",
    ]
    show(as_json, {role: str(file) for role, file in files.items()}, "\n".join(lines))
