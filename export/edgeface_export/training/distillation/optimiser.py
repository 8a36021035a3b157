"""How every student learns: Muon on its matrices and Adam on the rest, at rates that warm up and then fall to zero."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from edgeface_export.training.distillation.muon import Muon
from edgeface_export.training.distillation.student import Student

#: Muon's rate for a run of so many steps and batches of that size, which is also the most.
_MUON_RATE, _AT_STEPS, _AT_BATCH = 0.04, 1200, 128
_ADAM_RATE, _WARM_UP = 0.01, 0.02


def muon_rate(steps: int, batch: int) -> float:
    """Lower for a longer run, and a little higher for a larger batch."""
    factor: float = (_AT_STEPS / steps) ** 0.5 * (batch / _AT_BATCH) ** 0.25
    return _MUON_RATE * min(1.0, factor)


class Optimiser:
    def __init__(self, student: Student, rate: float, precision: torch.dtype) -> None:
        """`rate` is Muon's."""
        matrices = [layer.matrix for layer in student.layers]
        others = [parameter for parameter in student.parameters() if parameter.ndim == 1]
        self._parts = (Muon(matrices, precision), torch.optim.Adam(others, betas=(0.9, 0.99), fused=True))
        self._rates = [rate, _ADAM_RATE]

    def slow_to(self, share: float) -> None:
        self._rates = [share * rate for rate in self._rates]

    def state(self) -> list[dict[str, Any]]:
        return [part.state_dict() for part in self._parts]

    def resume(self, state: list[dict[str, Any]]) -> None:
        for part, own in zip(self._parts, state, strict=True):
            part.load_state_dict(own)

    def step(self, loss: Tensor, progress: float) -> None:
        """`progress` runs from 0 to 1."""
        schedule = min(progress / _WARM_UP, 1 - progress)
        loss.backward()  # type: ignore[no-untyped-call]
        for part, rate in zip(self._parts, self._rates, strict=True):
            part.param_groups[0]["lr"] = rate * schedule
            part.step()
            part.zero_grad()
