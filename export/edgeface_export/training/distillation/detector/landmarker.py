"""The landmark network's lessons: patches that are a little off a face, and decoys."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from edgeface_export.graph import mtcnn
from edgeface_export.graph.assemble import detector_alone
from edgeface_export.training.distillation import camera, disguises
from edgeface_export.training.distillation.chance import change_some, chosen, normal, some_rows, uniform
from edgeface_export.training.distillation.detector.clutter import doodle, piece_of
from edgeface_export.training.distillation.detector.labels import Example
from edgeface_export.training.distillation.detector.staging import Stock, stage, varied
from edgeface_export.training.distillation.student import Layout, Stage, Student
from edgeface_runtime.common.arrays import Array
from edgeface_runtime.vision.alignment import PAPERS
from edgeface_runtime.vision.compact_detector import PATCH_SIDE, PATCH_TO_CROP
from edgeface_runtime.vision.face import Face
from edgeface_runtime.vision.geometry import Similarity

LAYOUT = Layout(stem=16, stages=(Stage(32), Stage(64, (64,)), Stage(96, (96,))), picture=(PATCH_SIDE, PATCH_SIDE))
#: The share of patches that show no face, and of those that are far off their face, as after a quick move.
_DECOYS, _FAR_OFF = 0.28, 0.25
#: Deviations of a patch's shift, in parts of the face's size, and of its log scale and roll: usually, and when far off.
_JITTER, _WIDE_JITTER = (0.042, 0.075, 0.07), (0.12, 0.16, 0.25)
#: So many of the hardest decoys are shown to the teacher, since some are faces that it missed at first.
_DOUBTED = 5000
_HELD = 0.1
#: A face is uncovered up to the first of these shares of its middle, and covered from the second.
_HIDDEN = (0.05, 0.2)
#: The least cosine between the edges in a patch's middle before and after the camera.
_LEGIBLE = 0.75
_CAMERA = [
    (camera.uneven_light, 0.25),
    (camera.hard_shadow, 0.06),
    (camera.infrared, 0.03),
    (camera.exposed, 0.4),
    (camera.out_of_focus, 0.08),
    (camera.few_pixels, 0.15),
    (camera.sharpened, 0.3),
    (camera.noisy, 0.15),
]


class Lesson(NamedTuple):
    pictures: Tensor
    is_face: Tensor
    covered: Tensor
    #: N x 5 x 2, in the patch's pixels.
    landmarks: Tensor
    #: How much each patch's landmarks count.
    weights: Tensor


def _pairs(points: Array) -> Tensor:
    return torch.view_as_real(torch.tensor(points, dtype=torch.complex64))


def student() -> Student:
    """It starts out by answering with the usual landmarks."""
    usual = _pairs(PATCH_TO_CROP.inverse.apply(PAPERS.landmarks)).flatten()
    network = Student(2 + len(usual), LAYOUT)
    with torch.no_grad():
        network.head.norm.bias[2:] = usual
        network.head.norm.weight.fill_(2)
        network.head.norm.weight[0] = 5
        network.head.norm.bias[:2] = torch.tensor([2, -3])
    return network


def hardest_first(decoys: list[Example]) -> list[Example]:
    """For the shipped landmark network."""
    detector, teacher = detector_alone(), mtcnn.detector()

    def is_face(decoy: Example) -> bool:
        return bool(teacher.track(decoy.pixels, Face(decoy.pixels, decoy.landmarks)))

    ranked = sorted(decoys, key=lambda one: -detector.look(one.pixels, PAPERS.fit(one.landmarks))[0])
    return [decoy for decoy in ranked[:_DOUBTED] if not is_face(decoy)] + ranked[_DOUBTED:]


def _misframed(face: Example, rng: Generator) -> Example:
    """A face that lies on its side or head, is far too large or too small for the patch, or lies beside it."""
    pose = PAPERS.fit(face.landmarks)
    centre, size = pose.apply(PAPERS.middle), pose.a * PAPERS.height
    aside = np.exp(2j * np.pi * rng.random())
    shift, scale = [
        (0, np.exp(1j * rng.uniform(1.4, 2 * np.pi - 1.4))),
        (rng.uniform(0, 0.7), rng.uniform(0.25, 0.5)),
        (rng.uniform(0, 0.7), rng.uniform(2.1, 3.5)),
        (rng.uniform(0.6, 1), rng.uniform(0.6, 1.2)),
    ][rng.integers(4)]
    wrong = PAPERS.posed(centre + size * shift * aside, size * scale)
    return Example(face.pixels, wrong.apply(PAPERS.landmarks), is_face=False, has_scene=True)


def _decoy(stock: Stock, face: Example) -> Example:
    rng = stock.rng
    kind = rng.random()
    if kind < 0.5:
        return stock.draw_decoy()
    if kind < 0.75:
        return _misframed(face, rng)
    if kind < 0.78:
        return face._replace(pixels=255 - face.pixels, is_face=False)
    side = 2 * PATCH_SIDE
    pixels = piece_of(stock.clutter[rng.integers(len(stock.clutter))], rng, side, (0.5, 1))
    pose = PAPERS.posed(side * (0.5 + 0.5j), rng.uniform(0.5, 0.9) * side)
    if kind < 0.88:
        other = piece_of(pixels, rng, side, (1, 2))
        doodle(pixels, rng, pose)
        pixels = (pixels + (other.astype(float) - pixels) * rng.uniform(0, 0.5)).astype(np.uint8)
    return Example(pixels, pose.apply(PAPERS.landmarks), is_face=False, has_scene=True)


def _view(example: Example, far_off: bool, rng: Generator) -> Similarity:
    shift, scale, roll = _WIDE_JITTER if far_off else _JITTER
    across, down, log_scale, angle = rng.normal(0, (shift, shift, scale, roll))
    centre = PAPERS.middle + PAPERS.height * complex(across, down)
    astray = PAPERS.posed(centre, PAPERS.height * np.exp(complex(log_scale, angle)))
    return PAPERS.fit(example.landmarks).after(astray).after(PATCH_TO_CROP)


def _held_up(pictures: Tensor, on_face: Tensor, other: Tensor) -> Tensor:
    """A drawn hand, or a piece of another picture in about the face's own grey."""
    x, y = on_face.chunk(2, dim=1)
    across, down = (x - uniform(x, -65, 65)) / uniform(x, 14, 45), (y - uniform(x, 60, 160)) / uniform(x, 18, 60)
    blot = torch.sigmoid((1 - torch.hypot(across + down * normal(x, 0.4), down)) / 0.04)
    grey = pictures.mean(dim=(2, 3), keepdim=True) / other.mean(dim=(2, 3), keepdim=True).clamp(min=0.05)
    piece = pictures.lerp(other * grey * uniform(x, 0.7, 1.4), blot)
    return torch.where(chosen(x, 0.5), piece, disguises.hand(pictures, on_face))


