"""A typical face in three dimensions: enough to turn a picture a little, and to light it from elsewhere."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from edgeface_export.training.distillation.chance import (
    chosen,
    for_each_picture,
    groups_in,
    normal,
    uniform,
)

#: The distances towards the lamp at which something may stand in its way.
_SHADOW_STEPS = (4, 8, 14, 22, 34)
#: The typical landmarks' mean depth, about which a head seems to turn once its picture is aligned.
_PIVOT = -5
#: So many faces share one lamp, since casting its shadows is most of the cost.
_FACES_A_LAMP = 16


def _bump(x: Tensor, y: Tensor, width: float, height: float) -> Tensor:
    return torch.exp(-((x / width) ** 2 + (y / height) ** 2) / 2)


def depth(places: Tensor) -> Tensor:
    """Towards the camera, in pixels."""
    x, y = places[:, :1].abs(), places[:, 1:]
    head = -(x.clamp(max=75) ** 2) / 110 - (y - 80) ** 2 / 400
    nose = 21 * _bump(x, torch.where(y < 89, y - 89, 3.5 * (y - 89)), 8.5, 19)
    sockets = -7 * _bump(x - 25, y - 59, 14, 8)
    lips = 5 * _bump(x, y - 118, 18, 7)
    return head + nose + sockets + lips


def turn(places: Tensor) -> Tensor:
    """How far from each place to look, to see the head turned and nodded."""
    yaw, pitch = normal(places, 0.2), normal(places, 0.15)
    height = depth(places) - _PIVOT
    sideways = places[:, :1] * (1 / yaw.cos() - 1) - height * yaw.tan()
    return torch.cat([sideways, -height * pitch.tan()], dim=1)


def _shading(places: Tensor, spacing: float) -> Tensor:
    """One lamp for each of the grids, with the shadows that it casts, and some light from all around."""

    def by_lamp(low: float, high: float) -> Tensor:
        return torch.empty(len(places), 1, 1, 1).uniform_(low, high)

    azimuth, elevation = by_lamp(-1.3, 1.3), by_lamp(-0.7, 1.15)
    softness, ambient = 2 ** by_lamp(-1, 2), 2 ** by_lamp(-4.6, -0.5)
    across = torch.cat([azimuth.sin() * elevation.cos(), -elevation.sin()], dim=1)
    towards = azimuth.cos() * elevation.cos()
    relief = by_lamp(0.7, 1.25)
    height = relief * depth(places)

    down, sideways = torch.gradient(height, spacing=spacing, dim=(2, 3))
    slope = torch.cat([sideways, down], dim=1)
    facing = (towards - (slope * across).sum(dim=1, keepdim=True)) / (1 + sideways**2 + down**2).sqrt()
    clearances = [height + step * towards - relief * depth(places + step * across) for step in _SHADOW_STEPS]
    lit = torch.sigmoid(torch.stack(clearances).amin(dim=0) / softness + 1)
    shading = facing.clamp(min=0) * lit + ambient
    return shading / shading.mean(dim=(2, 3), keepdim=True)


def relit(pictures: Tensor, on_face: Tensor, grid: Tensor) -> Tensor:
    """`on_face` is each pixel's place on the typical face, and `grid` the even grid of places that covers it."""
    corner, far_corner = grid[:, :1, :1], grid[:, -1:, -1:]
    lamps = _shading(grid.expand(len(pictures) // _FACES_A_LAMP + 1, -1, -1, -1), spacing=2)
    lookup = ((on_face - corner) / (far_corner - corner) * 2 - 1).permute(0, 2, 3, 1)
    own = lamps[for_each_picture(torch.randint(len(lamps), (groups_in(pictures),)), pictures)]
    shading = functional.grid_sample(own, lookup, padding_mode="border", align_corners=True)
    shine = chosen(pictures, 0.3) * uniform(pictures, 0, 0.3) * (shading - 1.15).clamp(min=0)
    return pictures * shading ** uniform(pictures, 0.45, 1) + shine
