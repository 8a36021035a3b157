"""`doctor`: what is wrong with this installation, and how to mend it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice, takewhile
from statistics import median
from typing import NamedTuple

from edgeface_runtime.common.arrays import Image
from edgeface_runtime.common.errors import CameraError, EdgefaceError, StaleTemplateError, StoreError
from edgeface_runtime.common.files import PathLike
from edgeface_runtime.diagnostics import snapshot
from edgeface_runtime.diagnostics.timings import timings
from edgeface_runtime.matching.decision import NO_USABLE_FACE
from edgeface_runtime.matching.probe import Probe
from edgeface_runtime.matching.thresholds import CameraThresholds
from edgeface_runtime.media.camera_pool import CameraPool
from edgeface_runtime.media.images import is_dim, mean_level, read_image
from edgeface_runtime.media.sources import is_still, named_camera
from edgeface_runtime.model.model import Model
from edgeface_runtime.store.store import Store
from edgeface_runtime.vision.embedding import detector_of
from edgeface_runtime.vision.face import Face
from edgeface_runtime.vision.quality import MIN_WIDTH, Fault, Quality
from edgeface_runtime.vision.tracker import View

#: The camera is watched for at most so many frames and seconds.
_FRAMES, _SECONDS = 30, 2.0
#: Below this width a face still works, but gives the experts less to go by.
_GOOD_WIDTH = 80
#: Between these mean levels a face leaves room for shadows and highlights.
_WELL_LIT = (60, 210)
#: A failure of one of these is a fault of the installation, and not of the view.
_INSTALLATION = {"model", "store", "camera", "threshold"}


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str
    advice: str = ""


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


class _Pictures(NamedTuple):
    frames: list[Image]
    #: How fast they came, in words.
    rate: str
    camera: str | None


def examine(
    model_path: PathLike,
    store_path: PathLike,
    source: PathLike | None,
    threads: int = 1,
    provider: str = "cpu",
    camera_name: str | None = None,
    snapshot_path: PathLike | None = None,
) -> Findings:
    if snapshot_path:
        snapshot.check_path(snapshot_path, source)
    named, found = named_camera(camera_name), Findings()
    model, check = _check_model(model_path, threads, provider)
    found.checks += [check, _check_store(store_path, model)]
    try:
        pictures = _look(source, store_path)
    except EdgefaceError as error:
        advice = "check the cable and the source's name; see docs/cameras.md"
        found.checks.append(Check("camera", False, str(error), advice))
        return found

    view = View(max(pictures.frames, key=mean_level), None)
    height, width = view.frame.shape[:2]
    found.checks.append(Check("camera", True, f"{width}x{height}, {pictures.rate}"))
    if model:
        with suppress(StoreError):  # The store's own check has named that.
            found.checks.append(_check_threshold(model, store_path, named or pictures.camera))
        detector = detector_of(model)
        faces = [face for frame in pictures.frames if (face := detector.nearest(frame))]
        found.checks += _check_faces(model, faces) if faces else _check_empty_view(view.frame)
        if faces:
            best = max(faces, key=lambda face: Quality.of(face).merit)
            view = View(best.frame, best)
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


def _check_store(path: PathLike, model: Model | None) -> Check:
    try:
        with Store(path) as store:
            return _check_open_store(store, model)
    except EdgefaceError as error:
        return Check("store", False, str(error), "check the path and its owner, or restore a backup")


def _check_open_store(store: Store, model: Model | None) -> Check:
    path = store.path
    if not path.exists():
        return Check("store", path.parent.is_dir(), "no store yet", "`edgeface enroll` makes it, if its folder exists")
    if not store.is_sound():
        return Check("store", False, "the file is damaged", "run `edgeface store restore BACKUP --force`")
    everyone = store.people.everyone(model.stages if model else ())
    if stale := ", ".join(person.name for person in everyone if not person.samples):
        return Check("store", False, f"enrolled with another model: {stale}", StaleTemplateError.REMEDY)
    if model:
        CameraThresholds.load(store, model.best)  # Raises if a calibration is damaged.
    if path.stat().st_mode & 0o077:
        return Check("store", False, "other users can read it", f"run `chmod 600 {path}`")
    if not store.is_writable():
        return Check("store", False, "it is read-only, so live attempts fail", "run as its owner, on a writable disk")
    return Check("store", True, f"{len(everyone)} people")


def _check_threshold(model: Model, store_path: PathLike, camera: str | None) -> Check:
    with Store(store_path) as store:
        thresholds = CameraThresholds.load(store, model.best)
    if not thresholds.exist_at(camera):
        return Check("threshold", False, "none for this camera, so nobody is accepted", "run `edgeface calibrate`")
    threshold = thresholds.at(camera)
    basis = "the model's own" if threshold == model.best.default_threshold else "calibrated"
    return Check("threshold", True, f"{threshold:.3f}, {basis}")


def _look(source: PathLike | None, store_path: PathLike) -> _Pictures:
    if source is not None and is_still(source):
        return _Pictures([read_image(source)], "a still", None)
    with CameraPool(store_path).open(source, guiding=False) as camera:
        stream = camera.frames()
        first = next(stream)
        frames = [first, *takewhile(lambda frame: frame.time - first.time <= _SECONDS, islice(stream, _FRAMES - 1))]
    if len(frames) < 2:
        raise CameraError(f"fewer than two frames came in {_SECONDS:g} s")
    rate = (len(frames) - 1) / (frames[-1].time - first.time)
    return _Pictures([frame.image for frame in frames], f"{rate:.0f} frames a second", camera.identity)


def _check_empty_view(frame: Image) -> Iterator[Check]:
    dark = is_dim(frame)
    yield Check("light", not dark, f"the frame's mean level is {frame.mean():.0f} of 255", "add light" if dark else "")
    yield Check(
        "face", False, Fault.NO_FACE.message, "stand at the door and face the camera; --snapshot shows its view"
    )


def _check_faces(model: Model, faces: list[Face]) -> Iterator[Check]:
    qualities = [Quality.of(face) for face in faces]
    ((fault, _),) = Counter(quality.live_fault for quality in qualities).most_common(1)

    level = median(quality.brightness for quality in qualities)
    lit = fault not in (Fault.TOO_DARK, Fault.TOO_BRIGHT)
    well_lit = lit and _WELL_LIT[0] <= level <= _WELL_LIT[1]
    advice = "" if well_lit else "light the face evenly from the front, with no window behind it"
    yield Check("light", lit, f"the face's mean level is {level:.0f} of 255", advice)

    width = median(quality.width for quality in qualities)
    advice = "" if width >= _GOOD_WIDTH else f"move the camera closer: {_GOOD_WIDTH} pixels or more work best"
    yield Check("face size", width >= MIN_WIDTH, f"{width:.0f} pixels wide", advice)

    if fault in (None, Fault.COVERED) and 2 * sum(Probe(model, face).is_clear for face in faces) < len(faces):
        yield Check("face", False, Fault.UNCLEAR.message, "if nothing covers it, move the camera closer or add light")
    elif fault and lit and fault is not Fault.TOO_SMALL:
        yield Check("face", False, fault.message, "clean and focus the lens, and mount the camera at eye height")
