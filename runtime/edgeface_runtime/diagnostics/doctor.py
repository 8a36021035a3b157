"""`doctor`: what is wrong with this installation, and how to mend it."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any

from edgeface_runtime.common.errors import EdgefaceError, StaleTemplateError, StoreError
from edgeface_runtime.common.files import PathLike
from edgeface_runtime.common.plurals import headcount
from edgeface_runtime.diagnostics import snapshot
from edgeface_runtime.diagnostics.footage import look
from edgeface_runtime.diagnostics.timings import timings
from edgeface_runtime.diagnostics.view_checks import Check, check_camera, check_view
from edgeface_runtime.matching.decision import NO_USABLE_FACE
from edgeface_runtime.matching.thresholds import CameraThresholds
from edgeface_runtime.media.setup import CameraSetup
from edgeface_runtime.media.sources import named_camera
from edgeface_runtime.model.model import Model
from edgeface_runtime.store.store import Store
from edgeface_runtime.vision.embedding import detector_of
from edgeface_runtime.vision.tracker import View

#: A failure of one of these is a fault of the installation, and not of the view.
_INSTALLATION = {"model", "store", "camera", "threshold"}
_LARGE_STORE_BYTES = 10_000_000


@dataclass
class Findings:
    checks: list[Check] = field(default_factory=list)
    milliseconds: dict[str, float] = field(default_factory=dict)

    @property
    def exit_code(self) -> int:
        failed = {check.name for check in self.checks if not check.ok}
        if failed & _INSTALLATION:
            return EdgefaceError.exit_code
        return NO_USABLE_FACE if failed else 0

    def to_json(self) -> dict[str, Any]:
        return {"ok": not self.exit_code} | asdict(self)


def examine(
    model_path: PathLike,
    store_path: PathLike,
    source: PathLike | None,
    setup: CameraSetup,
    threads: int = 1,
    provider: str = "cpu",
    camera_name: str | None = None,
    snapshot_path: PathLike | None = None,
    is_gentle: bool = False,
) -> Findings:
    """A door cannot write while its store is searched for damage, so `is_gentle` spares a large store that."""
    if snapshot_path:
        snapshot.check_path(snapshot_path, source)
    named, found = named_camera(camera_name), Findings()
    model, check = _check_model(model_path, threads, provider)
    found.checks += [check, _check_store(store_path, model, is_gentle)]
    try:
        footage = look(source, setup, store_path)
    except EdgefaceError as error:
        advice = "see docs/cameras.md"
        found.checks.append(Check("camera", False, str(error), advice))
        return found

    view = View(footage.brightest, None)
    found.checks.append(check_camera(footage))
    if model:
        with suppress(StoreError):  # The store's own check has named that.
            found.checks.append(_check_threshold(model, store_path, named or footage.camera))
        detector = detector_of(model)
        checks, view = check_view(model, detector, footage)
        found.checks += checks
        found.milliseconds = timings(model, detector, view)
    if snapshot_path:
        snapshot.save(snapshot_path, view, model.metadata if model else None)
    return found


def _check_model(path: PathLike, threads: int, provider: str) -> tuple[Model | None, Check]:
    try:
        model = Model(path, threads, provider)
    except EdgefaceError as error:
        return None, Check("model", False, str(error), "copy the file again, or run `edgeface export`")
    if model.best is model.cheapest:
        kind, advice = model.metadata.recipe, "for a door, export with --neural sface"
    else:
        kind, advice = model.best.name, ""
    if not (model.metadata.least_confidence or model.metadata.aligned):
        advice = "this old model judges faces in sunglasses or a mask; export it again, as CHANGELOG.md says"
    return model, Check("model", True, f"{kind}, fingerprint {model.fingerprint}", advice)


def _check_store(path: PathLike, model: Model | None, is_gentle: bool) -> Check:
    try:
        with Store(path) as store:
            return _check_open_store(store, model, is_gentle)
    except EdgefaceError as error:
        return Check("store", False, str(error), "check the path and its owner, or restore a backup")


def _check_open_store(store: Store, model: Model | None, is_gentle: bool) -> Check:
    path = store.path
    if not path.exists():
        return Check("store", path.parent.is_dir(), "no store yet", "`edgeface enroll` makes it, if its folder exists")
    is_spared = is_gentle and path.stat().st_size > _LARGE_STORE_BYTES
    if not (is_spared or store.is_sound()):
        return Check("store", False, "the file is damaged", "run `edgeface store restore BACKUP --force`")
    everyone = store.people.everyone(model.stages if model else ())
    if stale := ", ".join(person.name for person in everyone if person.is_stale):
        return Check("store", False, f"enrolled with another model: {stale}", StaleTemplateError.REMEDY)
    if model:
        CameraThresholds.load(store, model.best)  # Raises if a calibration is damaged.
    if path.stat().st_mode & 0o077:
        return Check("store", False, "other users can read it", f"run `chmod 600 {path}`")
    if not store.is_writable():
        return Check("store", False, "it is read-only, so live attempts fail", "run as its owner, on a writable disk")
    advice = "it is too large to be searched for damage here; `edgeface doctor` does that" if is_spared else ""
    return Check("store", True, headcount(len(everyone)), advice)


def _check_threshold(model: Model, store_path: PathLike, camera: str | None) -> Check:
    with Store(store_path) as store:
        thresholds = CameraThresholds.load(store, model.best)
    if not thresholds.exist_at(camera):
        return Check("threshold", False, "none for this camera, so nobody is accepted", "run `edgeface calibrate`")
    threshold = thresholds.at(camera)
    basis = "the model's own" if threshold == model.best.default_threshold else "calibrated"
    return Check("threshold", True, f"{threshold:.3f}, {basis}")
