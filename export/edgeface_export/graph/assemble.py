"""The whole model file: detector, experts and scoring behind one set of inputs and outputs."""

from collections.abc import Callable, Sequence

import numpy as np
import onnx
import spox
import spox.opset.ai.onnx.v17 as op
from spox import Var

from edgeface_export.graph import detector
from edgeface_export.graph.front import Front
from edgeface_export.graph.ops import branch, build, filled, floats, ints, unit_rows
from edgeface_runtime.model.metadata import Metadata
from edgeface_runtime.model.session import empty_inputs, open_session
from edgeface_runtime.model.stage import stages_of
from edgeface_runtime.vision.alignment import ARCFACE, PAPERS
from edgeface_runtime.vision.compact_detector import PATCH_INPUT, PATCH_SIDE, SCENE_INPUT, CompactDetector

CROP_INPUT, ARCFACE_INPUT = "crop", "portrait"
#: Added to a squared length, since a template's columns of another stage may be zero.
_NEVER_ZERO = 1e-20
_OUTPUTS = ("found", "vectors", "scores", "expert_scores", "confidence")
#: The shape of one item of each picture input. An input that holds no item skips its part of the graph.
_PICTURE_INPUTS: dict[str, tuple[str | int, ...]] = {
    SCENE_INPUT: ("scene_height", "scene_width"),
    PATCH_INPUT: (PATCH_SIDE, PATCH_SIDE),
    CROP_INPUT: PAPERS.shape,
    ARCFACE_INPUT: ARCFACE.shape,
}


def _nothing(rank: int, columns: int = 0) -> Var:
    return floats(np.zeros((*[0] * (rank - 1), columns)))


def _found(inputs: dict[str, Var]) -> Var:
    scene, patches = inputs[SCENE_INPUT], inputs[PATCH_INPUT]
    return branch(filled(patches), lambda: [detector.place_landmarks(patches)], lambda: [detector.propose(scene)])[0]


def _without(directions: Var, rows: Var) -> Var:
    return op.sub(rows, op.matmul(op.gemm(rows, directions, transB=1), directions))


def _scores(probes: Var, templates: Var, metadata: Metadata) -> Sequence[Var]:
    """Each expert's cosine less both offsets, N x E x M, and their weighted sum, N x M."""
    directions, offsets, common = np.zeros((3, len(metadata.experts), metadata.columns[-1].stop))
    for row, (expert, columns) in enumerate(zip(metadata.experts, metadata.columns, strict=True)):
        directions[row, columns.start : columns.stop - expert.offset] = 1
        offsets[row, columns.stop - 1] = expert.offset
        common[row, columns.start : columns.start + len(expert.common)] = expert.common
    mask, picker = floats(directions), floats(offsets)

    if common.any():
        probes, templates = (_without(floats(common), rows) for rows in (probes, templates))
    parts = op.lp_normalization(op.mul(op.unsqueeze(probes, ints(1)), mask), axis=2)
    template_lengths = op.sqrt(op.gemm(mask, op.mul(templates, templates), floats(_NEVER_ZERO), transB=1))
    cosines = op.div(op.matmul(parts, op.transpose(templates)), template_lengths)
    template_offsets = op.gemm(picker, templates, transB=1)
    probe_offsets = op.unsqueeze(op.gemm(probes, picker, transB=1), ints(2))
    experts = op.sub(op.sub(cosines, template_offsets), probe_offsets)
    return [op.matmul(floats(metadata.weights), experts), experts]


def _picture_inputs() -> dict[str, Var]:
    shapes = {name: (f"{name}_count", *shape) for name, shape in _PICTURE_INPUTS.items()}
    return {name: spox.argument(spox.Tensor(np.uint8, shape)) for name, shape in shapes.items()}


def detector_alone() -> CompactDetector:
    """The detector of every model, for use before there are experts."""
    inputs = _picture_inputs()
    session = open_session(build(inputs, {"found": _found(inputs)}).SerializeToString())
    empty = empty_inputs(session)
    return CompactDetector(lambda given: session.run(None, empty | given))


def assemble(
    metadata: Metadata,
    experts: Sequence[Callable[[Front], Var]],
    confidence: Callable[[Front], Var] | None,
    embedder: Callable[[Var], Var] | None,
) -> onnx.ModelProto:
    size, fused_size = metadata.columns[-1].stop, stages_of(metadata)[0].size
    inputs = _picture_inputs()
    inputs |= {
        name: spox.argument(spox.Tensor(np.float32, (f"{name}_count", size))) for name in ("probes", "templates")
    }

    def recognised(vectors: Var, confidences: Var) -> Sequence[Var]:
        scores = branch(
            filled(inputs["templates"]),
            lambda: _scores(vectors, inputs["templates"], metadata),
            lambda: [_nothing(2), _nothing(3)],
        )
        return [_nothing(3), vectors, *scores, confidences]

    def fused_experts() -> Sequence[Var]:
        front = Front(inputs[CROP_INPUT])
        joined = op.concat([expert(front) for expert in experts], axis=1)
        vectors = op.pad(joined, ints(0, 0, 0, size - fused_size)) if embedder else joined
        return recognised(vectors, confidence(front) if confidence else _nothing(1))

    def detect() -> Sequence[Var]:
        found = _nothing(3) if metadata.aligned else _found(inputs)
        return [found, _nothing(2, size), _nothing(2), _nothing(3), _nothing(1)]

    def embedded() -> Sequence[Var]:
        assert embedder
        return recognised(op.pad(unit_rows(embedder(inputs[ARCFACE_INPUT])), ints(0, fused_size, 0, 0)), _nothing(1))

    def found_or_given() -> Sequence[Var]:
        to_detect = filled(inputs[SCENE_INPUT], inputs[PATCH_INPUT])
        return branch(to_detect, detect, lambda: recognised(op.identity(inputs["probes"]), _nothing(1)))

    def all_but_the_embedder() -> Sequence[Var]:
        return branch(filled(inputs[CROP_INPUT]), fused_experts, found_or_given)

    # The largest network lies in the outermost branch, where its weights cost the least memory.
    if embedder:
        results = branch(filled(inputs[ARCFACE_INPUT]), embedded, all_but_the_embedder)
    else:
        results = all_but_the_embedder()
    model = build(inputs, dict(zip(_OUTPUTS, results, strict=True)))
    model.producer_name = "edgeface"
    return model
