"""Random draws for a batch of pictures, N x C x H x W. Each group of neighbouring pictures gets its own."""

from __future__ import annotations

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

#: So many faces are spoiled alike, as strangers are who share a camera or a kind of glasses.
GROUP = 4


def for_each_picture(by_group: Tensor, batch: Tensor) -> Tensor:
    return by_group.repeat_interleave(GROUP, dim=0)[: len(batch)]


def groups_in(batch: Tensor) -> int:
    return math.ceil(len(batch) / GROUP)


def uniform(batch: Tensor, low: float, high: float) -> Tensor:
    return for_each_picture(torch.empty(groups_in(batch), 1, 1, 1).uniform_(low, high), batch)


def log_uniform(batch: Tensor, low: float, high: float) -> Tensor:
    return uniform(batch, math.log(low), math.log(high)).exp()


def normal(batch: Tensor, deviation: float) -> Tensor:
    return for_each_picture(torch.empty(groups_in(batch), 1, 1, 1).normal_(0, deviation), batch)


def chosen(batch: Tensor, share: float) -> Tensor:
    return uniform(batch, 0, 1) < share


def smooth_noise(batch: Tensor, rows: int, columns: int) -> Tensor:
    """Normal noise on a coarse grid, enlarged to the pictures' size."""
    return for_each_picture(enlarged(torch.randn(groups_in(batch), 1, rows, columns), batch), batch)


def enlarged(coarse: Tensor, batch: Tensor) -> Tensor:
    return resized(coarse, *batch.shape[2:])


def resized(pictures: Tensor, height: int, width: int) -> Tensor:
    """As two matrix products, since `interpolate` works through a large batch one picture at a time."""

    def weights(old: int, new: int) -> Tensor:
        return functional.interpolate(torch.eye(old)[None, None], (new, old), mode="bilinear", antialias=True)[0, 0]

    wider = pictures @ weights(pictures.shape[3], width).T
    return (wider.mT @ weights(pictures.shape[2], height).T).mT.contiguous()


def some_rows(batch: Tensor, share: float) -> Tensor:
    """Of whole groups."""
    groups = torch.randperm(groups_in(batch))[: math.ceil(share * groups_in(batch))]
    return (GROUP * groups[:, None] + torch.arange(GROUP)).flatten()


def change_some(pictures: Tensor, share: float, change: Callable[..., Tensor], *beside: Tensor) -> None:
    """In place. `change` gets those pictures, and their rows of whatever stands beside them."""
    rows = some_rows(pictures, share)
    pictures[rows] = change(pictures[rows], *(tensor[rows] for tensor in beside))
