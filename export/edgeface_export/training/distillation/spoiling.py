"""From the clean views that the teacher saw to the worse pictures from which the network must say the same."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from edgeface_export.graph.network import COLUMNS, ROWS, SHRINK
from edgeface_export.training.distillation import camera, disguises, places, relief
from edgeface_export.training.distillation.chance import change_some, chosen, normal, some_rows, uniform
from edgeface_export.training.distillation.inventing import Faces

#: The other pictures are only misaligned and mirrored.
SPOILED = 0.75
#: Each change, with the share of the spoiled pictures that get it.
WORN = [
    (disguises.blotches, 0.03),
    (disguises.paint, 0.04),
    (disguises.beard, 0.03),
    (disguises.hood, 0.07),
    (disguises.hat, 0.1),
    (disguises.glasses, 0.15),
]
#: The network also learns to tell that one of these is worn.
COVERS = [(disguises.sunglasses, 0.025), (disguises.mask, 0.025)]
HELD = 0.03
RELIT, TURNED, SQUEEZED, CUT_OFF = 0.35, 0.35, 0.08, 0.1
CAMERA = [
    (camera.uneven_light, 0.3),
    (camera.hard_shadow, 0.07),
    (camera.infrared, 0.03),
    (camera.exposed, 0.6),
    (camera.out_of_focus, 0.15),
    # Three times, since each call draws one size for all of its pictures.
    *[(camera.few_pixels, 0.07)] * 3,
    (camera.sharpened, 0.25),
    (camera.noisy, 0.2),
]
#: The row about which the landmarks' errors turn and scale a face.
_CENTRE_ROW = 89


class Spoiled(NamedTuple):
    #: The network's input, from 0 to 255.
    pictures: Tensor
    #: N x 1: whether one of COVERS was drawn.
    covered: Tensor


def input_grid() -> Tensor:
    """The places of the network's pixels."""
    rows, columns = np.mgrid[ROWS[0] : ROWS[1] : SHRINK, COLUMNS[0] : COLUMNS[1] : SHRINK] + (SHRINK - 1) / 2
    return places.as_tensor(columns + 1j * rows)


def spoil(faces: Faces) -> Spoiled:
    """The views are grey."""
    grid, views = input_grid(), faces.views.float() / 255
    pictures = places.sample(views, _misaligned(grid.repeat(len(views), 1, 1, 1)))
    covered = torch.zeros(len(pictures), 1)
    rows = some_rows(pictures, SPOILED)
    pictures[rows], covered[rows] = _worsened(views[rows], faces.shapes[rows], grid)
    change_some(pictures, 0.5, lambda some: some.flip(-1))
    return Spoiled((255 * pictures.clamp(0, 1)).round(), covered)


def _worsened(views: Tensor, shapes: Tensor, grid: Tensor) -> tuple[Tensor, Tensor]:
    """Pictures from 0 to 1, and whether each has one of COVERS."""
    source = grid.repeat(len(views), 1, 1, 1)
    change_some(source, CUT_OFF, _cut_off)
    source = _misaligned(source)
    on_face = source - places.pull(grid, shapes)
    rows = some_rows(source, TURNED)
    moves = relief.turn(on_face[rows])
    source[rows] += moves
    on_face[rows] += moves
    pictures = places.sample(views, source)

    for wear, share in WORN:
        change_some(pictures, share, wear, on_face)
    covered = torch.zeros(len(pictures), 1)
    for cover, share in COVERS:
        rows = some_rows(pictures, share)
        pictures[rows] = cover(pictures[rows], on_face[rows])
        covered[rows] = 1
    change_some(pictures, HELD, disguises.hand, on_face)

    change_some(pictures, RELIT, lambda some, their_places: relief.relit(some, their_places, grid), on_face)
    change_some(pictures, CUT_OFF / 3, lambda some: _padded(some, grid))
    for change, share in CAMERA:
        change_some(pictures, share, change)
    return pictures, covered


def _cut_off(source: Tensor) -> Tensor:
    """The picture ends inside the crop, and its edge repeats."""
    least = torch.cat([uniform(source, -75, -42), uniform(source, -10, 35)], dim=1)
    most = torch.cat([uniform(source, 42, 75), uniform(source, 127, 160)], dim=1)
    return source.clamp(least, most)


def _padded(pictures: Tensor, grid: Tensor) -> Tensor:
    """The picture ends inside the crop, and a plain border follows."""
    beyond = (_cut_off(grid.expand(len(pictures), -1, -1, -1)) != grid).any(dim=1, keepdim=True)
    return torch.where(beyond, uniform(pictures, -0.4, 1).clamp(min=0), pictures)


def _misaligned(source: Tensor) -> Tensor:
    """The landmarks' errors, and now and then a picture of the wrong aspect."""
    error = uniform(source, 0.2, 1.6)
    angle, scale = error * normal(source, 0.035), (error * normal(source, 0.03)).exp()
    aspect = (normal(source, 0.012) + chosen(source, SQUEEZED) * uniform(source, -0.19, 0.19)).exp()
    x, y = source[:, :1] * scale * aspect, (source[:, 1:] - _CENTRE_ROW) * scale / aspect
    turned_x = x * angle.cos() - y * angle.sin() + error * normal(source, 1.7)
    turned_y = x * angle.sin() + y * angle.cos() + error * normal(source, 1.7)
    return torch.cat([turned_x, turned_y + _CENTRE_ROW], dim=1)
