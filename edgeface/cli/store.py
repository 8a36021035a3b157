"""`edgeface store ...`"""

from __future__ import annotations

import csv
import sys
from contextlib import closing
from dataclasses import asdict, astuple, fields, replace
from datetime import datetime
from typing import Annotated

import typer

from edgeface.cli.options import AnyModel, ModelPath, StorePath, verifier
from edgeface.cli.output import Json, columns, note, show
from edgeface_runtime.errors import EdgefaceError
from edgeface_runtime.names import spreadsheet_text
from edgeface_runtime.store import audit, lockout
from edgeface_runtime.store.database import Database

app = typer.Typer(help="Back up, restore, fill and inspect the store.", rich_markup_mode=None)
Day = Annotated[datetime | None, typer.Option(formats=["%Y-%m-%d"], help="A day, included, in local time.")]


@app.command()
def backup(file: str, store: StorePath, model: AnyModel = None, as_json: Json = False) -> None:
    """Copy the store, also while a door runs."""
    from edgeface_runtime.store import backup as copying

    with closing(Database(store)) as database:
        copying.backup(database, file)
    show(as_json, {"backup": file}, f"wrote {file}")


@app.command()
def restore(
    file: str,
    store: StorePath,
    model: AnyModel = None,
    force: Annotated[bool, typer.Option("--force", help="Replace a store that holds people.")] = False,
    as_json: Json = False,
) -> None:
    """Replace the store with a backup, and keep the old one."""
    from edgeface_runtime.store import backup as copying

    done = copying.restore(store, file, force)
    lines = [
        f"restored {done.people} people",
        f"appeared: {', '.join(done.appeared) or 'nobody'}",
        f"disappeared: {', '.join(done.disappeared) or 'nobody'}",
    ]
    show(as_json, asdict(done), "\n".join(lines + ([f"the old store is kept as {done.kept}"] if done.kept else [])))


@app.command("import")
def import_(
    faces: Annotated[str, typer.Argument(help="A folder with one subfolder of pictures for each person.")],
    model: ModelPath,
    store: StorePath,
    force: Annotated[
        bool, typer.Option("--force", help="Enrol even those whose faces seem to be someone else's.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Enrol everyone in a folder. Exits 2 if anyone is refused; the others stay enrolled."""
    with verifier(model, store) as door:
        done = door.enroll_folder(faces, force=force)
    for message in [*(f"skipped {one}" for one in done.skipped), *(text for one in done.people for text in one.notes)]:
        note(message)
    for name, cause in done.refused.items():
        note(f"not enrolled: {name}: {cause}")
    show(as_json, asdict(done), f"enrolled {len(done.people)} people; {len(done.refused)} refused")
    raise typer.Exit(2 if done.refused else 0)


@app.command()
def log(
    store: StorePath,
    model: AnyModel = None,
    name: Annotated[str | None, typer.Option(help="Only this person.")] = None,
    since: Day = None,
    until: Day = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    as_json: Json = False,
) -> None:
    """Show the audit trail."""
    if as_csv and as_json:
        raise EdgefaceError("choose one of --csv and --json")
    with closing(Database(store)) as database:
        entries = audit.entries(database, name, since and since.date(), until and until.date())
    header = [field.name for field in fields(audit.Entry)]
    rows = [astuple(replace(entry, score=entry.score and round(entry.score, 3))) for entry in entries]
    if as_csv:
        csv.writer(sys.stdout).writerows(
            [header, *([spreadsheet_text(c) if isinstance(c, str) else c for c in row] for row in rows)]
        )
    else:
        show(as_json, {"entries": [asdict(entry) for entry in entries]}, columns([header, *rows]))


@app.command()
def unlock(
    store: StorePath,
    name: Annotated[str | None, typer.Argument(help="By default everyone, and `identify`.")] = None,
    model: AnyModel = None,
    as_json: Json = False,
) -> None:
    """Clear a lockout."""
    from edgeface_runtime.store import people

    with closing(Database(store)) as database:
        name = None if name is None else people.stored_name(database, name)
        lockout.unlock(database, name)
    show(as_json, {"unlocked": name}, f"unlocked {name or 'everyone'}")
