"""`verify` and `identify` as commands: any kind of source, an entry in the audit trail, and perhaps a snapshot."""

from __future__ import annotations

import logging
from concurrent.futures import Future
from typing import NamedTuple

from edgeface_runtime.access import stills
from edgeface_runtime.access.attempt import AttemptOptions
from edgeface_runtime.access.record import Occasion
from edgeface_runtime.common import names
from edgeface_runtime.common.arrays import Image
from edgeface_runtime.common.errors import EdgefaceError, StoreError
from edgeface_runtime.common.files import PathLike
from edgeface_runtime.diagnostics import snapshot
from edgeface_runtime.matching.decision import Decision
from edgeface_runtime.matching.matcher import Matcher
from edgeface_runtime.media.images import read_scaled
from edgeface_runtime.media.setup import CameraSetup
from edgeface_runtime.media.sources import is_still, named_camera
from edgeface_runtime.model.model import Model
from edgeface_runtime.store.audit import STILL
from edgeface_runtime.store.store import Store
from edgeface_runtime.vision.embedding import detector_of
from edgeface_runtime.vision.tracker import View

log = logging.getLogger("edgeface")


class Verdict(NamedTuple):
    decision: Decision
    #: The frame that was judged, if any.
    view: View | None
    was_still: bool


def check(
    loading: Future[Model],
    store_path: PathLike,
    name: str | None,
    source: PathLike | None,
    options: AttemptOptions,
    setup: CameraSetup,
    camera_name: str | None = None,
    snapshot_path: PathLike | None = None,
) -> Verdict:
    """None for `name` identifies."""
    if snapshot_path:
        snapshot.check_path(snapshot_path, source)
    name, camera = None if name is None else names.tidy(name), named_camera(camera_name)
    still = _read_still(source, options, setup)
    if still is None:
        from edgeface_runtime.verifier import Verifier  # It brings in enrolment too, which would slow a still.

        with Verifier(loading.result(), store_path) as verifier:
            attempt = verifier.live.run(name, source, camera, options, setup)
            verdict = Verdict(attempt.finish(), attempt.view, was_still=False)
    else:
        model = loading.result()
        with Store(store_path) as store:
            verdict = _judge_still(Matcher(model, store), name, camera, *still)
    if snapshot_path and verdict.view:
        snapshot.save(snapshot_path, verdict.view, loading.result().metadata)
    return verdict


def _read_still(source: PathLike | None, options: AttemptOptions, setup: CameraSetup) -> tuple[Image, float] | None:
    if source is None or not is_still(source):
        return None
    setup.refuse_still(source)
    if isinstance(options.liveness, str):
        raise EdgefaceError(f"{source} is a still picture, and the {options.liveness} needs a camera")
    return read_scaled(source)


def _judge_still(matcher: Matcher, name: str | None, camera: str | None, pixels: Image, scale: float) -> Verdict:
    face = detector_of(matcher.model).nearest(pixels)
    decision = stills.decide(matcher, name, face, camera, scale)
    try:
        matcher.store.audit.record(Occasion(STILL).entry(decision))
    except StoreError as error:  # A still has no lockout to keep, so a read-only store can still judge it.
        log.warning("the decision is not in the audit trail: %s", error)
    return Verdict(decision, View(pixels, face), was_still=True)
