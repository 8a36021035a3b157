"""The small networks as PyTorch trains them. `graph/network.py` writes the same layers as ONNX."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from edgeface_export.graph.network import INPUT_SHAPE, LEAST_DEVIATION


class Stage(NamedTuple):
    """A halving of the picture, and then residual blocks."""

    channels: int
    #: For each block, the channels between its two layers.
    inner: tuple[int, ...] = ()


class Layout(NamedTuple):
    #: The first layer's channels.
    stem: int
    stages: tuple[Stage, ...]
    #: The rows and columns of the picture that gets one answer. With none, each cell of any picture gets its own.
    picture: tuple[int, int] | None = None


COMPACT = Layout(stem=16, stages=(Stage(48, (48,)), Stage(96, (64, 80)), Stage(160, (128,))), picture=INPUT_SHAPE)
#: A later run can prune this to the compact layout.
WIDE = COMPACT._replace(stages=(Stage(48, (48,)), Stage(96, (96, 96)), Stage(160, (160,))))


class Layer(nn.Module):
    """A convolution and a batch norm. The weights are kept as a matrix, which is what Muon takes."""

    def __init__(self, inputs: int, outputs: int, kernel: tuple[int, int], stride: int = 1, padding: int = 1) -> None:
        super().__init__()
        self.kernel, self.stride, self.padding = kernel, stride, padding
        self.matrix = nn.Parameter(functional.normalize(torch.randn(outputs, kernel[0] * kernel[1] * inputs)))
        self.norm = nn.BatchNorm2d(outputs)

    @property
    def filters(self) -> Tensor:
        return self.matrix.view(len(self.matrix), *self.kernel, -1).permute(0, 3, 1, 2)

    def forward(self, x: Tensor) -> Tensor:
        normalised: Tensor = self.norm(functional.conv2d(x, self.filters, None, self.stride, self.padding))
        return normalised


class Halving(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: int = 3) -> None:
        super().__init__()
        self.layer = Layer(inputs, outputs, (kernel, kernel), stride=2)

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(self.layer(x))


class Residual(nn.Module):
    def __init__(self, channels: int, inner: int) -> None:
        super().__init__()
        self.inner = inner
        self.first, self.second = Layer(channels, inner, (3, 3)), Layer(inner, channels, (3, 3))
        nn.init.constant_(self.second.norm.weight, 0.3)

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(x + self.second(functional.relu(self.first(x))))


def standardised(pictures: Tensor) -> Tensor:
    variance, mean = torch.var_mean(pictures, dim=(2, 3), correction=0, keepdim=True)
    return (pictures - mean) / (variance + LEAST_DEVIATION**2).sqrt()


class Student(nn.Module):
    def __init__(
        self, outputs: int, layout: Layout = COMPACT, prepare: Callable[[Tensor], Tensor] = standardised
    ) -> None:
        super().__init__()
        self.prepare, self._by_cell = prepare, layout.picture is None
        blocks: list[nn.Module] = [Halving(1, layout.stem, kernel=4)]
        channels, (rows, columns) = layout.stem, (size // 2 for size in layout.picture or (2, 2))
        for wider, inner in layout.stages:
            blocks += [Halving(channels, wider), *(Residual(wider, width) for width in inner)]
            channels, rows, columns = wider, (rows + 1) // 2, (columns + 1) // 2
        self.blocks = nn.Sequential(*blocks)
        self.head = Layer(channels, outputs, (rows, columns), padding=0)
        nn.init.constant_(self.head.norm.weight, 0.5)

    @property
    def layers(self) -> list[Layer]:
        """In the order in which they run."""
        return [module for module in self.modules() if isinstance(module, Layer)]

    def forward(self, pictures: Tensor) -> Tensor:
        outputs: Tensor = self.head(self.blocks(self.prepare(pictures))).float()
        return outputs if self._by_cell else outputs.flatten(1)
