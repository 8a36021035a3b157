"""Weights, and perhaps an embedder, to the bytes of a model file."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import msgspec
import onnx
from spox import Var

from edgeface_export.common.settings import Settings
from edgeface_export.experts.embedder import Embedder
from edgeface_export.experts.expert import Expert
from edgeface_export.experts.network import LEAST_CONFIDENCE
from edgeface_export.experts.recipes import DEFAULT_RECIPE
from edgeface_export.experts.weights import Description, Weights
from edgeface_export.graph.assemble import assemble
from edgeface_export.graph.front import Front
from edgeface_runtime.model.metadata import ALIGNMENT_VERSION, Metadata
from edgeface_runtime.model.model import Model
from edgeface_runtime.model.properties import SEEN_KEY, write_metadata
from edgeface_runtime.model.seal import SEAL_DIGITS, SEAL_KEY, seal_of
from edgeface_runtime.model.thresholds import DEFAULT_FAR, UNREACHABLE, Curve, Thresholds
from edgeface_runtime.vision.alignment import PAPERS

_SHUT = Curve((UNREACHABLE, UNREACHABLE))
#: For a model that only measures. It accepts nobody.
UNMEASURED = Thresholds(default=_SHUT, floor=_SHUT, agree=0.0, duplicate=1.0, spread=1.0, evidence="none")


class NeuralStage(NamedTuple):
    embedder: Embedder
    thresholds: Thresholds = UNMEASURED
    #: The direction that all of its vectors share in part, if that is known.
    common: tuple[float, ...] = ()
    #: A GPU runs no whole-number layer.
    for_gpu: bool = False

    def graph(self, picture: Var) -> Var:
        return self.embedder.graph(picture) if self.for_gpu else self.embedder.fastest_graph(picture)


def _confidence_of(weights: Weights) -> Callable[[Front], Var] | None:
    """Recipes with no network borrow the starter's, which knows only the detector's crops."""
    if weights.about.aligned:
        return None
    network = weights.network or Weights.starter(DEFAULT_RECIPE).network
    assert network
    return network.confidence


def model_bytes(weights: Weights, far: float = DEFAULT_FAR, neural: NeuralStage | None = None) -> bytes:
    about = weights.about
    experts = [
        expert.info(weight, about.aligned, about.settings)
        for expert, weight in zip(weights.experts, about.fusion, strict=True)
    ]
    thresholds = {experts[0].stage: about.thresholds}
    if neural:
        experts.append(neural.embedder.info(about.aligned, neural.common))
        thresholds[experts[-1].stage] = neural.thresholds
    confidence = _confidence_of(weights)
    metadata = Metadata(
        recipe=about.recipe,
        far=far,
        aligned=about.aligned,
        alignment_version=ALIGNMENT_VERSION,
        reference_landmarks=tuple((point.real, point.imag) for point in PAPERS.landmarks.tolist()),
        experts=tuple(experts),
        thresholds=thresholds,
        settings=msgspec.to_builtins(about.settings),
        training=about.training,
        least_confidence=LEAST_CONFIDENCE if confidence else 0.0,
    )
    graphs = [expert.graph for expert in weights.experts]
    model = assemble(metadata, graphs, confidence, neural.graph if neural else None)
    onnx.helper.set_model_props(model, write_metadata(metadata) | {SEEN_KEY: " ".join(sorted(weights.seen))})
    return _sealed(model)


def _sealed(model: onnx.ModelProto) -> bytes:
    """Protobuf merges messages that follow each other, so a second one puts the seal at the very end."""
    ending = onnx.ModelProto()
    onnx.helper.set_model_props(ending, {SEAL_KEY: "0" * SEAL_DIGITS})
    content: bytes = model.SerializeToString() + ending.SerializeToString()
    return content[:-SEAL_DIGITS] + seal_of(content).encode()


def measuring_model(experts: list[Expert], settings: Settings) -> Model:
    """Run experts on crops, through the runtime, before they have a fusion or thresholds."""
    equal_weights = (1 / len(experts),) * len(experts)
    about = Description("unfitted", aligned=True, settings=settings, fusion=equal_weights, thresholds=UNMEASURED)
    return Model(model_bytes(Weights(experts, about)))
