"""Training each of the detector's networks, to the arrays that `graph/detector.py` runs."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from edgeface_export.common.workers import progress_bar
from edgeface_export.training.distillation.detector import landmarker, proposer
from edgeface_export.training.distillation.detector.clutter import clutter
from edgeface_export.training.distillation.detector.labels import read_examples
from edgeface_export.training.distillation.detector.staging import Stock
from edgeface_export.training.distillation.optimiser import Optimiser, muon_rate
from edgeface_export.training.distillation.quantising import quantised
from edgeface_export.training.distillation.restoring import restore
from edgeface_export.training.distillation.student import Student
from edgeface_runtime.common.files import check_outputs, replacing

Lesson = TypeVar("Lesson", proposer.Lesson, landmarker.Lesson)
#: Tiles or patches a step. Either way a step has room for 128 faces.
_TILES, _PATCHES = 32, 128
#: So many steps' lessons are made in one go, which is faster.
_STEPS_A_LESSON = 8


def _stock(labels: Path) -> Stock:
    torch.manual_seed(0)
    rng, faces = np.random.default_rng(0), read_examples(labels)
    return Stock(faces, clutter(faces, rng), rng)


def _train(
    student: Student,
    lesson: Callable[[int], Lesson],
    loss: Callable[[Tensor, Lesson], Tensor],
    batch: int,
    steps: int,
    output: Path,
) -> None:
    optimiser = Optimiser(student, muon_rate(steps, _PATCHES), torch.float32)
    usual_loss = 0.0
    with progress_bar("training", steps) as bar:
        for step in range(steps):
            if step % _STEPS_A_LESSON == 0:
                whole = lesson(_STEPS_A_LESSON * batch)
            taught = type(whole)(*(part[step % _STEPS_A_LESSON :: _STEPS_A_LESSON] for part in whole))
            error = loss(student(taught.pictures), taught)
            optimiser.step(error, progress=(step + 0.5) / steps)
            usual_loss += (error.item() - usual_loss) / min(step + 1, 200)
            bar.set_postfix_str(f"loss {usual_loss:.3f}", refresh=False)
            bar.update()
    with replacing(output) as partial_file, open(partial_file, "wb") as file:
        np.savez_compressed(file, **quantised(student, whole.pictures))  # type: ignore[arg-type]


def train_proposer(labels: Path, steps: int, output: Path) -> None:
    check_outputs([output], [labels])
    stock = _stock(labels)
    _train(proposer.student(), partial(proposer.lesson, stock), proposer.loss, _TILES, steps, output)


def train_landmarker(labels: Path, steps: int, output: Path, start: Path | None = None) -> None:
    check_outputs([output], [labels])
    earlier = dict(np.load(start)) if start else None
    stock, student = _stock(labels), landmarker.student()
    stock.decoys = landmarker.hardest_first(stock.decoys)
    lesson = partial(landmarker.lesson, stock)
    if earlier:
        restore(student, earlier, lesson(_STEPS_A_LESSON * _PATCHES).pictures)
    _train(student, lesson, landmarker.loss, _PATCHES, steps, output)
