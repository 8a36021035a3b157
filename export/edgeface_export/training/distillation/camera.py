"""What light, a lens and a sensor do to pictures from 0 to 1, at random."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from edgeface_export.estimators.dct import dct_basis
from edgeface_export.training.distillation.chance import (
    chosen,
    enlarged,
    log_uniform,
    normal,
    resized,
    smooth_noise,
    uniform,
)

_BLOCK = 8


def uneven_light(pictures: Tensor) -> Tensor:
    return pictures * (smooth_noise(pictures, 3, 3) * uniform(pictures, 0, 0.6)).exp()


def hard_shadow(pictures: Tensor) -> Tensor:
    shade = torch.sigmoid((smooth_noise(pictures, 4, 3) + normal(pictures, 0.3)) / log_uniform(pictures, 0.02, 0.3))
    return pictures * (1 - shade * uniform(pictures, 0.2, 0.75))


def exposed(pictures: Tensor) -> Tensor:
    """Another exposure and tone curve, which may clip the highlights or the shadows, or add haze."""
    level = torch.where(chosen(pictures, 0.12), uniform(pictures, 0.65, 0.95), uniform(pictures, 0.3, 0.6))
    curved = pictures.clamp(min=1e-4) ** normal(pictures, 0.3).exp()
    scaled = curved * level / curved.mean(dim=(2, 3), keepdim=True)
    black = chosen(pictures, 0.3) * uniform(pictures, -0.5, 0.15)
    return ((scaled - black) / (1 - black)).clamp(0, 1)


def infrared(pictures: Tensor) -> Tensor:
    """A lamp beside the lens: flat, pale skin that darkens towards the edge of the face."""
    rows, columns = (torch.linspace(-1, 1, size) for size in pictures.shape[2:])
    fall_off = torch.exp(-(rows[:, None] ** 2 / 2 + columns**2) * uniform(pictures, 0.2, 1.2))
    return pictures.clamp(min=1e-4) ** uniform(pictures, 0.35, 0.8) * fall_off


def _blurred(pictures: Tensor, down: Tensor, sideways: Tensor) -> Tensor:
    def gaussian(size: int, deviation: Tensor) -> Tensor:
        gaps = torch.arange(size)[:, None] - torch.arange(size)
        return torch.softmax(-((gaps / deviation) ** 2) / 2, dim=-1)

    return gaussian(pictures.shape[2], down) @ pictures @ gaussian(pictures.shape[3], sideways).mT


def out_of_focus(pictures: Tensor) -> Tensor:
    """Or in motion, where the blur is longer one way."""
    deviation, stretch = log_uniform(pictures, 0.4, 1.9), normal(pictures, 0.4).exp()
    return _blurred(pictures, deviation / stretch, deviation * stretch)


def sharpened(pictures: Tensor) -> Tensor:
    deviation = uniform(pictures, 0.5, 1.5)
    return pictures + (pictures - _blurred(pictures, deviation, deviation)) * uniform(pictures, 0, 1.5)


def noisy(pictures: Tensor) -> Tensor:
    contrast = pictures.std(dim=(2, 3), keepdim=True)
    return pictures + torch.randn_like(pictures) * contrast * log_uniform(pictures, 0.02, 0.4)


def _compressed(pictures: Tensor) -> Tensor:
    """JPEG's loss: each block's DCT is rounded, the finer terms more coarsely."""
    basis = torch.tensor(dct_basis(_BLOCK, _BLOCK), dtype=torch.float32)
    transform = torch.kron(basis, basis)
    coarseness = 1 + (torch.arange(_BLOCK)[:, None] + torch.arange(_BLOCK)).flatten() / 2
    steps = coarseness * log_uniform(pictures, 0.004, 0.12)
    blocks = functional.pixel_unshuffle(pictures, _BLOCK).permute(0, 2, 3, 1)
    rounded = (blocks @ transform.T / steps).round() * steps
    return functional.pixel_shuffle((rounded @ transform).permute(0, 3, 1, 2), _BLOCK)


def few_pixels(pictures: Tensor) -> Tensor:
    """A face that was 24 to 80 pixels wide, with that camera's noise and compression."""
    blocks = int(torch.randint(3, 11, ()))
    small = resized(pictures, _BLOCK * (blocks + 1), _BLOCK * blocks)
    small = torch.where(chosen(small, 0.4), noisy(small), small)
    return enlarged(_compressed(small), pictures)
