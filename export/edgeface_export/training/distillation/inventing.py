"""New faces out of the given ones. The teacher says who each of them is, so the supply of people never runs out."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from edgeface_export.training.distillation import places
from edgeface_export.training.distillation.chance import chosen, enlarged, log_uniform, uniform
from edgeface_export.training.distillation.targets import sureness
from edgeface_export.training.distillation.views import VIEW
from edgeface_runtime.common.arrays import Array
from edgeface_runtime.vision.alignment import PAPERS

PARENTS = 3
#: The share of faces that are only warped, and so keep a real face's texture.
UNBLENDED = 0.1
#: A further parent is the best of so many, by likeness of pose and of identity.
_CANDIDATES = 64
#: What the teacher's cosine counts for in that choice, against the landmarks' distance in pixels.
LIKENESS = 20.0
#: The deviation of a warp is at most so many pixels.
WARP = 2.5
_MIRRORED_LANDMARKS = [1, 0, 2, 4, 3]


class Faces(NamedTuple):
    #: N x C x 112 x 112, from 0 to 255.
    views: Tensor
    #: How far each landmark lies from its usual place, N x 2 x 5.
    shapes: Tensor

    @classmethod
    def of(cls, records: Array) -> Faces:
        x, y = np.moveaxis(records["landmarks"], -1, 0)
        shapes = places.of_view(x + 1j * y).transpose(0, 1) - places.as_tensor(PAPERS.landmarks)
        return cls(torch.tensor(records["pixels"]).permute(0, 3, 1, 2), shapes)


def in_grey(views: Tensor) -> Tensor:
    red, green, blue = views.chunk(3, dim=1)
    return 0.299 * red + 0.587 * green + 0.114 * blue


class Inventor:
    def __init__(self, real: Faces, vectors: Tensor) -> None:
        """`vectors` are the teacher's for the real faces."""
        self._views = real.views
        self._identities = functional.normalize(vectors)
        #: Faces of which the teacher is unsure, such as profiles, are drawn less often.
        self._odds = (sureness(vectors, vectors.norm(dim=1).median())[:, 0] ** 4).repeat(2)
        mirrored = real.shapes[:, :, _MIRRORED_LANDMARKS] * torch.tensor([[-1.0], [1.0]])
        #: A parent is an index into these: the real faces, then their mirror images.
        self._shapes = torch.cat([real.shapes, mirrored])
        rows, columns = np.mgrid[: VIEW.height, : VIEW.width]
        self._grid = places.of_view(columns + 1j * rows)

    def invent(self, count: int) -> Faces:
        first = torch.multinomial(self._odds, count, replacement=True)
        parents = [first, *(self._partners(first) for _ in range(PARENTS - 1))]
        shares = self._shares(first)
        overall = shares.mean(dim=(2, 3))
        shapes = torch.einsum("np,npck->nck", overall, self._shapes[torch.stack(parents, dim=1)])

        warped = self._grid + self._warp(shares)
        pictures = [self._reshaped(parent, warped, shapes) for parent in parents]
        light = _broad_light(pictures[0])
        blend = pictures[0] * shares[:, :1]
        for number, picture in enumerate(pictures[1:], 1):
            blend += picture * enlarged(light / _broad_light(picture), picture) * shares[:, number, None]
        return Faces(blend.clamp(0, 255), shapes)

    def _partners(self, first: Tensor) -> Tensor:
        candidates = torch.randint(len(self._shapes), (len(first), _CANDIDATES))
        distance = (self._shapes[candidates] - self._shapes[first, None]).flatten(2).norm(dim=2)
        real = len(self._views)
        likeness = (self._identities[candidates % real] * self._identities[first % real, None]).sum(dim=2)
        best = (distance - LIKENESS * likeness).argmin(dim=1, keepdim=True)
        return candidates.gather(1, best)[:, 0]

    def _shares(self, first: Tensor) -> Tensor:
        """Each parent's share of each pixel: from an even morph to whole features of one or another."""
        claims = _symmetric(torch.randn(len(first), PARENTS, 8, 6)) * log_uniform(first, 1.5, 10)
        claims[:, :1] += 100 * chosen(first, UNBLENDED)
        return enlarged(claims, self._views).softmax(dim=1)

    def _warp(self, batch: Tensor) -> Tensor:
        """The same on both sides of the face, as differences between people mostly are."""
        sideways, down = torch.randn(2, len(batch), 1, 8, 8)
        moves = torch.cat([_symmetric(sideways, -1), _symmetric(down)], dim=1)
        return enlarged(moves * uniform(batch, 0, WARP), batch)

    def _reshaped(self, parents: Tensor, warped: Tensor, shapes: Tensor) -> Tensor:
        """The parents' pictures, with their landmarks moved to those of the new faces."""
        source = warped + places.pull(self._grid, self._shapes[parents] - shapes)
        source[:, 0] *= torch.where(parents < len(self._views), 1, -1)[:, None, None]
        return places.sample(self._views[parents % len(self._views)].float(), source, "bicubic")


def _symmetric(noise: Tensor, sign: int = 1) -> Tensor:
    return (noise + sign * noise.flip(-1)) / 2**0.5


def _broad_light(pictures: Tensor) -> Tensor:
    """Brightness and colour without the features. It is never near zero."""
    return functional.avg_pool2d(pictures, 32, 16).clamp(min=0) + 12
