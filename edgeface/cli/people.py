"""Commands that change or show who is enrolled."""

import sys
from contextlib import suppress
from dataclasses import asdict, astuple
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import edgeface
from edgeface.cli import options
from edgeface.cli.output import note, note_prompt, note_skipped, note_undelivered, show, table
from edgeface_runtime.common.errors import EdgefaceError, ModelError
from edgeface_runtime.common.plurals import counted

if TYPE_CHECKING:
    from edgeface_runtime.members.editing import Edited
    from edgeface_runtime.members.listing import ListedPerson


def enroll(
    name: options.Name,
    sources: Annotated[
        list[str] | None, Argument(metavar="[SOURCE]...", help=f"{options.SOURCES}; or a folder of images.")
    ] = None,
    *,
    model: options.ModelFile,
    store: options.StoreFile,
    badge: Annotated[str | None, Option("--badge", metavar="ID", help="A badge id that claims this person.")] = None,
    save_faces: Annotated[
        str | None, Option("--save-faces", metavar="DIR", help="Keep the pictures, to enrol from again.")
    ] = None,
    force: Annotated[bool, Option("--force", help="Enrol even if the faces seem to be someone else's.")] = False,
    new_look: Annotated[
        bool, Option("--new-look", help="You vouch that this is the enrolled person, with a beard or new glasses.")
    ] = False,
    consent: Annotated[bool, Option("--consent", help="Record that they agree to have their face stored.")] = False,
    timeout: options.Timeout = 30.0,
    camera_name: options.CameraName = None,
    rotate: options.Rotate = 0,
    aspect: options.Aspect = None,
    crop: options.Crop = None,
    camera_ca_file: options.CameraCaFile = None,
    threads: options.Threads = 1,
    provider: options.Provider = "cpu",
    as_json: options.AsJson = False,
) -> None:
    """Enrol a person, or add samples to them."""
    from edgeface_runtime.enrolment.enroller import THE_CAMERA

    with edgeface.Verifier(model, store, threads, provider) as verifier:
        done = verifier.enroll(
            name,
            sources or THE_CAMERA,
            badge=badge,
            force=force,
            new_look=new_look,
            consent=consent,
            save_faces=save_faces,
            timeout=timeout,
            on_prompt=note_prompt,
            camera_name=camera_name,
            rotate=rotate,
            aspect=aspect,
            crop=crop,
            camera_ca_file=camera_ca_file,
        )
        note_undelivered(verifier.store)
    note_skipped(done.skipped)
    note(*done.notes)
    used, in_all = counted(done.added, "picture"), counted(done.samples, "sample")
    show(as_json, asdict(done), f"enrolled {done.name}: {used} used, {in_all} in all")


def add(
    name: options.Name,
    *,
    badges: Annotated[list[str], Option("--badge", metavar="ID", help="Their badge. Repeat it for several.")],
    badge_only: Annotated[bool, Option("--badge-only", help="Required: the badge alone opens, with no face.")] = False,
    store: options.StoreFile,
    model: options.UnusedModelFile = None,
    as_json: options.AsJson = False,
) -> None:
    """Add somebody who does not want their face stored."""
    from edgeface_runtime.members import editing
    from edgeface_runtime.store.store import Store

    with Store(store) as opened:
        _show_edited(as_json, editing.add(opened, name, badges, badge_only))
        note_undelivered(opened)


