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
from edgeface_export.training.distillation.student import Student

Lesson = TypeVar("Lesson", proposer.Lesson, landmarker.Lesson)
#: Tiles or patches a step.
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
    optimiser = Optimiser(student, muon_rate(steps, batch=128), torch.float32)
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
    np.savez_compressed(output, allow_pickle=False, **quantised(student, whole.pictures))


def train_proposer(labels: Path, steps: int, output: Path) -> None:
    stock = _stock(labels)
    _train(proposer.student(), partial(proposer.lesson, stock), proposer.loss, _TILES, steps, output)


def train_landmarker(labels: Path, steps: int, output: Path) -> None:
    stock = _stock(labels)
    stock.decoys = landmarker.hardest_first(stock.decoys)
    _train(landmarker.student(), partial(landmarker.lesson, stock), landmarker.loss, _PATCHES, steps, output)
