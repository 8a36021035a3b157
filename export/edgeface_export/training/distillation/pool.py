"""The labelled faces that training draws from: all of the real ones, and the most recently invented."""

from __future__ import annotations

import torch
from torch import Tensor

from edgeface_export.training.distillation.inventing import Faces, Inventor, in_grey
from edgeface_export.training.distillation.targets import Targets
from edgeface_export.training.distillation.teacher import Teacher

#: So many batches of faces are invented in each cycle. A label costs as much as learning from it five times.
_FRESH_BATCHES = 2
#: They are kept for so many cycles, or for fewer if that would be more than so many faces, of 12 kB each.
_KEPT_CYCLES, _MOST_KEPT = 240, 400_000
_AT_ONCE = 512


class Pool:
    def __init__(self, real: Faces, vectors: Tensor, teacher: Teacher, batch: int, cycles: int) -> None:
        """`vectors` are the teacher's for the real faces."""
        self._teacher, self._batch, self._device = teacher, batch, vectors.device
        self._real, self._fresh = len(vectors), _FRESH_BATCHES * batch
        self.kept_cycles = min(cycles, _KEPT_CYCLES, _MOST_KEPT // self._fresh)
        self._filled = 0
        size = self._real + self.kept_cycles * self._fresh
        with self._device:
            self._inventor, self._targets_of = Inventor(real, vectors), Targets(vectors)
            self._views = torch.empty(size, 1, *real.views.shape[2:], dtype=torch.uint8)
            self._shapes = torch.empty(size, *real.shapes.shape[1:])
            self._targets = torch.empty(size, vectors.shape[1])
        for start in range(0, self._real, _AT_ONCE):
            part = slice(start, start + _AT_ONCE)
            self._put(start, Faces(real.views[part], real.shapes[part]), vectors[part])

    def renew(self, cycle: int) -> None:
        """Invent that cycle's faces, in place of the oldest."""
        start = self._real + cycle % self.kept_cycles * self._fresh
        for offset in range(0, self._fresh, self._batch):
            with self._device:
                faces = self._inventor.invent(self._batch)
            self._put(start + offset, faces, self._teacher(faces.views))

    def draw(self, count: int) -> tuple[Faces, Tensor]:
        """Grey faces, and their targets."""
        rows = torch.randint(self._filled, (count,), device=self._device)
        return Faces(self._views[rows], self._shapes[rows]), self._targets[rows]

    def _put(self, start: int, faces: Faces, vectors: Tensor) -> None:
        end = start + len(vectors)
        self._views[start:end] = in_grey(faces.views).round().byte()
        self._shapes[start:end] = faces.shapes
        self._targets[start:end] = self._targets_of(vectors)
        self._filled = max(self._filled, end)
