"""`edgeface store ...`"""

import os
import sys
from dataclasses import asdict
from datetime import date
from typing import Annotated

from typer import Argument, BadParameter, Option

import edgeface
from edgeface.cli import options
from edgeface.cli.output import note, note_skipped, note_undelivered, show, table
from edgeface_runtime.common.errors import EdgefaceError
from edgeface_runtime.common.plurals import headcount

BackupFile = Annotated[str, Argument(metavar="FILE", help="The backup.")]


def backup(
    file: BackupFile,
    *,
    store: options.StoreFile,
    model: options.UnusedModelFile = None,
    force: Annotated[bool, Option("--force", help="Replace a file that holds another store.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """Copy the store, also while a door runs."""
    from edgeface_runtime.store.store import Store

    with Store(store) as opened:
        opened.backup(file, force)
    show(as_json, {"backup": file}, f"wrote {file}")


def restore(
    file: BackupFile,
    *,
    store: options.StoreFile,
    model: options.UnusedModelFile = None,
    force: Annotated[bool, Option("--force", help="Replace a store that holds people.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """Replace the people with a backup's, and keep the old store and its log."""
    from edgeface_runtime.store.store import Store

    done = Store.restore(store, file, force)
    lines = [
        f"restored {headcount(done.people)}",
        f"appeared: {', '.join(done.appeared) or 'nobody'}",
        f"disappeared: {', '.join(done.disappeared) or 'nobody'}",
    ]
    lines += [f"{name}: {'; '.join(changes)}" for name, changes in done.changed.items()]
    note(*done.notes)
    if done.left_out:
        lines.append(f"left out, since they were erased or removed from the roster: {', '.join(done.left_out)}")
    if done.kept:
        lines.append(f"the old store is kept as {done.kept}")
    show(as_json, asdict(done), "\n".join(lines))


def import_people(
    source: Annotated[
        str,
        Argument(metavar="FACES|FILE.csv", help="A subfolder of pictures for each person, or names, badges and rules."),
    ],
    *,
    model: options.OptionalModelFile = None,
    store: options.StoreFile,
    force: Annotated[
        bool, Option("--force", help="Enrol even those who were removed, or seem to be someone else.")
    ] = False,
    camera_name: options.CameraName = None,
    threads: options.Threads = 1,
    provider: options.Provider = "cpu",
    as_json: options.AsJson = False,
) -> int:
    """Enrol everyone in a folder, or read a spreadsheet. Exits 2 if anyone is refused; the others stay."""
    if not os.path.isdir(source):
        return _import_sheet(source, store, force, as_json)
    if model is None:
        raise EdgefaceError("a folder of faces needs --model")
    with edgeface.Verifier(model, store, threads, provider) as verifier:
        done = verifier.enroll_folder(source, force=force, camera_name=camera_name)
        note_undelivered(verifier.store)
    note_skipped(done.skipped)
    for person in done.people:
        note(*person.notes)
    note(*(f"not enrolled: {name}: {cause}" for name, cause in done.refused.items()))
    show(as_json, asdict(done), f"enrolled {headcount(len(done.people))}; {len(done.refused)} refused")
    return EdgefaceError.exit_code if done.refused else 0


def _import_sheet(file: str, store: str, force: bool, as_json: bool) -> int:
    from edgeface_runtime.members import sheet
    from edgeface_runtime.store.store import Store

    with Store(store) as opened:
        done = sheet.import_sheet(opened, file, force)
        waiting = [name for name in done.added if not opened.people.get(name).badge_only]
        note_undelivered(opened)
    note(*done.notes, *(f"left out: {name}: {cause}" for name, cause in done.refused.items()))
    lines = [f"{name}: {'; '.join(changes)}" for name, changes in done.changes.items()]
    if waiting:
        lines.append(f"new, and refused until `edgeface enroll` has their face: {', '.join(waiting)}")
    changed = len(done.changes.keys() - done.added)
    lines.append(f"{len(done.added)} added, {changed} changed, {len(done.refused)} left out")
    show(as_json, asdict(done), "\n".join(lines))
    return EdgefaceError.exit_code if done.refused else 0


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise BadParameter(f"{text!r} is not a day in the form YYYY-MM-DD") from None


def log(
    *,
    store: options.StoreFile,
    model: options.UnusedModelFile = None,
    name: Annotated[str | None, Option("--name", help="Only this person.")] = None,
    since: Annotated[
        date | None,
        Option("--since", parser=_day, metavar="YYYY-MM-DD", help="The first day, in local time."),
    ] = None,
    until: Annotated[date | None, Option("--until", parser=_day, metavar="YYYY-MM-DD", help="The last day.")] = None,
    as_csv: Annotated[bool, Option("--csv", help="Print CSV.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """Show the audit trail."""
    from edgeface_runtime.common.spreadsheets import csv_text
    from edgeface_runtime.store.audit import Selection, as_rows
    from edgeface_runtime.store.store import Store

    if as_csv and as_json:
        raise EdgefaceError("choose one of --csv and --json")
    with Store(store) as opened:
        entries = opened.audit.entries(Selection(name, since, until))
        if name and not (entries or opened.people.find(name)):
            note(f"nobody named {name!r} is enrolled, or in this part of the audit trail")
        elif not opened.path.exists():
            note(f"no entry was found in {opened.label}")
    if as_csv:
        sys.stdout.write(csv_text(as_rows(entries)))
        return

    def in_words() -> str:
        lines = as_rows(entries)
        detail = lines[0].index("detail")  # It is the longest, so it goes last.
        return table([*line[:detail], *line[detail + 1 :], line[detail]] for line in lines)

    show(as_json, {"entries": [vars(entry) for entry in entries]}, in_words)


def unlock(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="By default everyone.")] = None,
    *,
    store: options.StoreFile,
    model: options.UnusedModelFile = None,
    as_json: options.AsJson = False,
) -> None:
    """Clear a lockout, and that of `identify` and hands-free doors."""
    from edgeface_runtime.store.store import Store

    with Store(store) as opened:
        name = opened.lockouts.unlock(name)
    show(as_json, {"unlocked": name}, f"unlocked {name or 'everyone'}")
