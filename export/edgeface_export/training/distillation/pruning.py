"""From a wide student to a narrow one that gives nearly the same outputs.

Each residual block loses the inner channels that the others can best stand in for, and its second layer is fitted
again by least squares (He, Zhang and Sun 2017).
"""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from edgeface_export.training.distillation.restoring import set_layer
from edgeface_export.training.distillation.student import Residual, Student

#: The weights that a filter has for each channel.
_TAPS = 9
#: Added to each input's variance, as a share of the mean one.
_RIDGE = 1e-4


def _rows_of(channels: list[int]) -> list[int]:
    return [_TAPS * channel + tap for channel in channels for tap in range(_TAPS)]


def _most_needed(gram: Tensor, moments: Tensor, count: int) -> tuple[list[int], Tensor]:
    """So many channels, and the weights that fit best with them alone, as channels x taps x outputs."""
    channels = list(range(len(gram) // _TAPS))
    while True:
        rows = _rows_of(channels)
        inverse = torch.linalg.inv(gram[rows][:, rows])
        weights = (inverse @ moments[rows]).view(len(channels), _TAPS, -1)
        if len(channels) == count:
            return channels, weights
        own_parts = torch.stack([inverse[own][:, own] for own in torch.arange(len(rows)).view(-1, _TAPS)])
        error_without = (weights * torch.linalg.solve(own_parts, weights)).sum(dim=(1, 2))
        del channels[int(error_without.argmin())]


def _prune_block(wide: Residual, narrow: Residual, given: Tensor) -> None:
    inner = functional.relu(wide.first(given))
    patches = functional.unfold(inner, 3, padding=1).transpose(1, 2).flatten(0, 1)
    wanted = wide.second(inner).permute(0, 2, 3, 1).flatten(0, 2)
    mean_patch = patches.mean(dim=0)
    patches -= mean_patch
    gram = (patches.T @ patches).double()
    gram.diagonal().add_(_RIDGE * gram.diagonal().mean())
    kept, weights = _most_needed(gram, (patches.T @ wanted).double(), narrow.inner)

    first = wide.first.state_dict()
    narrow.first.load_state_dict({name: part[kept] if part.ndim else part for name, part in first.items()})
    bias = wanted.mean(dim=0) - mean_patch[_rows_of(kept)] @ weights.float().flatten(0, 1)
    with set_layer(narrow.second, weights.float().permute(2, 1, 0).flatten(1), bias):
        narrow.second(inner[:, kept])


@torch.no_grad()
def prune(wide: Student, narrow: Student, pictures: Tensor) -> None:
    """The pictures must be like those that it will train on."""
    given = wide.prepare(pictures)
    for block, narrower in zip(wide.blocks, narrow.blocks, strict=True):
        if isinstance(block, Residual) and isinstance(narrower, Residual) and narrower.inner < block.inner:
            _prune_block(block, narrower, given)
        else:
            narrower.load_state_dict(block.state_dict())
        given = block(given)
    narrow.head.load_state_dict(wide.head.state_dict())
