"""The combined feature improved Fisher classifier (Zhou et al. 2005), as a verifier of people it has not seen."""

from __future__ import annotations

import numpy as np
import scipy.linalg
import spox.opset.ai.onnx.v17 as op
from spox import Var

from edgeface_export.common.settings import WHOLE_FACE, Settings, thinned
from edgeface_export.estimators import DCTFeatures, ImprovedLDA
from edgeface_export.estimators.dct import dct_basis
from edgeface_export.experts.expert import Expert, FittedExpert
from edgeface_export.graph.front import REDUCED_STEP, Front, equaliser
from edgeface_export.graph.ops import as_float, floats
from edgeface_runtime.common.arrays import Array
from edgeface_runtime.model.metadata import Box


class Cfifc(FittedExpert):
    """The three DCTs are the diagonal blocks of `down @ face @ across`. The scaler and I-LDA fold into one matrix."""

    kind = "cfifc"

    @classmethod
    def fit(cls, crops: Array, rows: Array, people: Array, settings: Settings, reduced: bool) -> list[Expert]:
        chosen, step = settings.cfifc, REDUCED_STEP if reduced else 1
        dct = DCTFeatures(chosen.sizes, [thinned(box, step) for box in chosen.boxes], thinned(WHOLE_FACE, step)[2:])
        features = dct.fit_transform(equaliser(step)(crops, rows))
        lda = ImprovedLDA(chosen.components, chosen.alpha, chosen.epsilon).fit(features, people)
        return [cls.of(dct, lda, step)]

    @classmethod
    def of(cls, dct: DCTFeatures, lda: ImprovedLDA, step: int = 1) -> Cfifc:
        def bases(axis: int) -> Array:
            placed = []
            for box, size in zip(dct.boxes, dct.sizes, strict=True):
                start, length = (box or WHOLE_FACE)[axis::2]
                placed.append(np.pad(dct_basis(length, size), ((0, 0), (start, dct.shape[axis] - start - length))))
            return np.vstack(placed)

        used = np.flatnonzero(scipy.linalg.block_diag(*(np.ones((size, size)) for size in dct.sizes)))
        matrix = np.zeros((sum(dct.sizes) ** 2, lda.scalings_.shape[1]))
        matrix[used] = lda.scalings_ / dct.scaler_.scale_[:, None]
        bias = -(dct.scaler_.mean_ / dct.scaler_.scale_ + lda.mean_) @ lda.scalings_
        arrays = {"down": bases(0), "across": bases(1).T, "matrix": matrix, "bias": bias}
        stored = {name: array.astype(np.float32) for name, array in arrays.items()}
        return cls(cls.kind, stored | {"step": np.array(step, np.int64)})

    def regions(self, settings: Settings) -> dict[str, Box]:
        return {f"{self.name} eyes": settings.cfifc.eyes, f"{self.name} nose": settings.cfifc.nose}

    def graph(self, front: Front) -> Var:
        faces = as_float(front.equalised(int(self.arrays["step"])))
        down, across = floats(self.arrays["down"]), floats(self.arrays["across"])
        coefficients = op.matmul(op.matmul(down, faces), across)
        return self._project(op.flatten(coefficients))
