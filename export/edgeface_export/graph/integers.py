"""Layers in whole numbers: 8-bit activations, which are called counts, and 7-bit weights."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import spox.opset.ai.onnx.v17 as op
from spox import Var

from edgeface_export.graph.ops import as_float, floats
from edgeface_runtime.common.arrays import Array

#: With 8 bits, AVX2's paired uint8 x int8 products would saturate, and x86 would disagree with ARM.
LARGEST_WEIGHT = 63
#: The count that stands for 0. Where it is 0, nothing can be negative, which is the ReLU.
SIGNED, RECTIFIED = 128, 0
#: From so many channels, filters are counted from 1. The results are the same, but onnxruntime then takes its general
#: kernel, which on a Cortex-A72 needs a fifth fewer instructions, and on x86 a tenth more time.
_MANY_CHANNELS = 64


class Counts(NamedTuple):
    values: Var
    #: What one count stands for.
    step: Var
    zero: Var

    @classmethod
    def of(cls, real: Var, step: Array | float, zero: int) -> Counts:
        scaling = floats(step), op.const(np.uint8(zero))
        return cls(op.quantize_linear(real, *scaling), *scaling)

    def convolved(self, layer: Mapping[str, Array], step: Array | float, zero: int, **attributes: Any) -> Counts:
        """By the arrays that `whole_filters` gives."""
        filters = layer["filters"]
        weight_zero = np.int8(filters.shape[1] >= _MANY_CHANNELS and filters.shape[2] > 1)
        weights = op.const(filters + weight_zero), floats(layer["scale"]), op.const(np.full(len(filters), weight_zero))
        output = floats(step), op.const(np.uint8(zero))
        return Counts(op.qlinear_conv(*self, *weights, *output, op.const(layer["bias"]), **attributes), *output)

    def plus(self, other: Counts, step: Array | float, zero: int) -> Counts:
        """onnxruntime makes one whole-number step of this."""
        return Counts.of(op.add(op.dequantize_linear(*self), op.dequantize_linear(*other)), step, zero)


def whole_filters(filters: Array, bias: Array, input_step: float) -> dict[str, Array]:
    """The arrays of a convolution, with one scale for each filter."""
    scale = np.abs(filters).max(axis=(1, 2, 3)).clip(min=1e-6) / LARGEST_WEIGHT
    return {
        "filters": np.ascontiguousarray(np.round(filters / scale[:, None, None, None]), np.int8),
        "scale": scale.astype(np.float32),
        "bias": np.round(bias / (scale * input_step)).astype(np.int32),
    }


def integer_map(matrix: Array, mean: Array) -> dict[str, Array]:
    """The arrays of (features - mean) @ matrix in whole numbers: a quarter of the memory to read for each face."""
    scale = np.abs(matrix).max(axis=0).astype(np.float64) / LARGEST_WEIGHT
    whole = np.round(matrix / scale).astype(np.int8)
    return {"matrix": whole, "scale": scale.astype(np.float32), "bias": (-mean @ (whole * scale)).astype(np.float32)}


def linear(features: Var, arrays: Mapping[str, Array]) -> Var:
    """`features @ matrix + bias`. The features are uint8 if the matrix is int8."""
    matrix, bias = arrays["matrix"], floats(arrays["bias"])
    if matrix.dtype != np.int8:
        return op.gemm(as_float(features), floats(matrix), bias)
    products = op.matmul_integer(features, op.const(np.ascontiguousarray(matrix)))
    return op.add(op.dequantize_linear(products, floats(arrays["scale"]), axis=-1), bias)
