"""Pictures with no face: the scenes of training pictures with the face painted out, and heaps of drawn shapes."""

from __future__ import annotations

import string
from collections.abc import Iterator
from itertools import islice

import cv2
import numpy as np
from numpy.random import Generator

from edgeface_export.graph.assemble import detector_alone
from edgeface_export.training.distillation.detector.labels import Example
from edgeface_runtime.common.arrays import Array, Image
from edgeface_runtime.vision.alignment import PAPERS
from edgeface_runtime.vision.geometry import Pyramid, Similarity

_SIDE, _HEAPS = 192, 9000
#: Decoys are so many of each band's likeliest proposals, from this logit.
_DECOYS_A_BAND, _DECOY_LOGIT = 6, -5.0
#: The outline of a face in the papers' crop.
_OVAL = 64.5 + 85j + np.array([72 * np.cos(angle) + 78j * np.sin(angle) for angle in np.arange(0, 6.28, 0.3)])


def _corners(points: Array) -> Array:
    return np.column_stack([points.real, points.imag]).round().astype(np.int32)


def _anywhere(rng: Generator, pixels: Image) -> complex:
    return complex(rng.uniform(0, pixels.shape[1]), rng.uniform(0, pixels.shape[0]))


def piece_of(pixels: Image, rng: Generator, side: int, zoom: tuple[float, float]) -> Image:
    """A square from anywhere in the picture. Most keep its upright lines upright."""
    angle = rng.uniform(0, 2 * np.pi) if rng.random() < 0.3 else rng.integers(4) * np.pi / 2
    reach = side / np.exp(rng.uniform(*np.log(zoom)))
    middle = complex(pixels.shape[1], pixels.shape[0]) / 2
    centre = middle + (_anywhere(rng, pixels) - middle) * max(0.2, 1 - reach / len(pixels))
    return Pyramid(pixels).cut(Similarity.of_square(centre, reach * np.exp(1j * angle), side), side, side)


def _lay(canvas: Image, outline: Array, filling: Image) -> None:
    mask = cv2.fillPoly(np.zeros_like(canvas), [_corners(outline)], (255,))
    cv2.copyTo(filling, mask, canvas)


