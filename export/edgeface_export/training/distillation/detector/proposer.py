"""The proposal network's lessons: tiles of clutter with small faces in them, and for each cell what lies there."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from edgeface_export.graph.detector import DARK_LEVEL, LOG_GAIN, MIDDLE_LOG
from edgeface_export.training.distillation import camera
from edgeface_export.training.distillation.chance import GROUP, change_some, uniform
from edgeface_export.training.distillation.detector.staging import Stock, stage, varied
from edgeface_export.training.distillation.student import Layout, Stage, Student
from edgeface_runtime.common.arrays import Array
from edgeface_runtime.vision.alignment import PAPERS
from edgeface_runtime.vision.proposals import FIRST_CELL, LARGEST, SMALLEST, STRIDE, USUAL_SIZE

LAYOUT = Layout(stem=16, stages=(Stage(24), Stage(48, (48,))))
#: A tile has so many panels each way, of so many pixels. A panel holds one face at most.
_PANELS, _PANEL = 2, 32
_TILE = _PANELS * _PANEL
#: The shares of panels with a face to be found, one on its side or head, a part of a large one, a decoy, and nothing.
_FOUND, _TOPPLED, _PART, _DECOY, _EMPTY = range(5)
_SHARES = (0.42, 0.04, 0.05, 0.27, 0.22)
#: This share of them is cut by the frame's edge.
_AT_EDGE = 0.2
#: The sizes that are drawn, and those that must be found. The cells of the others may say either.
_DRAWN, _SOUGHT = (0.78 * SMALLEST, 1.2 * LARGEST), (0.9 * SMALLEST, 1.05 * LARGEST)
#: The cells within so many pixels of a face's centre must find it, and those within so many more may.
_NEAR, _NEARLY = STRIDE / 2 + 0.5, 3.5
_CAMERA = [(camera.uneven_light, 0.3), (camera.hard_shadow, 0.05), (camera.exposed, 0.4), (camera.sharpened, 0.4)]


class Lesson(NamedTuple):
    pictures: Tensor
    #: For each cell: whether it must find a face, and whether it may.
    must: Tensor
    may: Tensor
    #: N x 4 x rows x columns: that face's shift, log size and roll.
    poses: Tensor


def _logarithmic(pictures: Tensor) -> Tensor:
    return ((pictures + DARK_LEVEL).log() - MIDDLE_LOG) * LOG_GAIN


def student() -> Student:
    """It starts out by seeing few faces."""
    network = Student(5, LAYOUT, _logarithmic)
    with torch.no_grad():
        network.head.norm.weight.copy_(torch.tensor([3, 0.3, 0.3, 0.3, 0.2]))
        network.head.norm.bias[0] = -6
    return network


def _placings(kinds: Array, rng: Generator) -> tuple[Array, Array, Array]:
    """Each face's centre in its panel, its size and its roll."""
    count = len(kinds)
    centres = (_PANEL - 1) * (0.5 + 0.5j) + rng.uniform(-4, 4, (count, 2)) @ [1, 1j]
    sizes = np.exp(rng.uniform(np.log(_DRAWN[0]), np.log(_DRAWN[1]), count))
    rolls = np.where(rng.random(count) < 0.2, rng.uniform(-0.65, 0.65, count), rng.normal(0, 0.13, count))
    rolls = np.where(kinds == _TOPPLED, rng.uniform(1.45, 2 * np.pi - 1.45, count), rolls)
    sizes = np.where(kinds == _PART, rng.uniform(2 * LARGEST, 5 * LARGEST, count), sizes)
    centres += (kinds == _PART) * sizes * (rng.uniform(-0.5, 0.5, (count, 2)) @ [1, 1j])
    return centres, sizes, rolls


def _tiled(panels: Tensor) -> Tensor:
    """From N x C x side x side to tiles of several."""
    _, channels, side, _ = panels.shape
    grouped = panels.reshape(_PANELS, _PANELS, -1, channels, side, side)
    return grouped.permute(2, 3, 0, 4, 1, 5).reshape(-1, channels, _PANELS * side, _PANELS * side)


def _worsened(pictures: Tensor) -> Tensor:
    for change, share in _CAMERA:
        change_some(pictures, share, change)
    change_some(pictures, 0.15, lambda some: some.lerp(camera.out_of_focus(some), 0.5))
    change_some(pictures, 0.1, lambda some: some * uniform(some, 0.2, 0.5))
    pictures += torch.randn_like(pictures) * 0.025 * uniform(pictures, 0, 1) ** 3
    return (255 * pictures.clamp(0, 1)).round()


