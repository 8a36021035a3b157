"""Commands that check a face, and those that tune how."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import edgeface
from edgeface.cli import options
from edgeface.cli.output import note_prompt, show, table
from edgeface_runtime.common.errors import EdgefaceError

if TYPE_CHECKING:
    from concurrent.futures import Future

    from edgeface_runtime.access.attempt import AttemptOptions
    from edgeface_runtime.diagnostics.check import Verdict
    from edgeface_runtime.media.setup import CameraSetup
    from edgeface_runtime.model.model import Model

NoLiveness = Annotated[bool, Option("--no-liveness", help="Ask for no head turn. A photo then passes.")]
Challenge = Annotated[bool, Option("--challenge", help="Ask for turns on random cues, which a replay cannot follow.")]
Mirrored = Annotated[bool, Option("--mirrored", help="For --challenge: the camera swaps left and right.")]


def verify(
    name: options.Name,
    source: options.Source = None,
    *,
    model: options.ModelFile,
    store: options.StoreFile,
    no_liveness: NoLiveness = False,
    challenge: Challenge = False,
    mirrored: Mirrored = False,
    timeout: options.Timeout = 10.0,
    camera_name: options.CameraName = None,
    rotate: options.Rotate = 0,
    aspect: options.Aspect = None,
    crop: options.Crop = None,
    camera_ca_file: options.CameraCaFile = None,
    snapshot: options.Snapshot = None,
    threads: options.Threads = 1,
    provider: options.Provider = "cpu",
    as_json: options.AsJson = False,
) -> int:
    """Check that the nearest face is this person."""
    loading = _loading(model, threads, provider)
    how, setup = _how(no_liveness, challenge, mirrored, timeout), _setup(rotate, aspect, crop, camera_ca_file)
    return _check(loading, store, name, source, how, setup, camera_name, snapshot, as_json)


def identify(
    source: options.Source = None,
    *,
    model: options.ModelFile,
    store: options.StoreFile,
    no_liveness: NoLiveness = False,
    challenge: Challenge = False,
    mirrored: Mirrored = False,
    timeout: options.Timeout = 10.0,
    camera_name: options.CameraName = None,
    rotate: options.Rotate = 0,
    aspect: options.Aspect = None,
    crop: options.Crop = None,
    camera_ca_file: options.CameraCaFile = None,
    snapshot: options.Snapshot = None,
    threads: options.Threads = 1,
    provider: options.Provider = "cpu",
    as_json: options.AsJson = False,
) -> int:
    """Check that the nearest face is any enrolled person."""
    loading = _loading(model, threads, provider)
    how, setup = _how(no_liveness, challenge, mirrored, timeout), _setup(rotate, aspect, crop, camera_ca_file)
    return _check(loading, store, None, source, how, setup, camera_name, snapshot, as_json)


def _loading(model: str, threads: int, provider: str) -> "Future[Model]":
    """The model starts to load now. That frees the GIL, so the other imports and the photo are read meanwhile."""
    from concurrent.futures import ThreadPoolExecutor

    from edgeface_runtime.model.model import Model

    return ThreadPoolExecutor(1).submit(Model, model, threads, provider)


def _how(no_liveness: bool, challenge: bool, mirrored: bool, timeout: float) -> "AttemptOptions":
    from edgeface_runtime.access.attempt import AttemptOptions

    if no_liveness and challenge:
        raise EdgefaceError("--challenge and --no-liveness exclude each other")
    return AttemptOptions("challenge" if challenge else not no_liveness, timeout, note_prompt, mirrored)


def _setup(rotate: int, aspect: str | None, crop: str | None, ca_file: str | None) -> "CameraSetup":
    from edgeface_runtime.media.setup import CameraSetup

    return CameraSetup.of(rotate, aspect, crop, ca_file)


def _check(
    loading: "Future[Model]",
    store: str,
    name: str | None,
    source: str | None,
    how: "AttemptOptions",
    setup: "CameraSetup",
    camera_name: str | None,
    snapshot: str | None,
    as_json: bool,
) -> int:
    from edgeface_runtime.diagnostics.check import check

    verdict = check(loading, store, name, source, how, setup, camera_name, snapshot)
    show(as_json, verdict.decision.to_json(), _in_words(verdict))
    return verdict.decision.exit_code


def _in_words(verdict: "Verdict") -> str:
    decision, details = verdict.decision, []
    if decision.score is not None:
        details.append(f"score {decision.score:.3f}, threshold {decision.threshold:.3f}")
    if decision.retry_after:
        details.append(f"try again in {decision.retry_after:g} s")
    if verdict.was_still:
        details.append("a still, so no liveness check and no lockout")
    else:
        details.append(f"liveness: {decision.liveness}")
    outcome = f"accepted: {decision.name}" if decision.accepted else f"rejected: {decision.message}"
    return f"{outcome} ({'; '.join(details)})"


def calibrate(
    faces: Annotated[
        str | None, Argument(metavar="[FACES]", help="A folder of people seen by this camera. Else those enrolled.")
    ] = None,
    *,
    model: options.ModelFile,
    store: options.StoreFile,
    camera_name: options.CameraName = None,
    undo: Annotated[
        bool, Option("--undo", help="Go back to the model's own threshold, at the named camera or at all.")
    ] = False,
    threads: options.Threads = 1,
    provider: options.Provider = "cpu",
    as_json: options.AsJson = False,
) -> None:
    """Fit the threshold to a camera."""
    if undo and faces:
        raise EdgefaceError("--undo takes no folder")
    with edgeface.Verifier(model, store, threads, provider) as verifier:
        if undo:
            verifier.undo_calibration(camera_name=camera_name)
            show(as_json, {"calibrations": []}, "calibration undone")
            return
        results = verifier.calibrate(faces, camera_name=camera_name)
    lines = [result.describe() for result in results]
    lines.append("`edgeface calibrate --undo` undoes every calibration, or with --camera-name one.")
    show(as_json, {"calibrations": [asdict(result) for result in results]}, "\n".join(lines))


def doctor(
    source: options.Source = None,
    *,
    model: options.ModelFile,
    store: options.StoreFile,
    camera_name: options.CameraName = None,
    rotate: options.Rotate = 0,
    aspect: options.Aspect = None,
    crop: options.Crop = None,
    camera_ca_file: options.CameraCaFile = None,
    snapshot: options.Snapshot = None,
    threads: options.Threads = 1,
    provider: options.Provider = "cpu",
    as_json: options.AsJson = False,
) -> int:
    """Check the model, store, camera, lighting and face size, and time each step."""
    from edgeface_runtime.diagnostics.doctor import examine

    setup = _setup(rotate, aspect, crop, camera_ca_file)
    found = examine(model, store, source, setup, threads, provider, camera_name, snapshot)
    rows = []
    for check in found.checks:
        advice = f" -> {check.advice}" if check.advice else ""
        rows.append(("ok" if check.ok else "FAIL", check.name, check.detail + advice))
    rows += [("time", step, f"{cost} ms") for step, cost in found.milliseconds.items()]
    show(as_json, found.to_json(), lambda: table(rows))
    return found.exit_code


def info(*, model: options.ModelFile, store: options.OptionalStoreFile = None, as_json: options.AsJson = False) -> None:
    """Show a model's experts, thresholds and settings, and the store's calibrations."""
    from edgeface_runtime.diagnostics.info import info as gather

    facts = gather(model, store)
    show(as_json, facts, lambda: table(_flattened(facts)))


def _flattened(facts: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in facts.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value if isinstance(value, str) else json.dumps(value)
