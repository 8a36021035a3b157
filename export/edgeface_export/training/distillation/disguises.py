"""Things that people wear or hold, drawn at random. Each takes pictures from 0 to 1, and their pixels' places.

Eye patches and bars before the camera are left out on purpose: the benchmarks try them as unseen kinds.
"""

from __future__ import annotations

import math

import torch
from torch import Tensor

from edgeface_export.training.distillation.chance import chosen, log_uniform, normal, smooth_noise, uniform

_STROKES = 5


def _inside(distance: Tensor, softness: float | Tensor = 0.6) -> Tensor:
    """From 1 where the distance is negative to 0 where it is positive."""
    return torch.sigmoid(-distance / softness)


def _cloth(pictures: Tensor, on_face: Tensor) -> Tensor:
    """Plain, folded, striped or patterned, from black to white."""
    folds = smooth_noise(pictures, 9, 3) * uniform(pictures, 0, 0.2)
    pattern = smooth_noise(pictures, 24, 20) * uniform(pictures, -0.5, 0.4).clamp(min=0)
    phase = on_face[:, :1] * normal(pictures, 0.3) + on_face[:, 1:] * normal(pictures, 0.5)
    stripes = phase.sin() * uniform(pictures, -0.6, 0.3).clamp(min=0)
    return uniform(pictures, 0.1, 1) ** 2 * (1 + folds + pattern + stripes).clamp(min=0)


def _lenses(x: Tensor, y: Tensor, least_height: float, most_height: float) -> Tensor:
    """The distance from the rim of a lens, which is between round and oblong."""
    width, height, corners = uniform(x, 19, 27), uniform(x, least_height, most_height), uniform(x, 2, 4.5)
    sideways = x.abs() - width - uniform(x, 4, 8)
    down = y - uniform(x, 57, 65) + sideways * normal(x, 0.07)
    radius = ((sideways / width).abs() ** corners + (down / height).abs() ** corners) ** (1 / corners)
    return (radius - 1) * height


def _framed(pictures: Tensor, x: Tensor, y: Tensor, rim: Tensor) -> Tensor:
    thickness = uniform(x, 0.4, 3.2)
    bar = _inside((y - uniform(x, 52, 58)).abs() - thickness) * _inside(-rim) * _inside(x.abs() - 66)
    ring = _inside(rim.abs() - thickness) * (1 - chosen(x, 0.25) * _inside(62 - y, 3) * 0.8)
    grey = torch.where(chosen(x, 0.75), uniform(x, 0, 0.2), uniform(x, 0.2, 1))
    return pictures.lerp(grey, torch.maximum(ring, bar))


def _glare(pictures: Tensor, share: float) -> Tensor:
    """Windows, screens and lamps, mirrored in a lens."""
    patches = _inside(uniform(pictures, 0.2, 1.4) - smooth_noise(pictures, 16, 14), 0.12)
    return patches * chosen(pictures, share) * uniform(pictures, 0.1, 0.9)


def glasses(pictures: Tensor, on_face: Tensor) -> Tensor:
    x, y = on_face.chunk(2, dim=1)
    rim = _lenses(x, y, 10, 20)
    through = (pictures * uniform(x, 0.75, 1.1)).lerp(pictures.new_ones(()), _glare(pictures, 0.4))
    return _framed(pictures.lerp(through, _inside(rim)), x, y, rim)


def sunglasses(pictures: Tensor, on_face: Tensor) -> Tensor:
    x, y = on_face.chunk(2, dim=1)
    rim = _lenses(x, y, 13, 25)
    tint = uniform(x, 0, 0.5) ** 2 * (1 + (y - 60) * uniform(x, 0, 0.03))
    through = pictures * uniform(x, -0.3, 0.2).clamp(min=0) + tint + 0.6 * _glare(pictures, 0.4)
    return _framed(pictures.lerp(through, _inside(rim)), x, y, rim)


def mask(pictures: Tensor, on_face: Tensor) -> Tensor:
    """Or a scarf that is pulled up: from the bridge of the nose, or from below it."""
    x, y = on_face.chunk(2, dim=1)
    top = uniform(x, 66, 100) + (x.abs() / 50) ** uniform(x, 1, 2) * uniform(x, -6, 20) + x * normal(x, 0.04)
    side = uniform(x, 46, 80) - (y - 100).clamp(min=0) ** 2 * uniform(x, 0, 0.01)
    return pictures.lerp(_cloth(pictures, on_face), _inside(top - y) * _inside(x.abs() - side))


