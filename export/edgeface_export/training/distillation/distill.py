"""`distill`: from unlabelled faces and a teacher to the weights of a compact network."""

from __future__ import annotations

import hashlib
import logging
import math
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from edgeface_export.common.workers import progress_bar
from edgeface_export.datasets.folders import read_loose
from edgeface_export.experts.embedder import Embedder, Scaling
from edgeface_export.experts.expert import fingerprint
from edgeface_export.experts.network import Network
from edgeface_export.experts.recipes import DEFAULT_RECIPE
from edgeface_export.experts.weights import Weights, starter_path
from edgeface_export.training.distillation import checkpoint, teacher
from edgeface_export.training.distillation.checkpoint import Checkpoint
from edgeface_export.training.distillation.course import Course, Plan
from edgeface_export.training.distillation.finishing import HeldOutFaces, finish
from edgeface_export.training.distillation.inventing import Faces
from edgeface_export.training.distillation.restoring import is_wide
from edgeface_export.training.distillation.views import view_of
from edgeface_runtime.common.arrays import Array
from edgeface_runtime.common.errors import DataError
from edgeface_runtime.common.files import PathLike, check_outputs
from edgeface_runtime.media.folders import files_under
from edgeface_runtime.model.thresholds import DEFAULT_FAR

log = logging.getLogger("edgeface")
DEFAULT_STEPS, DEFAULT_BATCH = 12_000, 256
_FEWEST_FACES = 50
#: A fifth of the faces is held out for the thresholds, but no more than so many.
_MOST_HELD_OUT = 1000
_SAVE_SECONDS = 10


@dataclass(frozen=True)
class Distilled:
    weights: str
    #: Those that were trained on.
    faces: int
    held_out: int
    steps: int
    #: The step from which an earlier run went on, or 0.
    resumed_at: int
    device: str
    #: Of the last cycle: about 1 for a network that knows nothing, and 0 for one that equals its teacher.
    loss: float
    #: The share of the held-out faces that its model would refuse.
    unclear: float
    threshold: float
    skipped: list[str]


def distill(
    faces: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    teacher: PathLike = "sface",
    start: PathLike | None = None,
    steps: int = DEFAULT_STEPS,
    batch: int = DEFAULT_BATCH,
    seed: int = 0,
    wide: bool = False,
    scaling: Scaling | None = None,
) -> Distilled:
    """Train the compact network. The same call goes on with a run that was stopped.

    It starts at random, unless `start` is "starter" or a weights file. A `wide` network is slower, until a later run
    starts from it and prunes it.
    """
    plan = Plan(steps, batch, seed, wide)
    folders = [Path(faces)] if isinstance(faces, (str, os.PathLike)) else [Path(folder) for folder in faces]
    start_file = starter_path(DEFAULT_RECIPE) if start == "starter" else start
    check_outputs([output, checkpoint.path_for(output)], [teacher, start_file])
    files = [file for folder in folders for file in files_under(folder, follow_links=True)]
    _check_enough(len(files), "files")
    embedder = Embedder(teacher, scaling)
    earlier = Weights.with_network(start_file) if start_file else None
    network = earlier.network if earlier else None
    if network and network.size - 1 != len(embedder.signature):
        raise DataError(f"{start}: its teacher gave {network.size - 1} numbers a face, unlike this one")
    if network and wide and not is_wide(network.arrays):
        raise DataError(f"{start}: its network is not a wide one, so leave out --wide")

    found = read_loose(files, view_of)
    rows = found.distinct
    _check_enough(len(rows), "different pictures with a face")
    held_rows, trained_rows = _split(rows, found.digests)
    records = found.data[np.sort(trained_rows)]
    held_records = found.data[held_rows]
    held_out = HeldOutFaces.of(held_records, embedder.vectors(held_records["pixels"]))

    digests = [found.digests[row] for row in rows]
    origin = fingerprint(network.kind, network.arrays, aligned=False) if network else None
    sources = {"pictures": _digest(digests), "teacher": embedder.fingerprint, "start": origin}
    saved = Checkpoint(output, sources | {"steps": steps, "batch": batch, "seed": seed, "width": wide})
    course, resumed_at = _train(records, embedder, network, plan, saved)

    log.info("quantising the network and measuring its thresholds")
    weights = finish(course.student, records, held_out, seed)
    choice = f"a network distilled from {len(records)} faces, in {steps} steps of {batch}"
    if earlier:
        choice += ", starting from an earlier one"
        weights = weights.having_seen(earlier.seen)
    weights.describing(training={"choice": choice, "pictures": len(records)}).having_seen(digests).save(output)
    saved.path.unlink()
    return Distilled(
        weights=str(output),
        faces=len(records),
        held_out=len(held_records),
        steps=steps,
        resumed_at=resumed_at,
        device=course.device.type,
        loss=course.loss,
        unclear=held_out.unclear_share(weights),
        threshold=weights.about.thresholds.default.at(DEFAULT_FAR),
        skipped=found.skipped,
    )


def _check_enough(count: int, what: str) -> None:
    if count < _FEWEST_FACES:
        raise DataError(f"distillation needs {_FEWEST_FACES} faces, and thousands to do well; found {count} {what}")


def _split(rows: Array, digests: list[str]) -> list[Array]:
    """The held-out rows and the others. They go by content, so that a later run holds out the same pictures."""
    by_digest = np.array(sorted(rows, key=digests.__getitem__))
    return np.split(by_digest, [min(len(rows) // 5, _MOST_HELD_OUT)])


def _digest(digests: list[str]) -> str:
    return hashlib.sha256("".join(digests).encode()).hexdigest()


def _train(
    records: Array, embedder: Embedder, start: Network | None, plan: Plan, saved: Checkpoint
) -> tuple[Course, int]:
    """The finished course, and the step at which it was taken up."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    earlier = saved.load(device)
    with device:
        real = Faces.of(records)
    label = teacher.for_device(embedder, real.views)
    vectors: Tensor = earlier["vectors"] if earlier else teacher.label_all(label, real.views, plan.batch)
    course = Course(real, vectors, label, plan)
    if start:
        course.start_from(start)
    if earlier:
        course.resume(earlier["course"])
        log.info("going on from step %d of %d", course.step, plan.steps)
    else:
        log.info("starting to train; the first steps can take minutes")

    first_step, last_save = course.step, -math.inf
    with progress_bar(f"training on the {'GPU' if vectors.is_cuda else 'CPU'}", plan.steps, course.step) as bar:
        while course.step < plan.steps:
            course.cycle()
            if not math.isfinite(course.loss):
                raise DataError(f"training broke down at step {course.step}; check that the teacher gives numbers")
            if course.step == plan.steps or time.monotonic() - last_save > _SAVE_SECONDS:
                saved.save(vectors=vectors, course=course.state())
                last_save = time.monotonic()
            bar.set_postfix_str(f"loss {course.loss:.3f}", refresh=False)
            bar.update(course.step - bar.n)
    return course, first_step
