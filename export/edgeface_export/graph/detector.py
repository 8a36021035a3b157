"""The compact detector's two networks, from the arrays that ship with edgeface."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
import spox.opset.ai.onnx.v17 as op
from spox import Var

from edgeface_export.graph import network
from edgeface_export.graph.integers import linear
from edgeface_export.graph.ops import as_float, floats, ints
from edgeface_runtime.common.arrays import Array

#: The proposal network reads the logarithm of the pixels, on which less light has little effect. These keep it finite,
#: and centre and scale it.
DARK_LEVEL, MIDDLE_LOG, LOG_GAIN = 8, 3.85, 2.5
PROPOSER, LANDMARKER = (Path(__file__).parent.parent / "data" / f"{name}.npz" for name in ("proposer", "landmarker"))


@cache
def _arrays(path: Path) -> Mapping[str, Array]:
    with np.load(path) as archive:
        return dict(archive)


def _pixels(pictures: Var) -> Var:
    return as_float(op.unsqueeze(pictures, ints(1)))


def _logarithms(pixels: Var) -> Var:
    """Looking them up takes a third of the time of working them out."""
    table = LOG_GAIN * (np.log(np.arange(256) + DARK_LEVEL) - MIDDLE_LOG)
    levels = op.cast(op.flatten(pixels), to=np.int32)
    return op.reshape(op.gather_elements(floats([table]), levels, axis=1), op.shape(pixels))


def propose(scene: Var) -> Var:
    """From a 1 x H x W picture to rows x columns x 5: each cell's logit of a face, its shift, log size and roll."""
    arrays = _arrays(PROPOSER)
    maps = network.convolved(_logarithms(op.unsqueeze(scene, ints(1))), arrays)
    return linear(op.squeeze(op.transpose(maps, perm=[0, 2, 3, 1]), ints(0)), arrays)


def place_landmarks(patches: Var) -> Var:
    """N x 1 x 12: the logits of a face and of something in front of it, then x and y of each landmark."""
    arrays = _arrays(LANDMARKER)
    maps = network.convolved(network.standardised(_pixels(patches)), arrays)
    return op.unsqueeze(linear(op.flatten(maps), arrays), ints(1))
