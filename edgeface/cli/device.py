"""Commands that run on the device."""

from __future__ import annotations

import json
from contextlib import closing
from dataclasses import asdict
from typing import Annotated, Any

import typer

from edgeface.cli.options import (
    SOURCES,
    AnyModel,
    AnyStore,
    ModelPath,
    Provider,
    Snapshot,
    Source,
    StorePath,
    Threads,
    verifier,
)
from edgeface.cli.output import Json, columns, note, show
from edgeface_runtime.errors import EdgefaceError

Name = Annotated[str, typer.Argument(help="The person's name.")]
NoLiveness = Annotated[bool, typer.Option("--no-liveness", help="Ask for no head turn. A photo then passes.")]
Timeout = Annotated[float, typer.Option(metavar="S", help="The most seconds to watch a camera or clip.")]
Config = Annotated[str, typer.Option(metavar="FILE", help="The door's TOML file.")]


def _prompt(prompt: str) -> None:
    note(prompt.replace("_", " "))


def enroll(
    name: Name,
    model: ModelPath,
    store: StorePath,
    sources: Annotated[list[str] | None, typer.Argument(help=f"{SOURCES} Or a folder of images.")] = None,
    badge: Annotated[str | None, typer.Option(metavar="ID", help="A badge id that claims this person.")] = None,
    save_faces: Annotated[
        str | None, typer.Option(metavar="DIR", help="Keep the pictures, to enrol from again.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Enrol even if the faces seem to be someone else's.")] = False,
    timeout: Timeout = 30.0,
    threads: Threads = 1,
    provider: Provider = "cpu",
    as_json: Json = False,
) -> None:
    """Enrol a person, or add samples to them."""
    with verifier(model, store, threads, provider) as door:
        done = door.enroll(
            name, sources or None, badge=badge, force=force, save_faces=save_faces, timeout=timeout, on_prompt=_prompt
        )
    for message in [*(f"skipped {skipped}" for skipped in done.skipped), *done.notes]:
        note(message)
    show(as_json, asdict(done), f"enrolled {done.name}: {done.added} pictures used, {done.samples} samples in all")


def _judge(
    name: str | None,
    source: str | None,
    opened: tuple[str, str, int, str],
    liveness: bool,
    timeout: float,
    picture: str | None,
    as_json: bool,
) -> None:
    from edgeface_runtime import snapshot
    from edgeface_runtime.sources import is_still

    if picture:
        snapshot.check_path(picture, source)
    with verifier(*opened) as door:
        still = source is not None and is_still(source)
        if source is not None and still:
            decision = door.identify(source) if name is None else door.verify(name, source)
            door.record(decision)
        else:
            decision = door.attempt(name, source, liveness=liveness, timeout=timeout, on_prompt=_prompt)
        if picture and door.last_view:
            snapshot.save(picture, *door.last_view, door.model.meta)
    details = [] if decision.score is None else [f"score {decision.score:.3f}, threshold {decision.threshold:.3f}"]
    details += [f"try again in {decision.retry_after:g} s"] if decision.retry_after else []
    details += [
        "a still, so no liveness check and no lockout" if still else f"liveness {decision.liveness.replace('_', ' ')}"
    ]
    verdict = f"accepted: {decision.name}" if decision.accepted else f"rejected: {decision.message}"
    show(as_json, decision.to_json(), f"{verdict} ({'; '.join(details)})")
    raise typer.Exit(decision.exit_code)


def verify(
    name: Name,
    model: ModelPath,
    store: StorePath,
    source: Source = None,
    no_liveness: NoLiveness = False,
    timeout: Timeout = 10.0,
    snapshot: Snapshot = None,
    threads: Threads = 1,
    provider: Provider = "cpu",
    as_json: Json = False,
) -> None:
    """Check that the nearest face is this person."""
    _judge(name, source, (model, store, threads, provider), not no_liveness, timeout, snapshot, as_json)


def identify(
    model: ModelPath,
    store: StorePath,
    source: Source = None,
    no_liveness: NoLiveness = False,
    timeout: Timeout = 10.0,
    snapshot: Snapshot = None,
    threads: Threads = 1,
    provider: Provider = "cpu",
    as_json: Json = False,
) -> None:
    """Check that the nearest face is any enrolled person."""
    _judge(None, source, (model, store, threads, provider), not no_liveness, timeout, snapshot, as_json)