def _faded(opacity: Tensor) -> Tensor:
    """Towards the panel's edge, which would otherwise tell where a face is."""
    inwards = torch.minimum(torch.arange(_PANEL), torch.arange(_PANEL).flip(0)) + 0.5
    return opacity * (torch.minimum(inwards[:, None], inwards) / uniform(opacity, 0.5, 6)).clamp(max=1)


def _end_frame(panel: Tensor, centre: complex, size: float, rng: Generator) -> None:
    """In place: the frame ends in the face, on one side. A level repeats its edge there for a few pixels."""
    axis, middle = (2, centre.real) if rng.random() < 0.65 else (1, centre.imag)
    side = int(rng.choice([-1, 1]))
    places, edge = torch.arange(_PANEL), round(middle + side * size * rng.uniform(0.16, 0.45))
    beyond = side * (places - edge)
    panel.copy_(panel.index_select(axis, torch.where(beyond > 0, edge, places).clamp(0, _PANEL - 1)))
    panel[1].movedim(axis - 1, 0)[beyond > int(rng.integers(4, 10))] = 0


def _rolled(pictures: Tensor, answers: Tensor, rng: Generator) -> Lesson:
    """So that faces lie anywhere in a tile. The first cells lie on its very edge, so need not find one."""
    for tile, (down, across) in enumerate(rng.integers(_TILE // STRIDE, size=(len(pictures), 2)).tolist()):
        pictures[tile] = pictures[tile].roll([STRIDE * down, STRIDE * across], dims=(1, 2))
        answers[tile] = answers[tile].roll([down, across], dims=(1, 2))
    must = functional.pad(answers[:, 0, 1:, 1:], [1, 0, 1, 0])
    return Lesson(pictures, must, answers[:, 1], answers[:, 2:])


def lesson(stock: Stock, count: int) -> Lesson:
    rng = stock.rng
    kinds = rng.choice(len(_SHARES), count * _PANELS**2, p=_SHARES)
    centres, sizes, rolls = _placings(kinds, rng)
    shown = np.flatnonzero(kinds != _EMPTY)
    shown = shown[: len(shown) - len(shown) % GROUP]
    kinds[np.setdiff1d(np.arange(len(kinds)), shown)] = _EMPTY
    drawn = zip(stock.draw_faces(len(shown)), kinds[shown], strict=True)
    examples = [stock.draw_decoy() if kind == _DECOY else varied(face, rng) for face, kind in drawn]
    views = []
    for example, row in zip(examples, shown, strict=True):
        in_panel = PAPERS.posed(centres[row], sizes[row] * np.exp(1j * rolls[row]))
        views.append(PAPERS.fit(example.landmarks).after(in_panel.inverse))
    staged = stage(examples, views, _PANEL)
    panels = torch.zeros(len(kinds), 2, _PANEL, _PANEL)
    panels[torch.tensor(shown)] = torch.cat([staged.pictures, _faded(staged.opacity)], dim=1)
    for cut in shown[rng.random(len(shown)) < _AT_EDGE].tolist():
        _end_frame(panels[cut], centres[cut], sizes[cut], rng)
    faces, opacity = _tiled(panels).chunk(2, dim=1)
    pictures = _worsened(stock.backgrounds(count, _TILE, (0.33, 1.2)).lerp(faces, opacity))

    along = FIRST_CELL + STRIDE * np.arange(_PANEL // STRIDE)
    shifts = centres[:, None, None] - np.add.outer(1j * along, along)
    gaps, sizes, rolls = np.maximum(abs(shifts.real), abs(shifts.imag)), sizes[:, None, None], rolls[:, None, None]
    is_face = (kinds == _FOUND)[:, None, None]
    must = is_face & (gaps <= _NEAR) & (sizes >= _SOUGHT[0]) & (sizes <= _SOUGHT[1])
    may = is_face & (gaps <= _NEAR + _NEARLY)
    poses = [shifts.real / sizes, shifts.imag / sizes, np.log(sizes / USUAL_SIZE), rolls]
    answers = _tiled(torch.tensor(np.stack(np.broadcast_arrays(must, may, *poses), axis=1), dtype=torch.float32))
    return _rolled(pictures, answers, rng)


def loss(outputs: Tensor, taught: Lesson) -> Tensor:
    logits, poses = outputs[:, 0], outputs[:, 1:]
    judged = 1 - taught.may + taught.must
    missed = functional.binary_cross_entropy_with_logits(logits, taught.must, judged, reduction="sum")
    errors = (poses - taught.poses).abs() * torch.tensor([3, 3, 1.6, 1])[:, None, None]
    misplaced = (errors.sum(dim=1) * (taught.must + 0.3 * taught.may)).sum()
    return (missed + 0.5 * misplaced) / taught.must.sum()
