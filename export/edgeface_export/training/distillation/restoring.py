"""From a network's whole numbers back to a student that can go on learning."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial

import torch
from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle

from edgeface_export.graph.network import INPUT_STEP
from edgeface_export.training.distillation.student import Layer, Student
from edgeface_runtime.common.arrays import Array


def is_wide(arrays: Mapping[str, Array]) -> bool:
    """Whether each residual block has as many channels inside as outside."""
    in_blocks = [arrays[f"{number}.filters"] for number, stride in enumerate(arrays["strides"]) if stride == 1]
    return all(filters.shape[0] == filters.shape[1] for filters in in_blocks)


def _real_layers(arrays: Mapping[str, Array]) -> Iterator[tuple[Array, Array]]:
    """Each layer's filters, one to a row as the student keeps them, and its biases."""
    input_step = INPUT_STEP
    for number in range(len(arrays["strides"])):
        filters, scale = arrays[f"{number}.filters"], arrays[f"{number}.scale"]
        rows = filters.transpose(0, 2, 3, 1).reshape(len(filters), -1)
        yield rows * scale[:, None], arrays[f"{number}.bias"] * scale * input_step
        input_step = float(arrays.get(f"{number - 1}.sum_step", arrays[f"{number}.step"]))
    head = (arrays["matrix"] * arrays["scale"]).T / input_step
    by_channel = head.reshape(len(head), len(filters), -1)
    yield by_channel.transpose(0, 2, 1).reshape(head.shape), arrays["bias"]


def _undo_normalising(gain: Tensor, bias: Tensor, norm: nn.BatchNorm2d, given: tuple[Tensor]) -> None:
    """Set a batch norm so that on this batch it only multiplies by the gain and adds the bias."""
    variance, mean = torch.var_mean(given[0], dim=(0, 2, 3), correction=0)
    norm.running_mean, norm.running_var = mean, variance
    norm.weight.copy_(gain * (variance + norm.eps).sqrt())
    norm.bias.copy_(gain * mean + bias)


@torch.no_grad()
def set_layer(layer: Layer, filters: Tensor, bias: Tensor) -> RemovableHandle:
    """The filters are one to a row. Its batch norm is set by the next batch, after which the hook must be removed."""
    lengths = filters.norm(dim=1)
    layer.matrix.copy_(filters / lengths[:, None])
    return layer.norm.register_forward_pre_hook(partial(_undo_normalising, lengths, bias))


@torch.no_grad()
def restore(student: Student, arrays: Mapping[str, Array], pictures: Tensor) -> Tensor:
    """Returns its outputs for the pictures, which must be like those that it will train on."""
    hooks = []
    for layer, parts in zip(student.layers, _real_layers(arrays), strict=True):
        filters, bias = (torch.tensor(part).to(layer.matrix) for part in parts)
        hooks.append(set_layer(layer, filters, bias))
    outputs: Tensor = student(pictures)
    for hook in hooks:
        hook.remove()
    return outputs
