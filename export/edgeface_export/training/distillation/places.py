"""Places on a face, in pixels of the papers' crop, with x counted from the middle. A tensor of them is N x 2 x H x W.

The eyes lie at x = -29 and 29 on row 58, the tip of the nose on row 90, and the mouth on row 119.
"""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from edgeface_export.training.distillation.views import CROP_TO_VIEW, VIEW
from edgeface_runtime.common.arrays import Array
from edgeface_runtime.vision.alignment import PAPERS

_MIDDLE = (PAPERS.width - 1) / 2
#: How far a landmark's pull reaches.
_REACH = 20


def as_tensor(in_crop: Array) -> Tensor:
    """From complex points of the crop, of any shape, to x and y along a new first axis."""
    return torch.stack([torch.tensor(in_crop.real - _MIDDLE), torch.tensor(in_crop.imag)]).float()


def of_view(in_view: Array) -> Tensor:
    return as_tensor((in_view - CROP_TO_VIEW.b) / CROP_TO_VIEW.a)


def sample(views: Tensor, places: Tensor, mode: str = "bilinear") -> Tensor:
    """The views' pixels at those places. Beyond the edge, the edge repeats."""
    scale, origin = CROP_TO_VIEW.a, CROP_TO_VIEW.a * _MIDDLE + CROP_TO_VIEW.b
    x, y = places[:, 0], places[:, 1]
    columns = scale.real * x - scale.imag * y + origin.real
    rows = scale.imag * x + scale.real * y + origin.imag
    grid = torch.stack([columns / (VIEW.width - 1), rows / (VIEW.height - 1)], dim=-1) * 2 - 1
    return functional.grid_sample(views, grid, mode, "border", align_corners=True)


def pull(grid: Tensor, moves: Tensor) -> Tensor:
    """How each place of a grid, 2 x H x W, moves along with the five landmarks, whose moves are N x 2 x 5."""
    distances = (grid[..., None] - as_tensor(PAPERS.landmarks)[:, None, None]).square().sum(dim=0)
    shares = torch.softmax(-distances / (2 * _REACH**2), dim=-1)
    return torch.einsum("hwk,nck->nchw", shares, moves)
