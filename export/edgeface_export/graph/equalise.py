"""Histogram equalisation, equal to cv2.equalizeHist bit for bit."""

import numpy as np
import spox.opset.ai.onnx.v17 as op
from spox import Var

from edgeface_export.graph.ops import as_float, floats, ints
from edgeface_runtime.geometry import CROP_HEIGHT, CROP_WIDTH

_PIXELS = CROP_HEIGHT * CROP_WIDTH


def equalise(crops: Var) -> Var:
    """N x 150 x 130 uint8, to float32 of the same shape."""
    levels = op.cast(op.reshape(crops, ints(-1, _PIXELS)), to=np.int64)
    count = op.shape(levels, end=1)
    bins = op.constant_of_shape(op.concat([count, ints(256)], axis=0), value=np.zeros(1, np.float32))
    ones = op.constant_of_shape(op.shape(levels), value=np.ones(1, np.float32))
    below = op.cumsum(op.scatter_elements(bins, levels, ones, axis=1, reduction="add"), op.const(1))
    darkest = op.reduce_min(op.where(op.greater(below, floats(0)), below, floats(_PIXELS)), axes=[1])
    rest = op.sub(floats(_PIXELS), darkest)
    table = op.round(op.mul(op.sub(below, darkest), op.div(floats(255), op.max([rest, floats(1)]))))
    table = op.where(op.greater(rest, floats(0)), table, as_float(op.const(np.arange(256))))  # A flat crop stays.
    return op.reshape(op.gather_elements(table, levels, axis=1), ints(-1, CROP_HEIGHT, CROP_WIDTH))
