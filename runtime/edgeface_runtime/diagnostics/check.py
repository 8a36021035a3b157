"""`verify` and `identify` as commands: any kind of source, an entry in the audit trail, and perhaps a snapshot."""

from __future__ import annotations

import logging
from collections.abc import Callable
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
from edgeface_runtime.media.images import read_scaled
from edgeface_runtime.media.setup import CameraSetup
from edgeface_runtime.media.sources import is_still, named_camera
from edgeface_runtime.store.audit import STILL
from edgeface_runtime.verifier import Verifier
from edgeface_runtime.vision.tracker import View

log = logging.getLogger("edgeface")


class Verdict(NamedTuple):
    decision: Decision
    was_still: bool


def check(
    open_verifier: Callable[[], Verifier],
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
    with open_verifier() as verifier:
        view: View | None
        if still is not None:
            pixels, scale = still
            view = View(pixels, verifier.detector.nearest(pixels))
            verdict = Verdict(stills.decide(verifier.matcher, name, view.face, camera, scale), was_still=True)
            _record_still(verifier, verdict.decision)
        else:
            attempt = verifier.live.run(name, source, camera, options, setup)
            verdict, view = Verdict(attempt.finish(), was_still=False), attempt.view
        if snapshot_path and view:
            snapshot.save(snapshot_path, view, verifier.model.metadata)
    return verdict


def _read_still(source: PathLike | None, options: AttemptOptions, setup: CameraSetup) -> tuple[Image, float] | None:
    if source is None or not is_still(source):
        return None
    setup.refuse_still(source)
    if isinstance(options.liveness, str):
        raise EdgefaceError(f"{source} is a still picture, and the {options.liveness} needs a camera")
    return read_scaled(source)


def _record_still(verifier: Verifier, decision: Decision) -> None:
    try:
        verifier.store.audit.record(Occasion(STILL).entry(decision))
    except StoreError as error:  # A still has no lockout to keep, so a read-only store can still judge it.
        log.warning("the decision is not in the audit trail: %s", error)