def _hidden_share(before: Tensor, after: Tensor, on_face: Tensor) -> Tensor:
    x, y = on_face.chunk(2, dim=1)
    middle = (x.abs() < 40) & (y > 48) & (y < 130)
    changed = (after - before).abs() > 0.004
    return (changed & middle).sum(dim=(1, 2, 3)) / middle.sum(dim=(1, 2, 3)).clamp(min=1)


def _edges(patches: Tensor) -> Tensor:
    """The level ones, from the brows to the mouth."""
    return functional.avg_pool2d(patches[..., 10:42, 10:38], 2).diff(dim=2).flatten(1)


def _photographed(clean: Tensor) -> Tensor:
    """From 0 to 255. A picture stays clean if the camera would leave too little of it to tell a face by."""
    spoiled = clean.clone()
    for change, share in _CAMERA:
        change_some(spoiled, share, change)
    change_some(spoiled, 0.05, lambda some: some * uniform(some, 0.15, 0.5))
    clean, spoiled = ((255 * pictures.clamp(0, 1)).round() for pictures in (clean, spoiled))
    is_legible = functional.cosine_similarity(_edges(clean), _edges(spoiled)) > _LEGIBLE
    return torch.where(is_legible[:, None, None, None], spoiled, clean)


def lesson(stock: Stock, count: int) -> Lesson:
    rng = stock.rng
    examples = [_decoy(stock, one) if rng.random() < _DECOYS else varied(one, rng) for one in stock.draw_faces(count)]
    is_face = torch.tensor([example.is_face for example in examples])
    far_off = torch.tensor(rng.random(count) < _FAR_OFF) & is_face
    views = [_view(example, far, rng) for example, far in zip(examples, far_off.tolist(), strict=True)]
    faces, on_face, opacity = stage(examples, views, PATCH_SIDE)
    backgrounds = stock.backgrounds(count, PATCH_SIDE, (0.5, 2))
    pictures = backgrounds.lerp(faces, opacity)

    covered = torch.tensor([example.covered for example in examples])
    rows = some_rows(pictures, _HELD)
    behind_something = _held_up(pictures[rows], on_face[rows], backgrounds[rows - 1])
    hidden = _hidden_share(pictures[rows], behind_something, on_face[rows])
    covered[rows] = torch.maximum(covered[rows], (hidden - _HIDDEN[0]) / (_HIDDEN[1] - _HIDDEN[0])).clamp(max=1)
    pictures[rows] = behind_something

    landmarks = np.array([view.inverse.apply(one.landmarks) for one, view in zip(examples, views, strict=True)])
    weights = is_face * (1 - 0.7 * far_off) * (1 - 0.5 * covered)
    return Lesson(_photographed(pictures), is_face.float(), covered, _pairs(landmarks), weights)


def loss(outputs: Tensor, taught: Lesson) -> Tensor:
    """The landmarks count twice: as they lie, and about their own centre, which is what tells a turn."""
    errors = outputs[:, 2:].reshape(taught.landmarks.shape) - taught.landmarks
    distances = errors.norm(dim=2) + (errors - errors.mean(dim=1, keepdim=True)).norm(dim=2)
    misplaced: Tensor = (distances.mean(dim=1) * taught.weights).mean()
    mistaken = functional.binary_cross_entropy_with_logits(outputs[:, 0], taught.is_face)
    overlooked = functional.binary_cross_entropy_with_logits(outputs[:, 1], taught.covered, taught.is_face)
    return misplaced + 3 * mistaken + overlooked
