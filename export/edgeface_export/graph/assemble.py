"""The whole model file: finder, experts and scoring behind one set of inputs and outputs."""

from collections.abc import Callable, Sequence

import numpy as np
import onnx
import spox
import spox.opset.ai.onnx.v17 as op
from spox import Var

from edgeface_export.graph import mtcnn
from edgeface_export.graph.front import Front
from edgeface_export.graph.ops import branch, build, filled, floats, ints, unit_rows
from edgeface_runtime.finder import Finder
from edgeface_runtime.metadata import Metadata
from edgeface_runtime.model import PICTURE_INPUTS, no_pictures, open_session


def _nothing(rank: int, columns: int = 0) -> Var:
    return floats(np.zeros((*[0] * (rank - 1), columns)))


def _found(inputs: dict[str, Var]) -> Var:
    def proposals() -> Sequence[Var]:
        return branch(
            filled(inputs["thumbs"]),
            lambda: [mtcnn.judge("rnet", inputs["thumbs"])],
            lambda: [mtcnn.propose(inputs["scene"])],
        )

    return branch(filled(inputs["patches"]), lambda: [mtcnn.judge("onet", inputs["patches"])], proposals)[0]


def _scores(probes: Var, templates: Var, meta: Metadata) -> Sequence[Var]:
    """Each expert's cosine less both offsets, N x E x M, and their weighted sum, N x M."""
    directions, offsets = np.zeros((2, len(meta.experts), meta.columns[-1].stop))
    for row, (expert, columns) in enumerate(zip(meta.experts, meta.columns, strict=True)):
        directions[row, columns.start : columns.stop - expert.offset] = 1
        offsets[row, columns.stop - 1] = expert.offset
    mask, picker = floats(directions), floats(offsets)

    def by_expert(matrix: Var, rows: Var) -> Var:
        return op.gemm(matrix, rows, transB=1)

    def lengths(squares: Var) -> Var:
        return op.sqrt(op.add(squares, floats(1e-20)))

    parts = op.mul(op.unsqueeze(probes, ints(1)), mask)
    parts = op.div(parts, lengths(op.reduce_sum(op.mul(parts, parts), ints(2))))
    cosines = op.div(op.matmul(parts, op.transpose(templates)), lengths(by_expert(mask, op.mul(templates, templates))))
    experts = op.sub(op.sub(cosines, by_expert(picker, templates)), op.unsqueeze(by_expert(probes, picker), ints(2)))
    return [op.reduce_sum(op.mul(experts, floats(meta.weights[:, None])), ints(1), keepdims=0), experts]


def _picture_inputs() -> dict[str, Var]:
    shapes: dict[str, tuple[str | int, ...]] = {
        name: (f"{name}_count", *shape) for name, shape in PICTURE_INPUTS.items()
    }
    shapes["scene"] = ("scene_count", "scene_height", "scene_width")
    return {name: spox.argument(spox.Tensor(np.uint8, shape)) for name, shape in shapes.items()}


def finder_alone() -> Finder:
    """The finder of every model, for use before there are experts."""
    inputs = _picture_inputs()
    session = open_session(build(inputs, {"found": _found(inputs)}).SerializeToString())
    nothing = no_pictures()
    return Finder(lambda name, batch: session.run(None, nothing | {name: batch})[0])


def assemble(
    meta: Metadata, experts: Sequence[Callable[[Front], Var]], embedder: Callable[[Var], Var] | None
) -> onnx.ModelProto:
    size, light_size = meta.columns[-1].stop, meta.stages[0].size
    inputs = _picture_inputs()
    inputs |= {
        name: spox.argument(spox.Tensor(np.float32, (f"{name}_count", size))) for name in ("probes", "templates")
    }

    def light() -> Sequence[Var]:
        front = Front(inputs["crop"])
        joined = op.concat([expert(front) for expert in experts], axis=1)
        return [op.pad(joined, ints(0, 0, 0, size - light_size)) if embedder else joined]

    def neural_or_given() -> Sequence[Var]:
        if not embedder:
            return [op.identity(inputs["probes"])]
        return branch(
            filled(inputs["portrait"]),
            lambda: [op.pad(unit_rows(embedder(inputs["portrait"])), ints(0, light_size, 0, 0))],
            lambda: [op.identity(inputs["probes"])],
        )

    def recognise() -> Sequence[Var]:
        (vectors,) = branch(filled(inputs["crop"]), light, neural_or_given)
        scores = branch(
            filled(inputs["templates"]),
            lambda: _scores(vectors, inputs["templates"], meta),
            lambda: [_nothing(2), _nothing(3)],
        )
        return [_nothing(2), vectors, *scores]

    results = branch(
        filled(inputs["scene"], inputs["thumbs"], inputs["patches"]),
        lambda: [_nothing(2) if meta.aligned else _found(inputs), _nothing(2, size), _nothing(2), _nothing(3)],
        recognise,
    )
    model = build(inputs, dict(zip(("found", "vectors", "scores", "expert_scores"), results, strict=True)))
    model.producer_name = "edgeface"
    return model
