"""Histogram equalisation, equal to cv2.equalizeHist bit for bit."""

import numpy as np
import spox.opset.ai.onnx.v17 as op
from spox import Var

from edgeface_export.graph.ops import as_float, floats, ints
from edgeface_runtime.vision.alignment import PAPERS


def equalise(crops: Var, step: int = 1) -> Var:
    """N x 150 x 130 uint8, to uint8 that holds every `step`th row and column."""
    height, width = PAPERS.height // step, PAPERS.width // step
    if step > 1:
        crops = op.resize(crops, scales=floats([1, 1 / step, 1 / step]), coordinate_transformation_mode="asymmetric")
    levels = op.cast(op.flatten(crops), to=np.int32)
    darkest = op.reduce_min(levels, axes=[1])
    bins = op.mul(darkest, op.const(np.zeros(256, np.int32)))  # N x 256 zeros, in one step.
    ones = op.constant_of_shape(op.shape(levels), value=np.ones(1, np.int32))
    below = as_float(op.cumsum(op.scatter_elements(bins, levels, ones, axis=1, reduction="add"), op.const(1)))
    at_darkest = op.gather_elements(below, darkest, axis=1)
    rest = op.sub(floats(height * width), at_darkest)
    table = op.mul(op.sub(below, at_darkest), op.div(floats(255), rest))
    # A flat crop has no rest to divide by, and stays as it is.
    table = op.where(op.cast(rest, to=np.bool_), table, floats(np.arange(256)))
    table = op.quantize_linear(table, floats(1), op.const(np.uint8(0)))  # Rounds half to even, as OpenCV does.
    return op.reshape(op.gather_elements(table, levels, axis=1), ints(-1, height, width))
