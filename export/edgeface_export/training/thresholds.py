"""A model's thresholds: carried over from a starter's, measured at the door's own camera, or an embedder's."""

from __future__ import annotations

import json

import numpy as np
from msgspec.structs import replace

from edgeface_export.experts.embedder import Embedder
from edgeface_export.experts.weights import DATA
from edgeface_export.training.model_file import NeuralStage
from edgeface_runtime.common.validation import parse
from edgeface_runtime.matching.evidence import OTHER_CAMERA, Evidence
from edgeface_runtime.model.thresholds import DECADES, DEFAULT_FAR, UNREACHABLE, Curve, Thresholds

SFACE_FACTS = DATA / "sface.json"
#: A fusion is at its best on the people it was fitted on, so the rise seen there is doubled, and padded by so many
#: deviations.
_RISE_FACTOR, _RISE_MARGIN = 2, 0.5
#: An embedder is SFace if its answer to the test card has this cosine with SFace's. Quantised copies reach it.
_SAME_EMBEDDER = 0.98


def for_new_fusion(known: Thresholds, before: Evidence, after: Evidence, new_share: float = 0.0) -> Thresholds:
    """Carry the data sets' thresholds over to a fusion that they have not measured. They only rise.

    `new_share` is the weight of its newly fitted experts, which need the margin for another camera.
    """
    seen_rise = max(0.0, after.threshold(DEFAULT_FAR) - before.threshold(DEFAULT_FAR))
    rise = _RISE_FACTOR * seen_rise + _RISE_MARGIN * known.spread + OTHER_CAMERA * new_share

    def raised(curve: Curve) -> Curve:
        return Curve(tuple(threshold + rise for threshold in curve.by_decade))

    evidence = f"{known.evidence}; raised for a new fusion"
    return replace(known, default=raised(known.default), floor=raised(known.floor), evidence=evidence)


def at_same_camera(known: Thresholds, cameras: list[Evidence]) -> Thresholds:
    """What `calibrate` would set, as the default. Of several cameras, the strictest counts."""
    strictest = np.max([evidence.curve(known).by_decade for evidence in cameras], axis=0)
    people = min(evidence.people for evidence in cameras)
    basis = f"extrapolated from {people} held-out people at the door's own camera"
    return replace(known, default=Curve(tuple(strictest.tolist())), evidence=basis)


def neural_stage(embedder: Embedder) -> NeuralStage:
    """With SFace's thresholds if this is SFace. Nothing is known of another embedder, so it starts shut."""
    known = json.loads(SFACE_FACTS.read_text(encoding="utf-8"))
    sface, signature = parse(Thresholds, known["limits"]), np.array(known["signature"])
    if signature.shape == embedder.signature.shape and signature @ embedder.signature > _SAME_EMBEDDER:
        return NeuralStage(embedder, replace(sface, lowerable=False), tuple(known["common"]))
    basis = "none: this embedder accepts nobody until `edgeface calibrate` has measured it"
    return NeuralStage(embedder, replace(sface, default=Curve((UNREACHABLE,) * len(DECADES)), evidence=basis))
