"""SFace in whole numbers. It needs no pictures for that: its batch norms say what range each channel has.

It is a chain of layers, each a convolution, a batch norm and a PRelu, and then a matrix between two more batch norms.
Every channel is scaled to fill the counts, which a PRelu allows, and the next layer's weights undo that.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import onnx
import spox
import spox.opset.ai.onnx.v17 as op
from onnx import helper, numpy_helper
from onnx.utils import Extractor
from spox import Var

from edgeface_export.graph.embedder import plain_graph
from edgeface_export.graph.integers import RECTIFIED, SIGNED, Counts, integer_map, linear, whole_filters
from edgeface_export.graph.ops import floats
from edgeface_runtime.common.arrays import Array

#: The first so many layers stay in float32. They have few weights, and rounding them costs more than it saves.
_FLOAT_LAYERS = 4
#: The counts reach so many deviations from a channel's mean: after a 1x1 convolution, and after a depthwise one.
_REACH, _DEPTHWISE_REACH = 8, 12
_LARGEST_COUNT = 127


class _Norm(NamedTuple):
    gain: Array
    shift: Array
    #: Of its output.
    mean: Array
    deviation: Array


class _Layer(NamedTuple):
    filters: Array
    attributes: dict[str, Any]
    norm: _Norm
    slope: Array
    output: str

    @property
    def is_depthwise(self) -> bool:
        return bool(self.attributes["group"] > 1)

    @property
    def steps(self) -> Array:
        """What one count of each channel stands for."""
        reach = _DEPTHWISE_REACH if self.is_depthwise else _REACH
        steps: Array = (np.abs(self.norm.mean) + reach * self.norm.deviation) / _LARGEST_COUNT
        return steps


def _attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {one.name: helper.get_attribute_value(one) for one in node.attribute}


class _Weights:
    def __init__(self, model: onnx.ModelProto) -> None:
        self._nodes = model.graph.node
        self._arrays = {one.name: numpy_helper.to_array(one).astype(np.float64) for one in model.graph.initializer}

    def _of_kind(self, kind: str) -> list[onnx.NodeProto]:
        return [node for node in self._nodes if node.op_type == kind]

    def _constants(self, node: onnx.NodeProto) -> list[Array]:
        return [self._arrays[name] for name in node.input[1:]]

    def _norms(self) -> list[_Norm]:
        norms = []
        for node in self._of_kind("BatchNormalization"):
            scale, bias, mean, variance = self._constants(node)
            gain = scale / np.sqrt(variance + _attributes(node)["epsilon"])
            norms.append(_Norm(gain, bias - gain * mean, bias, np.abs(gain) * np.sqrt(variance)))
        return norms

    def layers(self) -> list[_Layer]:
        parts = zip(self._of_kind("Conv"), self._norms()[:-2], self._of_kind("PRelu"), strict=True)
        return [
            _Layer(self._constants(conv)[0], _attributes(conv), norm, self._constants(prelu)[0], prelu.output[0])
            for conv, norm, prelu in parts
        ]

    def head(self, steps: Array) -> dict[str, Array]:
        """The last matrix with both batch norms in it, for counts of those steps."""
        (gemm,), (before, after) = self._of_kind("Gemm"), self._norms()[-2:]
        matrix, bias = self._constants(gemm)
        by_channel = matrix.reshape(len(matrix), len(steps), -1)
        bias = after.gain * (bias + by_channel.sum(axis=2) @ before.shift) + after.shift
        scaled = by_channel * (before.gain * steps)[:, None] * after.gain[:, None, None]
        head = integer_map(scaled.reshape(matrix.shape).T, np.full(matrix.shape[1], SIGNED))
        return head | {"bias": head["bias"] + bias}


def _convolved(given: Counts, input_steps: Array, layer: _Layer) -> Counts:
    by_input = input_steps[:, None, None, None] if layer.is_depthwise else input_steps[:, None, None]
    filters = layer.filters * by_input * (layer.norm.gain / layer.steps)[:, None, None, None]
    arrays = whole_filters(filters, layer.norm.shift / layer.steps, input_step=1)
    return given.convolved(arrays, step=1, zero=SIGNED, **layer.attributes)


def _prelu(y: Counts, slope: Array) -> Counts:
    """onnxruntime has no 8-bit PRelu. But it is y + Relu((slope - 1) y), and a convolution's output can rectify."""
    arrays = whole_filters((slope - 1).reshape(-1, 1, 1, 1), np.zeros(len(slope)), input_step=1)
    return y.plus(y.convolved(arrays, step=1, zero=RECTIFIED, group=len(slope)), step=1, zero=SIGNED)


def quantised(model: onnx.ModelProto, pixels: Var) -> Var:
    """The vector of one picture, 1 x 3 x 112 x 112. `model` is SFace with its own operators and float32 weights."""
    weights = _Weights(model)
    layers = weights.layers()
    last_float = layers[_FLOAT_LAYERS - 1]
    extractor = Extractor(onnx.shape_inference.infer_shapes(model))
    in_float = plain_graph(extractor.extract_model([model.graph.input[0].name], [last_float.output]))
    (maps,) = spox.inline(in_float)(pixels).values()
    steps = last_float.steps
    x = Counts.of(op.mul(maps, floats(1 / steps[None, :, None, None])), 1, SIGNED)
    for layer in layers[_FLOAT_LAYERS:]:
        x, steps = _prelu(_convolved(x, steps, layer), layer.slope), layer.steps
    return linear(op.flatten(x.values), weights.head(steps))
