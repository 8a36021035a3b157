"""From the teacher's vectors to what the network is asked for."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

#: 0 leaves the teacher's directions as they are, and 1 gives each the same variance.
WHITENING = 0.5
#: Added to each direction's variance, as a share of the mean one, so that the weakest are not blown up.
_RIDGE = 0.5


def sureness(vectors: Tensor, usual_length: Tensor) -> Tensor:
    """An embedder gives shorter vectors for profiles, sunglasses and blur."""
    lengths: Tensor = vectors.norm(dim=1, keepdim=True)
    return (lengths / usual_length).clamp(max=1)


class Targets:
    """Centred, partly whitened, and with a mean variance of 1. A face of which the teacher is unsure is shorter."""

    def __init__(self, vectors: Tensor) -> None:
        """`vectors` are the teacher's for the real faces."""
        directions = functional.normalize(vectors)
        self._usual_length = vectors.norm(dim=1).median()
        self._mean = directions.mean(dim=0)
        variances, axes = torch.linalg.eigh(directions.T.cov())
        self._matrix = axes * (variances + _RIDGE * variances.mean()) ** (-WHITENING / 2) @ axes.T

    def __call__(self, vectors: Tensor) -> Tensor:
        whitened = (functional.normalize(vectors) - self._mean) @ self._matrix
        length: float = vectors.shape[1] ** 0.5
        return functional.normalize(whitened) * sureness(vectors, self._usual_length) * length