def hat(pictures: Tensor, on_face: Tensor) -> Tensor:
    """Or a fringe, with the shadow that it casts."""
    x, y = on_face.chunk(2, dim=1)
    strands = smooth_noise(pictures, 3, 28) * uniform(x, -6, 7).clamp(min=0)
    edge = uniform(x, 18, 50) + x**2 * uniform(x, -0.002, 0.006) + x * normal(x, 0.12) + strands
    shadow = 1 - uniform(x, 0, 0.7) * _inside(y - edge - uniform(x, 0, 25), 5)
    return (pictures * shadow).lerp(_cloth(pictures, on_face), _inside(y - edge))


def hood(pictures: Tensor, on_face: Tensor) -> Tensor:
    """Or a headscarf, long hair, or another background."""
    x, y = on_face.chunk(2, dim=1)
    radius = (((x - normal(x, 3)) / uniform(x, 50, 66)) ** 2 + ((y - 82) / uniform(x, 58, 85)) ** 2).sqrt()
    return pictures.lerp(_cloth(pictures, on_face), _inside(1 - radius, log_uniform(x, 0.01, 0.06)))


def beard(pictures: Tensor, on_face: Tensor) -> Tensor:
    x, y = on_face.chunk(2, dim=1)
    top = uniform(x, 100, 108) - x**2 * uniform(x, -0.004, 0.008)
    lips = ((x / uniform(x, 20, 28)) ** 2 + ((y - 120) / uniform(x, 5, 10)) ** 2).sqrt()
    grown = _inside(top - y, log_uniform(x, 0.8, 5)) * _inside(1 - lips, 0.15) * uniform(x, 0.3, 1)
    hair = uniform(x, 0.15, 0.8) ** 3 * (1 + 0.3 * smooth_noise(pictures, 36, 48))
    return pictures.lerp(hair, grown)


def hand(pictures: Tensor, on_face: Tensor) -> Tensor:
    """Or a cup or a phone: a blot of the skin's own grey, or of any other."""
    x, y = on_face.chunk(2, dim=1)
    sideways, down = (x - uniform(x, -60, 60)) / uniform(x, 12, 40), (y - uniform(x, 70, 150)) / uniform(x, 15, 50)
    radius = ((sideways + down * normal(x, 0.4)) ** 2 + down**2).sqrt()
    fingers = (x * normal(x, 0.35) + y * normal(x, 0.35)).sin().clamp(min=0) ** 4
    skin = pictures.mean(dim=(2, 3), keepdim=True) * uniform(x, 0.9, 1.4) * (1 - 0.4 * fingers)
    return pictures.lerp(torch.where(chosen(x, 0.5), skin, _cloth(pictures, on_face)), _inside(radius - 1, 0.03))


def blotches(pictures: Tensor, on_face: Tensor) -> Tensor:
    """Plasters, or dirt on the lens. Half of them are the same on both sides of the face."""
    wide, tall = smooth_noise(pictures, 18, 5), smooth_noise(pictures, 5, 16)
    pattern = torch.where(chosen(pictures, 0.5), wide, tall)
    pattern = torch.where(chosen(pictures, 0.5), (pattern + pattern.flip(-1)) / 2**0.5, pattern)
    grey = torch.sigmoid(4 * smooth_noise(pictures, 6, 6))
    return pictures.lerp(grey, _inside(uniform(pictures, 0.7, 1.3) - pattern, 0.05))


def paint(pictures: Tensor, on_face: Tensor) -> Tensor:
    """Strokes and dots, most of them on both sides of the face."""
    x, y = on_face.chunk(2, dim=1)
    for _ in range(_STROKES):
        sideways = torch.where(chosen(x, 0.7), x.abs(), x) - uniform(x, -10, 50)
        down, angle = y - uniform(x, 20, 135), uniform(x, 0, math.pi)
        along, across = sideways * angle.cos() + down * angle.sin(), down * angle.cos() - sideways * angle.sin()
        stroke = _inside(along.abs() - uniform(x, 4, 35)) * _inside(across.abs() - log_uniform(x, 1.5, 7))
        pictures = pictures.lerp(uniform(x, -0.3, 1.3).clamp(0.05, 1), stroke * chosen(x, 0.7))
    return pictures
