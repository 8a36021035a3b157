"""The embedder that says who each face is."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import Any

import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor
from torch.nn import functional

from edgeface_export.common.workers import with_progress
from edgeface_export.experts.embedder import Embedder

log = logging.getLogger("edgeface")
#: From colour views, N x 3 x 112 x 112 and 0 to 255, to vectors at their own length.
Teacher = Callable[[Tensor], Tensor]


def _conv(given: dict[str, Any], x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    padding = given.get("pads", [0, 0])[:2]
    strides, dilations = given.get("strides", 1), given.get("dilations", 1)
    return functional.conv2d(x, weight, bias, strides, padding, dilations, given.get("group", 1))


def _batch_norm(given: dict[str, Any], x: Tensor, gain: Tensor, bias: Tensor, mean: Tensor, variance: Tensor) -> Tensor:
    return functional.batch_norm(x, mean, variance, gain, bias, eps=given.get("epsilon", 1e-5))


#: The operators of the usual face embedders, each as a function of its attributes and its inputs.
_OPERATORS: dict[str, Callable[..., Tensor]] = {
    "Conv": _conv,
    "BatchNormalization": _batch_norm,
    "Gemm": lambda given, x, matrix, bias=None: functional.linear(x, matrix if given.get("transB") else matrix.T, bias),
    "PRelu": lambda _, x, slope: functional.prelu(x, slope.flatten().to(x.dtype)),
    "Relu": lambda _, x: x.relu(),
    "Add": lambda _, a, b: a + b,
    "Sub": lambda _, a, b: a - b,
    "Mul": lambda _, a, b: a * b,
    "Flatten": lambda _, x: x.flatten(1),
    "Dropout": lambda _, x, *unused: x,
}
#: The least cosine between the two ways of running an embedder.
_SAME = 0.999
#: SFace's layers take about 30 MB of a GPU's memory for each face.
_AT_ONCE = 128


def in_onnxruntime(embedder: Embedder) -> Teacher:
    def label(views: Tensor) -> Tensor:
        pictures = views.round().byte().permute(0, 2, 3, 1).cpu().numpy()
        return torch.tensor(embedder.vectors(pictures), device=views.device)

    return label


def in_pytorch(embedder: Embedder, device: torch.device) -> Teacher:
    graph: onnx.GraphProto = embedder.plain().graph
    constants = {one.name: torch.tensor(numpy_helper.to_array(one), device=device) for one in graph.initializer}
    steps = []
    for node in graph.node:
        attributes = {given.name: helper.get_attribute_value(given) for given in node.attribute}
        steps.append((_OPERATORS[node.op_type], attributes, list(node.input), node.output[0]))
    scaling, first, last = embedder.scaling, graph.input[0].name, graph.output[0].name

    def label_few(views: Tensor) -> Tensor:
        pixels = ((views.flip(1) if scaling.bgr else views) - scaling.mean) / scaling.std
        values = constants | {first: pixels.contiguous(memory_format=torch.channels_last)}
        with torch.autocast("cuda", torch.float16, enabled=views.is_cuda):
            for operator, attributes, inputs, output in steps:
                values[output] = operator(attributes, *[values[name] for name in inputs])
        return values[last].float().flatten(1)

    return lambda views: torch.cat([label_few(few) for few in torch.split(views, _AT_ONCE)])


def for_device(embedder: Embedder, views: Tensor) -> Teacher:
    """onnxruntime's usual build has no GPU, so there PyTorch runs the embedder, if it gives the same vectors."""
    exact, samples = in_onnxruntime(embedder), views[:8].float()
    if not views.is_cuda:
        return exact
    try:
        fast = in_pytorch(embedder, views.device)
        if functional.cosine_similarity(fast(samples), exact(samples)).min() > _SAME:
            return fast
    except (KeyError, RuntimeError):
        pass
    log.warning("PyTorch cannot run this teacher, so it runs on the CPU, which is far slower")
    return exact


def label_all(teacher: Teacher, views: Tensor, batch: int) -> Tensor:
    parts = torch.split(views, batch)
    return torch.cat([teacher(part.float()) for part in with_progress(parts, "asking the teacher")])