def calibrate(
    model: ModelPath,
    store: StorePath,
    faces: Annotated[str | None, typer.Argument(help="People seen by this camera; else those enrolled.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Go back to the model's own thresholds.")] = False,
    as_json: Json = False,
) -> None:
    """Fit the threshold to this site."""
    if undo and faces:
        raise EdgefaceError("--undo takes no folder")
    with verifier(model, store) as door:
        if undo:
            door.undo_calibration()
        results = [] if undo else door.calibrate(faces)
    ending = "Pictures of other sizes keep the uncalibrated threshold. Undo with: edgeface calibrate --undo"
    text = "\n".join([*(result.describe() for result in results), ending]) if results else "calibration undone"
    show(as_json, {"calibrations": [asdict(result) for result in results]}, text)


def list_(store: StorePath, model: AnyModel = None, as_json: Json = False) -> None:
    """List the enrolled people."""
    from edgeface_runtime.store import people
    from edgeface_runtime.store.database import Database

    if model:
        with verifier(model, store) as door:
            everyone = door.people()
    else:
        with closing(Database(store)) as database:
            everyone = people.everyone(database)
    rows = [(one.name, one.samples or "0 (enrolled with another model)", one.badge) for one in everyone]
    text = columns([("name", "samples", "badge"), *rows]) if rows else "nobody is enrolled"
    show(as_json, {"people": [asdict(one) for one in everyone]}, text)


def remove(name: Name, store: StorePath, model: AnyModel = None, as_json: Json = False) -> None:
    """Erase a person's vectors, under every model."""
    from edgeface_runtime.store import people
    from edgeface_runtime.store.database import Database

    with closing(Database(store)) as database:
        removed = people.remove(database, name)
    show(as_json, {"removed": removed}, f"removed {removed}")


def info(model: ModelPath, store: AnyStore = None, as_json: Json = False) -> None:
    """Show a model's experts, thresholds and settings, and the store's calibration."""
    from edgeface_runtime.summary import summary

    facts: dict[str, Any] = summary(model, store)
    rows = [(key, value if isinstance(value, str) else json.dumps(value)) for key, value in _flattened(facts)]
    show(as_json, facts, columns(rows))


def _flattened(facts: dict[str, Any], prefix: str = "") -> list[tuple[str, Any]]:
    return [
        entry
        for key, value in facts.items()
        for entry in (_flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)])
    ]


def doctor(
    model: ModelPath,
    store: StorePath,
    source: Source = None,
    snapshot: Snapshot = None,
    threads: Threads = 1,
    provider: Provider = "cpu",
    as_json: Json = False,
) -> None:
    """Check the model, store, camera, light and face size, and time each stage."""
    from edgeface_runtime import snapshot as drawing
    from edgeface_runtime.doctor import examine

    if snapshot:
        drawing.check_path(snapshot, source)
    found = examine(model, store, source, threads, provider)
    if snapshot and found.frame is not None:
        drawing.save(snapshot, found.frame, found.face, found.model.meta if found.model else None)
    rows = [
        ("ok" if c.ok else "FAIL", c.name, c.detail + (f" -> {c.advice}" if c.advice else "")) for c in found.checks
    ]
    rows += [("time", stage, f"{cost} ms") for stage, cost in found.milliseconds.items()]
    data = {
        "ok": not found.exit_code,
        "checks": [asdict(check) for check in found.checks],
        "milliseconds": found.milliseconds,
    }
    show(as_json, data, columns(rows))
    raise typer.Exit(found.exit_code)


def serve(config: Config, as_json: Json = False) -> None:
    """Run a door. Events go to standard output as JSON lines."""
    import cv2

    from edgeface_runtime.door import config as door_config
    from edgeface_runtime.door import service

    cv2.setNumThreads(1)
    service.serve(door_config.load(config))


def lock(config: Config, as_json: Json = False) -> None:
    """Drive the relay's pin to its locked level, as after a crash."""
    from edgeface_runtime.door import config as door_config
    from edgeface_runtime.door.outputs import Relay

    if relay := door_config.load(config).relay:
        Relay(relay).close()
    show(as_json, {"locked": relay is not None}, "locked" if relay else "this door has no relay")


COMMANDS = (enroll, verify, identify, calibrate, list_, remove, info, doctor, serve, lock)
