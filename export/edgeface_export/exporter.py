"""Weights, and perhaps an embedder, to the bytes of a model file."""

from __future__ import annotations

from dataclasses import asdict

import onnx

from edgeface_export.experts import Expert
from edgeface_export.experts.base import fingerprint
from edgeface_export.graph.assemble import assemble
from edgeface_export.neural import Embedder
from edgeface_export.settings import Settings
from edgeface_export.weights import Description, Weights
from edgeface_runtime.geometry import ALIGNMENT_VERSION, CROP
from edgeface_runtime.metadata import LIGHT, NEURAL, SEEN_KEY, UNREACHABLE, Curve, ExpertInfo, Limits, Metadata
from edgeface_runtime.model import Model

DEFAULT_FAR = 0.001
_SHUT = Curve((UNREACHABLE, UNREACHABLE))
#: For a model that only measures. It accepts nobody.
UNFITTED = Limits(_SHUT, _SHUT, 0.0, 1.0, 1.0, "none")


def model_bytes(
    weights: Weights, far: float = DEFAULT_FAR, embedder: Embedder | None = None, neural_limits: Limits = UNFITTED
) -> bytes:
    about = weights.about
    experts = [
        ExpertInfo(
            expert.name, expert.size, weight, fingerprint(expert.kind, expert.arrays, about.aligned), expert.offset
        )
        for expert, weight in zip(weights.experts, about.fusion, strict=True)
    ]
    limits = {LIGHT: about.limits}
    if embedder:
        experts.append(
            ExpertInfo(NEURAL, len(embedder.signature), 0.0, fingerprint(NEURAL, embedder.arrays, about.aligned))
        )
        limits[NEURAL] = neural_limits
    meta = Metadata(
        recipe=about.recipe,
        far=far,
        aligned=about.aligned,
        alignment_version=ALIGNMENT_VERSION,
        alignment_template=tuple((point.real, point.imag) for point in CROP.points.tolist()),
        experts=tuple(experts),
        limits=limits,
        settings=asdict(about.settings),
        training=about.training,
    )
    model = assemble(meta, [expert.graph for expert in weights.experts], embedder.graph if embedder else None)
    onnx.helper.set_model_props(model, meta.to_properties() | {SEEN_KEY: " ".join(sorted(weights.seen))})
    return bytes(model.SerializeToString())


def measuring_model(experts: list[Expert]) -> Model:
    """Run experts through the runtime before they have a fusion or thresholds."""
    equal = (1 / len(experts),) * len(experts)
    return Model(model_bytes(Weights(experts, Description("unfitted", False, Settings(), equal, UNFITTED))))
