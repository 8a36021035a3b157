"""Small spox helpers."""

from collections.abc import Callable, Sequence

import numpy as np
import onnx
import spox
import spox.opset.ai.onnx.v17 as op
from numpy.typing import ArrayLike
from spox import Var

OPSET, IR_VERSION = 17, 8


def floats(values: ArrayLike) -> Var:
    return op.const(np.array(values, dtype=np.float32, order="C"))


def ints(*values: int) -> Var:
    return op.const(np.array(values, dtype=np.int64))


def as_float(x: Var) -> Var:
    return op.cast(x, to=np.float32)


def window(x: Var, axes: Sequence[int], starts: Sequence[int], ends: Sequence[int]) -> Var:
    return op.slice(x, ints(*starts), ints(*ends), ints(*axes))


def unit_rows(x: Var) -> Var:
    """Scale each row to unit length. A zero row stays zero."""
    return op.lp_normalization(x, axis=1)


def branch(condition: Var, then: Callable[[], Sequence[Var]], otherwise: Callable[[], Sequence[Var]]) -> Sequence[Var]:
    return op.if_(condition, then_branch=then, else_branch=otherwise)


def filled(*tensors: Var) -> Var:
    """Whether any of the tensors has an element."""
    total = op.size(tensors[0])
    for tensor in tensors[1:]:
        total = op.add(total, op.size(tensor))
    return op.cast(total, to=np.bool_)


def build(inputs: dict[str, Var], outputs: dict[str, Var]) -> onnx.ModelProto:
    """A model at the opset and IR version that every supported onnxruntime loads."""
    model = spox.build(inputs, outputs)
    model.ir_version = IR_VERSION
    model.opset_import[0].version = OPSET  # spox names the oldest opset that has these same operators.
    _tidy(model.graph)
    _hoist_weights(model.graph)
    return model


def _branches(graph: onnx.GraphProto) -> list[onnx.GraphProto]:
    return [attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g")]


def _tidy(graph: onnx.GraphProto) -> None:
    for node in graph.node:
        if node.op_type == "MaxPool":  # spox always asks for the indices, which forces a slow kernel.
            del node.output[1:]
    for inner in _branches(graph):
        _tidy(inner)


def _hoist_weights(graph: onnx.GraphProto) -> None:
    """Move whole-number weights out of the graph's own branches, where onnxruntime would hold several copies of them.

    Those of deeper branches stay, since it packs weights for its fast kernels only if they lie at most one level up.
    """
    for inner in _branches(graph):
        for place, node in reversed(list(enumerate(inner.node))):
            weights = node.attribute[0].t if node.op_type == "Constant" else None
            if weights and weights.data_type == onnx.TensorProto.INT8 and len(weights.dims) > 1:
                weights.name = node.output[0]
                graph.initializer.append(weights)
                del inner.node[place]
