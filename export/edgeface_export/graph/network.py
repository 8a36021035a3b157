"""The compact network in whole numbers: 8-bit activations and 7-bit weights.

Layer n has the arrays `n.filters`, `n.scale` (one for each filter), `n.bias` and `n.step`, which is what one count of
its output stands for. A layer of stride 1 opens a residual block of two, whose sum has the step `n.sum_step`.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import spox.opset.ai.onnx.v17 as op
from spox import Var

from edgeface_export.graph.ops import as_float, floats, ints, window
from edgeface_runtime.common.arrays import Array

#: The part of the crop that the network reads, which it shrinks by this factor.
ROWS, COLUMNS, SHRINK = (3, 147), (1, 129), 2
INPUT_SHAPE = ((ROWS[1] - ROWS[0]) // SHRINK, (COLUMNS[1] - COLUMNS[0]) // SHRINK)
#: In grey levels. It keeps the noise of a blank picture from being blown up.
LEAST_DEVIATION = 2.0
#: In deviations of the picture.
INPUT_STEP = 1 / 28
#: The count that stands for 0. Where it is 0, nothing can be negative, which is the ReLU.
_SIGNED, _RECTIFIED = 128, 0


class _Counts(NamedTuple):
    values: Var
    step: Var
    zero: Var

    @classmethod
    def of(cls, real: Var, step: Array | float, zero: int) -> _Counts:
        scaling = floats(step), op.const(np.uint8(zero))
        return cls(op.quantize_linear(real, *scaling), *scaling)

    def real(self) -> Var:
        return op.dequantize_linear(*self)


def standardised(crops: Var) -> Var:
    """N x 1 x 72 x 64, each picture with a mean of 0 and a deviation of about 1."""
    part = window(crops, [1, 2], [ROWS[0], COLUMNS[0]], [ROWS[1], COLUMNS[1]])
    pixels = as_float(op.unsqueeze(part, ints(1)))
    small = op.average_pool(pixels, kernel_shape=[SHRINK] * 2, strides=[SHRINK] * 2)
    return op.instance_normalization(small, floats([1]), floats([0]), epsilon=LEAST_DEVIATION**2)


def features(crops: Var, arrays: Mapping[str, Array]) -> Var:
    """The last layer's counts, N x size."""

    def layer(number: int, given: _Counts, zero: int) -> _Counts:
        filters, scale, bias, step = (arrays[f"{number}.{part}"] for part in ("filters", "scale", "bias", "step"))
        weights = op.const(filters), floats(scale), op.const(np.zeros(len(filters), np.int8))
        output = floats(step), op.const(np.uint8(zero))
        strides = [int(arrays["strides"][number])] * 2
        return _Counts(
            op.qlinear_conv(*given, *weights, *output, op.const(bias), pads=[1] * 4, strides=strides), *output
        )

    x = _Counts.of(standardised(crops), INPUT_STEP, _SIGNED)
    layers = iter(enumerate(arrays["strides"]))
    for number, stride in layers:
        y = layer(number, x, _RECTIFIED)
        if stride == 1:
            change = layer(next(layers)[0], y, _SIGNED)
            y = _Counts.of(op.add(x.real(), change.real()), arrays[f"{number}.sum_step"], _RECTIFIED)
        x = y
    return op.flatten(x.values)