def _faceless(example: Example, rng: Generator) -> Image:
    scene = example.pixels.copy()
    corner = scene[: len(scene) // 4, : len(scene) // 4]
    _lay(scene, PAPERS.fit(example.landmarks).apply(_OVAL), cv2.resize(corner, scene.shape[::-1]))
    return cv2.flip(scene, 1) if rng.random() < 0.5 else scene


def _outline(rng: Generator, centre: complex, size: float) -> Array:
    """An oval, an oblong or a shard."""
    corners = rng.choice([24, 4, 4, 3, 6])
    ring = np.exp(2j * np.pi * (np.arange(corners) + 0.5) / corners)
    if corners in (3, 6):
        ring *= rng.uniform(0.4, 1.3, corners)
    stretch = np.exp(rng.normal(0, 0.5))
    tilt = np.exp(1j * rng.uniform(0, np.pi)) if rng.random() < 0.5 else 1
    outline: Array = centre + size * tilt * (ring.real * stretch + 1j * ring.imag / stretch)
    return outline


def doodle(canvas: Image, rng: Generator, pose: Similarity) -> None:
    """Two blots over a third and some bars, as on a socket, a toy or a skull. `pose` is from the papers' crop."""
    paper, ink = sorted(rng.uniform(0, 255, 2), reverse=rng.random() < 0.85)
    eye = _outline(rng, rng.uniform(22, 34) + 1j * rng.uniform(52, 66), rng.uniform(6, 24))
    nose = _outline(rng, 1j * rng.uniform(84, 96), rng.uniform(2, 13))
    mouth = _outline(rng, 1j * rng.uniform(112, 130), rng.uniform(2, 16))
    teeth = [_outline(rng, across + 119j, rng.uniform(2, 6)) for across in np.arange(0, rng.uniform(5, 45), 9)]
    cheek = _outline(rng, rng.uniform(50, 80) + 1j * rng.uniform(105, 140), rng.uniform(2, 35))
    head = PAPERS.middle + (_OVAL - PAPERS.middle) * rng.uniform(0.8, 1.1)
    cv2.fillPoly(canvas, [_corners(pose.apply(head))], (paper,), cv2.LINE_AA)
    for blot in (eye, nose, mouth, cheek, *teeth):
        for side in (blot, -blot.conj()):
            cv2.fillPoly(canvas, [_corners(pose.apply(PAPERS.middle.real + side))], (ink,), cv2.LINE_AA)


def _cloud(rng: Generator) -> Image:
    """Noise of every grain, like leaves, stone or cloth."""
    roughness, cloud = rng.uniform(0.3, 1.2), np.zeros((_SIDE, _SIDE))
    for grains in (3, 6, 12, 24, 48, 96):
        noise = rng.normal(0, grains ** (roughness - 1), (grains, grains))
        cloud += cv2.resize(noise, cloud.shape, interpolation=cv2.INTER_CUBIC)
    logits = rng.normal(0, 0.7) + cloud / cloud.std() * rng.uniform(0.3, 2)
    return cv2.convertScaleAbs(255 / (1 + np.exp(logits)))


def _heap(scenes: list[Image], rng: Generator) -> Image:
    """Shapes of every size that hide each other, which is much how a room looks."""

    def texture() -> Image:
        return _cloud(rng) if rng.random() < 0.15 else piece_of(scenes[rng.integers(len(scenes))], rng, _SIDE, (0.7, 3))

    canvas, textures = texture(), [texture() for _ in range(5)]
    level, contrast = rng.uniform(60, 190), rng.uniform(20, 90)
    sizes = np.exp(rng.uniform(np.log(2), np.log(60), rng.integers(10, 160)))
    for size in sorted(sizes, reverse=True):
        centre, grey, kind = _anywhere(rng, canvas), (float(rng.normal(level, contrast)),), rng.random()
        if kind < 0.4:
            _lay(canvas, _outline(rng, centre, size), textures[rng.integers(len(textures))])
        elif kind < 0.75:
            cv2.fillPoly(canvas, [_corners(_outline(rng, centre, size))], grey, cv2.LINE_AA)
        elif kind < 0.92:
            cv2.polylines(canvas, [_corners(_outline(rng, centre, 2 * size))], False, grey, int(rng.integers(1, 4)))
        elif kind < 0.98:
            text = "".join(rng.choice(list(string.ascii_letters + string.digits), 6))
            cv2.putText(canvas, text, (int(centre.real), int(centre.imag)), 0, 0.3 + size / 30, grey, 2, cv2.LINE_AA)
        else:
            doodle(canvas, rng, PAPERS.posed(centre, 2 * max(size, 12)))
    if rng.random() < 0.2:
        doodle(canvas, rng, PAPERS.posed(_anywhere(rng, canvas), rng.uniform(30, 90)))
    if rng.random() < 0.25:
        canvas[:, _SIDE // 2 :] = canvas[:, _SIDE // 2 - 1 :: -1]
    shaded = canvas * cv2.resize(np.exp(rng.normal(0, 0.2, (6, 6))), canvas.shape, interpolation=cv2.INTER_CUBIC)
    return cv2.convertScaleAbs(cv2.GaussianBlur(shaded, (0, 0), rng.uniform(0.3, 1.5)))


def clutter(examples: list[Example], rng: Generator) -> list[Image]:
    scenes = [_faceless(example, rng) for example in examples if example.has_scene]
    return scenes + [_heap(scenes, rng) for _ in range(_HEAPS)]


def _mistaken(pictures: list[Image]) -> Iterator[tuple[float, Example]]:
    detector = detector_alone()
    for pixels in pictures:
        for _, proposals in detector.proposals(cv2.resize(pixels, None, fx=2, fy=2), 0, _DECOY_LOGIT):
            for logit, centre, size in islice(proposals, _DECOYS_A_BAND):
                landmarks = PAPERS.posed(centre / 2, size / 2).apply(PAPERS.landmarks)
                yield logit, Example(pixels, landmarks, is_face=False, has_scene=True)


def decoys(pictures: list[Image]) -> list[Example]:
    """What the shipped proposal network mistakes for a face, the likeliest first."""
    return [example for _, example in sorted(_mistaken(pictures), key=lambda pair: -pair[0])]
