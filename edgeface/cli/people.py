"""Commands that change or show who is enrolled."""

from contextlib import suppress
from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

import edgeface
from edgeface.cli import options
from edgeface.cli.output import note, note_prompt, note_skipped, show, table
from edgeface_runtime.common.errors import ModelError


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
            save_faces=save_faces,
            timeout=timeout,
            on_prompt=note_prompt,
            camera_name=camera_name,
            rotate=rotate,
            aspect=aspect,
            crop=crop,
            camera_ca_file=camera_ca_file,
        )
    note_skipped(done.skipped)
    note(*done.notes)
    show(as_json, asdict(done), f"enrolled {done.name}: {done.added} pictures used, {done.samples} samples in all")


def list_people(
    *, store: options.StoreFile, model: options.OptionalModelFile = None, as_json: options.AsJson = False
) -> None:
    """List the enrolled people."""
    from edgeface_runtime.model.model import Model
    from edgeface_runtime.store.store import Store

    with Store(store) as opened:
        everyone = opened.people.everyone(Model(model).stages if model else ())
    header = ("name", "samples", "badge")
    rows = [(person.name, person.samples or "0 (enrolled with another model)", person.badge) for person in everyone]
    data = {"people": [asdict(person) for person in everyone]}
    show(as_json, data, lambda: table([header, *rows]) if rows else "nobody is enrolled")


def remove(
    name: options.Name,
    *,
    store: options.StoreFile,
    model: options.OptionalModelFile = None,
    as_json: options.AsJson = False,
) -> None:
    """Erase a person's vectors, under every model, and say what remains of them."""
    from edgeface_runtime.enrolment import removal
    from edgeface_runtime.model.model import Model
    from edgeface_runtime.store.store import Store

    stages = []
    with suppress(ModelError):  # A broken model must not keep anyone enrolled.
        stages = Model(model).stages if model else []
    with Store(store) as opened:
        done = removal.remove(opened, name, stages)
    lines = [f"removed {done.removed}. What remains:", *(f"  {place}" for place in done.remains), *done.notes]
    show(as_json, asdict(done), "\n".join(lines))
