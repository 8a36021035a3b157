"""From a trained student to the whole-number arrays that `graph/network.py` runs."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from edgeface_export.graph.integers import integer_map, whole_filters
from edgeface_export.graph.network import INPUT_STEP
from edgeface_export.training.distillation.student import Halving, Layer, Residual, Student
from edgeface_runtime.common.arrays import Array

#: This share of a layer's outputs may lie beyond its range, so that the others get finer steps.
_CLIPPED = 1e-5


def _step(outputs: Tensor, counts: int) -> float:
    """What one count stands for, if so many counts are to reach the largest of the outputs."""
    return max(float(np.quantile(outputs.abs().numpy(), 1 - _CLIPPED)), 1e-6) / counts


def _folded(layer: Layer) -> tuple[Array, Array]:
    """The filters and biases, with the batch norm in them."""
    norm = layer.norm
    assert norm.running_mean is not None and norm.running_var is not None
    gain = norm.weight / (norm.running_var + norm.eps).sqrt()
    return (layer.filters * gain[:, None, None, None]).numpy(), (norm.bias - norm.running_mean * gain).numpy()


class _Quantiser:
    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}
        self.strides: list[int] = []

    def add(self, layer: Layer, input_step: float, output_step: float) -> float:
        own = whole_filters(*_folded(layer), input_step) | {"step": np.array(output_step, np.float32)}
        self.arrays |= {f"{len(self.strides)}.{part}": array for part, array in own.items()}
        self.strides.append(layer.stride)
        return output_step

    def add_residual(self, block: Residual, given: Tensor, input_step: float, sum_step: float) -> None:
        self.arrays[f"{len(self.strides)}.sum_step"] = np.array(sum_step, np.float32)
        inner = functional.relu(block.first(given))
        inner_step = self.add(block.first, input_step, _step(inner, 255))
        self.add(block.second, inner_step, _step(block.second(inner), 127))


@torch.no_grad()
def quantised(student: Student, pictures: Tensor) -> dict[str, Array]:
    """The pictures show what range each layer needs."""
    student.eval()
    quantiser = _Quantiser()
    given, input_step = student.prepare(pictures), INPUT_STEP
    for block in student.blocks:
        outputs = block(given)
        output_step = _step(outputs, 255)
        if isinstance(block, Residual):
            quantiser.add_residual(block, given, input_step, output_step)
        else:
            assert isinstance(block, Halving)
            quantiser.add(block.layer, input_step, output_step)
        given, input_step = outputs, output_step

    filters, bias = _folded(student.head)
    matrix = filters.reshape(len(filters), -1).T * input_step
    head = integer_map(matrix, np.zeros(len(matrix))) | {"bias": bias}
    return quantiser.arrays | head | {"strides": np.array(quantiser.strides, np.int64)}