def edit(
    name: options.Name,
    *,
    store: options.StoreFile,
    model: options.UnusedModelFile = None,
    rename: Annotated[str | None, Option("--rename", metavar="NEW", help="Their new name.")] = None,
    add_badges: Annotated[list[str] | None, Option("--add-badge", metavar="ID", help="May be repeated.")] = None,
    remove_badges: Annotated[list[str] | None, Option("--remove-badge", metavar="ID", help="May be repeated.")] = None,
    drop_samples: Annotated[
        list[int] | None, Option("--drop-sample", metavar="N", help="A number from `edgeface list NAME`.")
    ] = None,
    hours: Annotated[
        str | None, Option("--hours", metavar="HOURS|any", help='As in "Mon-Fri 08:00-18:00; Sat 22:00-02:00".')
    ] = None,
    valid_from: Annotated[str | None, Option("--from", metavar="YYYY-MM-DD|never", help="Their first day.")] = None,
    valid_until: Annotated[str | None, Option("--until", metavar="YYYY-MM-DD|never", help="Their last day.")] = None,
    suspend: Annotated[bool, Option("--suspend", help="Refuse them, and keep everything.")] = False,
    resume: Annotated[bool, Option("--resume", help="End a suspension.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """Change a person's name, badges, samples or rules."""
    from edgeface_runtime.members import editing
    from edgeface_runtime.store.store import Store

    if suspend and resume:
        raise EdgefaceError("--suspend and --resume exclude each other")
    suspended = suspend if suspend or resume else None
    lists = (add_badges or (), remove_badges or (), drop_samples or ())
    changes = editing.Changes(rename, *lists, hours, valid_from, valid_until, suspended)
    if changes == editing.Changes():
        raise EdgefaceError("say what to change (see `edgeface edit --help`)")
    with Store(store) as opened:
        _show_edited(as_json, editing.edit(opened, name, changes))
        note_undelivered(opened)


def _show_edited(as_json: bool, done: "Edited") -> None:
    note(*done.notes)
    show(as_json, asdict(done), f"{done.name}: {'; '.join(done.changes) or 'nothing had to change'}")


def list_people(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="Only this person, with their samples.")] = None,
    *,
    store: options.StoreFile,
    model: options.OptionalModelFile = None,
    as_csv: Annotated[bool, Option("--csv", help="Print CSV, as `store import` reads it.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """List people with their badges, rules, lockouts and last entries."""
    from edgeface_runtime.members import listing, sheet
    from edgeface_runtime.model.model import Model
    from edgeface_runtime.store.store import Store

    if as_csv and as_json:
        raise EdgefaceError("choose one of --csv and --json")
    with Store(store) as opened:
        people = listing.listed(opened, Model(model).stages if model else (), name)
        samples = [] if name is None else opened.samples.of(name)
    if as_csv:
        sys.stdout.buffer.write(sheet.as_csv(people).encode())  # Whatever the locale, so that it can be read back.
        return

    def in_words() -> str:
        tables = [table([("name", "samples", "badges", "rules", "last entry"), *map(_row, people)])]
        if samples:
            tables.append(table([("sample", "picture", "time", "origin", "camera", "size"), *map(astuple, samples)]))
        return "\n\n".join(tables) if people else f"nobody is enrolled in {opened.label}"

    data = {"people": [vars(person) for person in people]}
    show(as_json, data if name is None else data | {"samples": [vars(sample) for sample in samples]}, in_words)


def _row(person: "ListedPerson") -> tuple[object, ...]:
    from edgeface_runtime.store.people import Rules

    rules = person.rules.changes_from(Rules())
    if person.locked_for:
        rules.append(f"locked out for {person.locked_for} s")
    if person.local:
        rules.append("at this door only")
    why_none = "enrolled with another model" if person.is_stale else "not enrolled yet"
    samples = person.samples if person.samples or person.badge_only else f"0 ({why_none})"
    return person.name, samples, ", ".join(person.badges), "; ".join(rules), person.last_entry


def remove(
    name: options.Name,
    *,
    store: options.StoreFile,
    model: options.OptionalModelFile = None,
    erase: Annotated[
        bool, Option("--erase", help="Also clear the audit trail of them, and delete their saved faces.")
    ] = False,
    as_json: options.AsJson = False,
) -> None:
    """Delete a person's vectors, under every model, and say what remains of them."""
    from edgeface_runtime.members import removal
    from edgeface_runtime.model.model import Model
    from edgeface_runtime.store.store import Store

    stages = []
    with suppress(ModelError):  # A broken model must not keep anyone enrolled.
        stages = Model(model).stages if model else []
    with Store(store) as opened:
        done = removal.remove(opened, name, stages, erase)
        note_undelivered(opened)
    lines = [f"removed {done.removed}"]
    for heading, places in (("Erased:", done.erased), ("What remains:", done.remains)):
        lines += [heading, *(f"  {place}" for place in places)] if places else []
    show(as_json, asdict(done), "\n".join(lines + done.notes))
