"""The texture expert: local filters, a shrunk LDA, and an offset for faces that resemble many people."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import spox.opset.ai.onnx.v17 as op
from spox import Var

from edgeface_export.common.settings import Settings
from edgeface_export.estimators import ShrunkLDA
from edgeface_export.estimators.linear import class_means
from edgeface_export.experts import cohort
from edgeface_export.experts.expert import Expert, FittedExpert
from edgeface_export.experts.nuisances import NUISANCES
from edgeface_export.graph.front import Front, texturer
from edgeface_export.graph.integers import integer_map
from edgeface_export.graph.texture import VERSION
from edgeface_runtime.common.arrays import Array, unit

_ALTERED_PICTURES = 2000
_COHORT_SHARE = 0.5


def _changes(crops: Array, rows: Array, features: Array, rng: np.random.Generator) -> Iterator[Array]:
    """What each nuisance does to the features, scaled so that the rows' scatter has that nuisance's weight."""
    for alter, weight in NUISANCES:
        picked = rng.integers(len(rows), size=_ALTERED_PICTURES)
        altered = np.array([alter(crops[row], rng) for row in rows[picked]])
        yield (texturer()(altered).astype(np.float32) - features[picked]) * np.float32(np.sqrt(weight / len(picked)))


class Texture(FittedExpert):
    kind = "texture"
    offset = True

    @classmethod
    def fit(cls, crops: Array, rows: Array, people: Array, settings: Settings, reduced: bool) -> list[Expert]:
        chosen, features = settings.texture, texturer()(crops, rows).astype(np.float32)
        nuisances = _changes(crops, rows, features, np.random.default_rng(settings.seed))
        lda = ShrunkLDA(chosen.components, chosen.shrinkage, settings.seed).fit(features, people, nuisances)
        arrays = integer_map(lda.scalings_, lda.mean_)
        vectors = unit(features @ (arrays["matrix"] * arrays["scale"]) + arrays["bias"])
        persons = unit(class_means(vectors, people)[0])
        arrays |= cohort.fit(persons, vectors, chosen.cohort, settings.seed)
        return [cls(cls.kind, arrays | {"version": np.array(VERSION, np.int64)})]

    def graph(self, front: Front) -> Var:
        vectors = self._project(front.texture)
        return op.concat([vectors, cohort.offset(vectors, self.arrays, _COHORT_SHARE)], axis=1)
