"""Random draws for a batch of pictures, N x C x H x W. Each picture gets its own."""

from __future__ import annotations

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional


def uniform(batch: Tensor, low: float, high: float) -> Tensor:
    return low + (high - low) * torch.rand(len(batch), 1, 1, 1)


def log_uniform(batch: Tensor, low: float, high: float) -> Tensor:
    return uniform(batch, math.log(low), math.log(high)).exp()


def normal(batch: Tensor, deviation: float) -> Tensor:
    return deviation * torch.randn(len(batch), 1, 1, 1)


def chosen(batch: Tensor, share: float) -> Tensor:
    return uniform(batch, 0, 1) < share


def smooth_noise(batch: Tensor, rows: int, columns: int) -> Tensor:
    """Normal noise on a coarse grid, enlarged to the pictures' size."""
    return enlarged(torch.randn(len(batch), 1, rows, columns), batch)


def enlarged(coarse: Tensor, batch: Tensor) -> Tensor:
    return resized(coarse, *batch.shape[2:])


def resized(pictures: Tensor, height: int, width: int) -> Tensor:
    """As two matrix products, since `interpolate` works through a large batch one picture at a time."""

    def weights(old: int, new: int) -> Tensor:
        return functional.interpolate(torch.eye(old)[None, None], (new, old), mode="bilinear", antialias=True)[0, 0]

    wider = pictures @ weights(pictures.shape[3], width).T
    return (wider.mT @ weights(pictures.shape[2], height).T).mT.contiguous()


def some_rows(batch: Tensor, share: float) -> Tensor:
    return torch.randperm(len(batch))[: math.ceil(share * len(batch))]


def change_some(pictures: Tensor, share: float, change: Callable[..., Tensor], *beside: Tensor) -> None:
    """In place. `change` gets those pictures, and their rows of whatever stands beside them."""
    rows = some_rows(pictures, share)
    pictures[rows] = change(pictures[rows], *(tensor[rows] for tensor in beside))
