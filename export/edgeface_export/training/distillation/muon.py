"""The Muon optimiser (Jordan and others 2024), for matrices whose rows are filters of unit length.

PyTorch's own always computes in bfloat16, which takes longer than the rest of a step on a processor that lacks it.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.95
#: The odd quintic that the Newton-Schulz iteration applies to the singular values, and how often.
_LINEAR, _CUBIC, _QUINTIC, _ITERATIONS = 3.4445, -4.775, 2.0315, 5


def orthogonalised(matrix: Tensor, precision: torch.dtype) -> Tensor:
    """With its singular values brought near to 1."""
    x: Tensor = (matrix / matrix.norm().clamp(min=1e-7)).to(precision)
    for _ in range(_ITERATIONS):
        gram = x @ x.T
        higher_terms = gram.addmm(gram, gram, beta=_CUBIC, alpha=_QUINTIC)
        x = x.addmm(higher_terms, x, beta=_LINEAR)
    return x


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: Iterable[Tensor], precision: torch.dtype) -> None:
        super().__init__(matrices, {"lr": 0.0})
        self._precision = precision

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for matrix in group["params"]:
            momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix))
            momentum.lerp_(matrix.grad, 1 - _MOMENTUM)
            ahead = matrix.grad.lerp(momentum, _MOMENTUM)
            matrix.sub_(orthogonalised(ahead, self._precision), alpha=group["lr"])
            # Batch norm undoes any length, so a fixed one keeps the rate's meaning.
            matrix.div_(matrix.norm(dim=1, keepdim=True))
