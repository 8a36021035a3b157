"""From an example to a small picture of it: posed, dressed, lit, and set before other things."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from edgeface_export.training.distillation import disguises, places, relief
from edgeface_export.training.distillation.chance import change_some, chosen, log_uniform, normal, uniform
from edgeface_export.training.distillation.detector.clutter import decoys, piece_of
from edgeface_export.training.distillation.detector.labels import Example
from edgeface_export.training.distillation.spoiling import input_grid
from edgeface_runtime.common.arrays import Array, Image
from edgeface_runtime.vision.alignment import PAPERS, mirrored
from edgeface_runtime.vision.geometry import Pyramid, Similarity

#: Pictures with a scene are few, so each is drawn this many times as often.
_SCENE_WEIGHT = 2.5
_SQUEEZED, _CUT_OFF, _RELIT, _SHADOWED = 0.25, 0.1, 0.15, 0.07
_WORN = [
    (disguises.paint, 0.015),
    (disguises.beard, 0.02),
    (disguises.hood, 0.05),
    (disguises.hat, 0.06),
    (disguises.glasses, 0.08),
    (disguises.sunglasses, 0.02),
    (disguises.mask, 0.02),
]


class Staged(NamedTuple):
    #: N x 1 x side x side, from 0 to 1.
    pictures: Tensor
    #: Each pixel's place on the face.
    on_face: Tensor
    #: From 1 where the example shows to 0 where what is behind it does.
    opacity: Tensor


class Stock:
    """Everything that a lesson is made from."""

    def __init__(self, faces: list[Example], clutter: list[Image], rng: Generator) -> None:
        self.faces, self.clutter, self.rng = faces, clutter, rng
        #: The hardest first.
        self.decoys = decoys(clutter)
        weights = np.array([_SCENE_WEIGHT if face.has_scene else 1 for face in faces])
        self._chances = weights / weights.sum()

    def draw_faces(self, count: int) -> list[Example]:
        return [self.faces[row] for row in self.rng.choice(len(self.faces), count, p=self._chances)]

    def draw_decoy(self) -> Example:
        """The harder ones more often."""
        return self.decoys[int(len(self.decoys) * self.rng.random() ** 2)]

    def backgrounds(self, count: int, side: int, zoom: tuple[float, float]) -> Tensor:
        rows = self.rng.integers(len(self.clutter), size=count)
        pictures = _as_tensor([piece_of(self.clutter[row], self.rng, side, zoom) for row in rows])
        plain = uniform(pictures, -0.1, 1.1).clamp(0, 1)
        return torch.where(chosen(pictures, 0.1), plain, pictures)


def _as_tensor(pictures: list[Image]) -> Tensor:
    return torch.from_numpy(np.array(pictures))[:, None] / 255


def _squeezed(example: Example, rng: Generator) -> Example:
    """As a tilted photo is. Its landmarks move with it, so that tilting tells the network of no turn."""
    angle = rng.normal(0, 0.35) if rng.random() < 0.7 else rng.uniform(0, np.pi)
    axis = np.array([np.cos(angle), np.sin(angle)])
    linear = np.eye(2) - 0.55 * rng.random() ** 1.5 * np.outer(axis, axis)
    size = np.array(example.pixels.shape[::-1])
    matrix = np.column_stack([linear, size / 2 - linear @ size / 2])
    border = cv2.BORDER_REPLICATE if rng.random() < 0.5 else cv2.BORDER_CONSTANT
    grey = (rng.uniform(0, 255),)
    pixels = cv2.warpAffine(example.pixels, matrix, size.tolist(), borderMode=border, borderValue=grey)
    x, y = matrix @ [example.landmarks.real, example.landmarks.imag, np.ones(len(example.landmarks))]
    return example._replace(pixels=pixels, landmarks=x + 1j * y)


def _cut_off(example: Example, rng: Generator) -> Example:
    """The picture ends not far from the landmarks."""
    landmarks, size = example.landmarks, abs(PAPERS.fit(example.landmarks).a) * PAPERS.height
    left, top, right, bottom = (size * (0.02 + rng.exponential(0.25, 4))).tolist()
    left, top = max(0, int(landmarks.real.min() - left)), max(0, int(landmarks.imag.min() - top))
    pixels = example.pixels[top : int(landmarks.imag.max() + bottom), left : int(landmarks.real.max() + right)]
    return example._replace(pixels=pixels, landmarks=landmarks - complex(left, top)) if pixels.size else example


def varied(example: Example, rng: Generator) -> Example:
    if rng.random() < 0.5:
        pixels = cv2.flip(example.pixels, 1)
        example = example._replace(pixels=pixels, landmarks=mirrored(example.landmarks, pixels.shape[1]))
    if rng.random() < _SQUEEZED:
        example = _squeezed(example, rng)
    return _cut_off(example, rng) if rng.random() < _CUT_OFF else example


def _mapped(poses: list[Similarity], points: Array) -> Array:
    a, b = np.array(poses, np.complex64).T[..., None, None]
    mapped: Array = a * points + b
    return mapped


def _opacity(examples: list[Example], in_example: Array, on_face: Tensor) -> Tensor:
    """An example ends at its edge, or around the head, or else its edge repeats as it does in a search."""
    heights, widths = np.array([example.pixels.shape for example in examples], np.float32).T[..., None, None]
    x, y = in_example.real, in_example.imag
    within = torch.from_numpy(np.minimum(np.minimum(x, widths - x), np.minimum(y, heights - y)))[:, None]
    to_edge = (within / log_uniform(within, 0.5, 8)).clamp(0, 1)
    across, down = on_face.chunk(2, dim=1)
    radius = torch.hypot(across / uniform(across, 68, 100), (down - 72) / uniform(across, 92, 130))
    head = torch.sigmoid((1 - radius) / log_uniform(radius, 0.01, 0.08))
    has_scene = torch.tensor([example.has_scene for example in examples])[:, None, None, None]
    opacity = torch.where(chosen(head, 0.6) & ~has_scene, head, to_edge)
    return torch.where(chosen(head, 0.2), 1, opacity)


def _half_in_shadow(pictures: Tensor, on_face: Tensor) -> Tensor:
    across, down = on_face.chunk(2, dim=1)
    side = torch.where(chosen(across, 0.5), 1, -1)
    into_shadow = side * across + normal(across, 12) + (down - 85) * normal(across, 0.2)
    return pictures * (1 - torch.sigmoid(into_shadow / log_uniform(across, 0.5, 10)) * uniform(across, 0.6, 0.93))


def stage(examples: list[Example], views: list[Similarity], side: int) -> Staged:
    """Each view maps the pixels of a small picture to those of its example."""
    pairs = zip(examples, views, strict=True)
    pictures = _as_tensor([Pyramid(example.pixels).cut(view, side, side) for example, view in pairs])
    in_example = _mapped(views, np.add.outer(1j * np.arange(side), np.arange(side)).astype(np.complex64))
    to_crop = [PAPERS.fit(example.landmarks).inverse for example in examples]
    on_face = places.as_tensor(_mapped(to_crop, in_example)).transpose(0, 1)

    for wear, share in _WORN:
        change_some(pictures, share, wear, on_face)
    change_some(pictures, _RELIT, lambda some, their_places: relief.relit(some, their_places, input_grid()), on_face)
    change_some(pictures, _SHADOWED, _half_in_shadow, on_face)
    darker = (normal(pictures, 0.2) - chosen(pictures, 0.12) * uniform(pictures, 0, 1.8)).exp()
    return Staged(pictures * darker, on_face, _opacity(examples, in_example, on_face))
