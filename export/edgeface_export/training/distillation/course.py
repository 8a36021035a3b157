"""The training itself, in cycles: invent some faces, and learn from spoiled forms of those and of earlier ones."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from edgeface_export.common.settings import Settings
from edgeface_export.common.workers import with_progress
from edgeface_export.experts.network import Network
from edgeface_export.training.distillation.chance import GROUP
from edgeface_export.training.distillation.inventing import Faces
from edgeface_export.training.distillation.optimiser import Optimiser, muon_rate
from edgeface_export.training.distillation.pool import Pool
from edgeface_export.training.distillation.pruning import prune
from edgeface_export.training.distillation.restoring import is_wide, restore
from edgeface_export.training.distillation.spoiling import Spoiled, spoil
from edgeface_export.training.distillation.student import COMPACT, WIDE, Student
from edgeface_export.training.distillation.teacher import Teacher
from edgeface_runtime.common.errors import DataError
from edgeface_runtime.common.validation import require

_STEPS_A_CYCLE = 32
#: So many batches are spoiled in one go, which is faster.
_SPOILED_AT_ONCE = 4
#: A trained network gets this share of the usual rates, and Muon at most this rate, so that a short run forgets little.
_GENTLER, _MOST_WHEN_TRAINED = 0.6, 0.0035
_COVER_WEIGHT, _BIAS_WEIGHT = 0.1, 1.0
#: So many spoiled faces show an earlier network's batch norms what is usual.
_RESTORING_FACES = 1024
#: A network's mean cosine with the targets is about 0.7 with its own teacher, and 0 with another.
_KNOWS_TEACHER = 0.1


@dataclass(frozen=True)
class Plan:
    steps: int
    batch: int
    seed: int
    wide: bool

    def __post_init__(self) -> None:
        require(self.steps >= 1, "steps", "must be at least 1")
        require(8 <= self.batch <= 4096, "batch", "must be from 8 to 4096")
        require(self.batch % GROUP == 0, "batch", f"must be a multiple of {GROUP}")
        Settings(seed=self.seed)

    @property
    def muon_rate(self) -> float:
        return muon_rate(self.steps, self.batch)


def _has_bfloat16(device: torch.device) -> bool:
    """Elsewhere it is emulated, and slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported())


def squared_bias(errors: Tensor) -> Tensor:
    """The error that faces have in common because they were spoiled alike. It is what makes strangers match."""
    groups = torch.unflatten(errors, 0, (-1, GROUP))
    products_of_pairs = groups.sum(dim=1).square() - groups.square().sum(dim=1)
    return products_of_pairs.mean() / (GROUP * (GROUP - 1))


class Course:
    """A cycle depends only on the seed and the step, so a run that is resumed ends as an unbroken one would."""

    def __init__(self, real: Faces, vectors: Tensor, teacher: Teacher, plan: Plan) -> None:
        """`vectors` are the teacher's for the real faces. Everything runs on their device."""
        self.device, self._plan = vectors.device, plan
        self.step = 0
        #: The last cycle's mean squared error.
        self.loss = 1.0
        torch.manual_seed(plan.seed)
        self._pool = Pool(real, vectors, teacher, plan.batch, math.ceil(plan.steps / _STEPS_A_CYCLE))
        with self.device:
            self.student = Student(vectors.shape[1] + 1, WIDE if plan.wide else COMPACT)
        self._bfloat16 = _has_bfloat16(self.device)
        self._optimiser = Optimiser(self.student, plan.muon_rate, torch.bfloat16 if self._bfloat16 else torch.float32)

    def start_from(self, network: Network) -> None:
        self._optimiser.slow_to(min(_GENTLER, _MOST_WHEN_TRAINED / self._plan.muon_rate))
        faces, targets = self._pool.draw(_RESTORING_FACES)
        with self.device:
            pictures = spoil(faces).pictures
            earlier = Student(network.size, WIDE if is_wide(network.arrays) else COMPACT)
            vectors = restore(earlier, network.arrays, pictures)[:, :-1]
        if functional.cosine_similarity(vectors, targets).mean() < _KNOWS_TEACHER:
            raise DataError("the network of --start did not learn from this teacher; give its own with --teacher")
        with self.device:
            prune(earlier, self.student, pictures)

    def state(self) -> dict[str, Any]:
        optimisers = self._optimiser.state()
        return {"step": self.step, "loss": self.loss, "student": self.student.state_dict(), "optimisers": optimisers}

    def resume(self, state: dict[str, Any]) -> None:
        self.step, self.loss = state["step"], state["loss"]
        self.student.load_state_dict(state["student"])
        self._optimiser.resume(state["optimisers"])
        if self.step < self._plan.steps:
            next_cycle = self.step // _STEPS_A_CYCLE
            for cycle in with_progress(range(next_cycle)[-self._pool.kept_cycles :], "inventing its faces again"):
                self._open(cycle)

    def cycle(self) -> None:
        self._open(self.step // _STEPS_A_CYCLE)
        batches = islice(self._batches(), min(_STEPS_A_CYCLE, self._plan.steps - self.step))
        self.loss = float(torch.stack([self._learn(spoiled, targets) for spoiled, targets in batches]).mean())

    def _open(self, cycle: int) -> None:
        torch.manual_seed(hash((self._plan.seed, cycle)))
        self._pool.renew(cycle)

    def _batches(self) -> Iterator[tuple[Spoiled, Tensor]]:
        batch = self._plan.batch
        while True:
            faces, targets = self._pool.draw(_SPOILED_AT_ONCE * batch)
            with self.device:
                pictures, covered = spoil(faces)
            for start in range(0, len(targets), batch):
                rows = slice(start, start + batch)
                yield Spoiled(pictures[rows], covered[rows]), targets[rows]

    def _losses(self, pictures: Tensor, covered: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs are left unnormalised, so the least error for a face that says little is a short vector."""
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self._bfloat16):
            vectors, cover_logits = self.student(pictures).split([targets.shape[1], 1], dim=1)
        error = functional.mse_loss(vectors, targets)
        cover_error = functional.binary_cross_entropy_with_logits(cover_logits, covered)
        loss = error + _BIAS_WEIGHT * squared_bias(vectors - targets) + _COVER_WEIGHT * cover_error
        return loss, error.detach()

    def _learn(self, spoiled: Spoiled, targets: Tensor) -> Tensor:
        loss, error = self._losses(spoiled.pictures, spoiled.covered, targets)
        self._optimiser.step(loss, progress=(self.step + 0.5) / self._plan.steps)
        self.step += 1
        return error
