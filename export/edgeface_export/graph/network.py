"""The small networks in whole numbers.

Layer n has the arrays `n.filters`, `n.scale` (one for each filter), `n.bias` and `n.step`, which is what one count of
its output stands for. A layer of stride 1 opens a residual block of two, whose sum has the step `n.sum_step`.
"""

from __future__ import annotations

from collections.abc import Mapping
from itertools import islice

import spox.opset.ai.onnx.v17 as op
from spox import Var

from edgeface_export.graph.integers import RECTIFIED, SIGNED, Counts
from edgeface_export.graph.ops import as_float, floats, ints, window
from edgeface_runtime.common.arrays import Array

#: The part of the crop that the compact network reads, which it shrinks by this factor.
ROWS, COLUMNS, SHRINK = (3, 147), (1, 129), 2
INPUT_SHAPE = ((ROWS[1] - ROWS[0]) // SHRINK, (COLUMNS[1] - COLUMNS[0]) // SHRINK)
#: In grey levels. It keeps the noise of a blank picture from being blown up.
LEAST_DEVIATION = 2.0
#: The unit of the first layer's input, in which its bias is counted.
INPUT_STEP = 1 / 28


def standardised(pictures: Var) -> Var:
    """N x 1 x H x W, each picture with a mean of 0 and a deviation of about 1."""
    return op.instance_normalization(pictures, floats([1]), floats([0]), epsilon=LEAST_DEVIATION**2)


def shrunk(crops: Var) -> Var:
    """N x 1 x 72 x 64."""
    part = window(crops, [1, 2], [ROWS[0], COLUMNS[0]], [ROWS[1], COLUMNS[1]])
    pixels = as_float(op.unsqueeze(part, ints(1)))
    return op.average_pool(pixels, kernel_shape=[SHRINK] * 2, strides=[SHRINK] * 2)


def features(crops: Var, arrays: Mapping[str, Array]) -> Var:
    """The counts of the compact network's last layer, N x size."""
    return op.flatten(convolved(standardised(shrunk(crops)), arrays))


def _stem(pictures: Var, arrays: Mapping[str, Array]) -> Counts:
    """The first layer runs in float32, which on one channel takes half the time of whole numbers."""
    filters, scale, bias = (arrays[f"0.{part}"] for part in ("filters", "scale", "bias"))
    weights = floats(filters * scale[:, None, None, None]), floats(bias * scale * INPUT_STEP)
    return Counts.of(op.conv(pictures, *weights, pads=[1] * 4, strides=[2, 2]), arrays["0.step"], RECTIFIED)


def convolved(pictures: Var, arrays: Mapping[str, Array]) -> Var:
    """The last layer's counts, N x channels x rows x columns."""

    def layer(number: int, given: Counts, zero: int) -> Counts:
        own = {part: arrays[f"{number}.{part}"] for part in ("filters", "scale", "bias")}
        strides = [int(arrays["strides"][number])] * 2
        return given.convolved(own, arrays[f"{number}.step"], zero, pads=[1] * 4, strides=strides)

    x = _stem(pictures, arrays)
    layers = islice(enumerate(arrays["strides"]), 1, None)
    for number, stride in layers:
        y = layer(number, x, RECTIFIED)
        if stride == 1:
            change = layer(next(layers)[0], y, SIGNED)
            y = x.plus(change, arrays[f"{number}.sum_step"], RECTIFIED)
        x = y
    return x.values
