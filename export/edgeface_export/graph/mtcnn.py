"""MTCNN's three networks (Zhang et al. 2016), rebuilt for grey input from the `mtcnn` package's arrays.

They teach the compact detector. Each returns rows of: the logit of a face, four box offsets and, for O-Net, ten
landmark coordinates.
"""

from functools import cache
from importlib.metadata import distribution

import joblib
import lz4.frame
import numpy as np
import spox
import spox.opset.ai.onnx.v17 as op
from spox import Var

from edgeface_export.graph.ops import as_float, branch, build, filled, floats, ints
from edgeface_runtime.common.arrays import Array
from edgeface_runtime.model.session import empty_inputs, open_session
from edgeface_runtime.vision.mtcnn import ONET_INPUT, ONET_SIDE, PNET_INPUT, RNET_INPUT, RNET_SIDE, Mtcnn

#: onnxruntime keeps its fast blocked layout from layer to layer only if channels are a multiple of this.
_BLOCK = 8
#: For each convolution, the pooling after it: (window, round up), or None.
_POOLS: dict[str, list[tuple[int, bool] | None]] = {
    "pnet": [(2, True), None, None],
    "rnet": [(3, True), (3, False), None],
    "onet": [(3, True), (3, False), (2, False), None],
}


@cache
def arrays(network: str) -> list[Array]:
    # Found by path, because importing the package needs TensorFlow.
    path = distribution("mtcnn").locate_file(f"mtcnn/assets/weights/{network}.lz4")
    # joblib would leave its own decompressor open, of which Python 3.13 and later complain.
    with lz4.frame.open(path) as file:
        return list(joblib.load(file))


def _conv_prelu(x: Var, kernel: Array, bias: Array, slope: Array) -> Var:
    """PRelu(y) = (1 - slope) Relu(y) + slope y. Unlike PRelu itself, these operators run in the blocked layout."""
    rest = (1 - slope)[:, None, None]
    if (rest > 0).all():
        y = op.conv(x, floats(kernel * rest[..., None]), floats(bias * rest.ravel()))
        return op.add(op.mul(y, floats([slope[:, None, None] / rest])), op.relu(y))
    y = op.conv(x, floats(kernel), floats(bias))
    return op.add(op.mul(y, floats([1 - rest])), op.mul(op.relu(y), floats([rest])))


def _trunk(network: str, pixels: Var) -> Var:
    x = as_float(op.unsqueeze(pixels, ints(1)))
    for layer, pool in enumerate(_POOLS[network]):
        kernel, bias, slope = (array.astype(np.float64) for array in arrays(network)[3 * layer : 3 * layer + 3])
        kernel = kernel.transpose(3, 2, 0, 1)
        if layer == 0:  # Fold in (pixel - 127.5) / 128 and the three equal colour channels.
            kernel = kernel.sum(axis=1, keepdims=True) / 128
            bias = bias - 127.5 * kernel.sum(axis=(1, 2, 3))
        outputs, inputs = (0, -len(bias) % _BLOCK), (0, -kernel.shape[1] % _BLOCK if layer else 0)
        kernel = np.pad(kernel, (outputs, inputs, (0, 0), (0, 0)))
        x = _conv_prelu(x, kernel, np.pad(bias, outputs), np.pad(slope.ravel(), outputs))
        if pool:
            x, _ = op.max_pool(x, kernel_shape=[pool[0]] * 2, strides=[2, 2], ceil_mode=int(pool[1]))
    return x


def _head(parts: list[Array]) -> Array:
    """Join the output layers, with the two-way softmax as one logit column in front."""
    *regressions, classes = parts
    return np.concatenate([classes[..., 1:] - classes[..., :1], *regressions], axis=-1)


def propose(scene: Var) -> Var:
    """P-Net over a 1 x H x W picture: one row for each 12x12 window, at stride 2, in reading order."""
    heads = arrays("pnet")[9:]
    maps = op.conv(_trunk("pnet", scene), floats(_head(heads[::2]).transpose(3, 2, 0, 1)), floats(_head(heads[1::2])))
    return op.transpose(op.reshape(maps, ints(5, -1)))


def classify(network: str, patches: Var) -> Var:
    """R-Net on 24x24 patches, or O-Net on 48x48 ones."""
    dense, bias, slope, *heads = arrays(network)[3 * len(_POOLS[network]) :]
    dense = dense.reshape(3, 3, -1, len(bias)).transpose(2, 1, 0, 3).reshape(dense.shape)  # From W, H, C order.
    hidden = op.prelu(op.gemm(op.flatten(_trunk(network, patches)), floats(dense), floats(bias)), floats(slope))
    return op.gemm(hidden, floats(_head(heads[::2])), floats(_head(heads[1::2])))


def detector() -> Mtcnn:
    shapes: dict[str, tuple[str | int, ...]] = {
        PNET_INPUT: ("scenes", "height", "width"),
        RNET_INPUT: ("thumb_count", RNET_SIDE, RNET_SIDE),
        ONET_INPUT: ("patch_count", ONET_SIDE, ONET_SIDE),
    }
    inputs = {name: spox.argument(spox.Tensor(np.uint8, shape)) for name, shape in shapes.items()}
    scene, thumbs, patches = inputs.values()
    (found,) = branch(
        filled(patches),
        lambda: [classify("onet", patches)],
        lambda: branch(filled(thumbs), lambda: [classify("rnet", thumbs)], lambda: [propose(scene)]),
    )
    session = open_session(build(inputs, {"found": found}).SerializeToString())
    empty = empty_inputs(session)
    return Mtcnn(lambda given: session.run(None, empty | given))
