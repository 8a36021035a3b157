"""One expert for each facial region (Lin et al. 2007)."""

from __future__ import annotations

import numpy as np
import spox.opset.ai.onnx.v17 as op
from spox import Var

from edgeface_export.estimators import RegionPCA
from edgeface_export.experts.base import Expert, integer_map
from edgeface_export.graph.front import COMPACT_STEP, Front, equaliser
from edgeface_export.graph.ops import window
from edgeface_export.settings import Settings, thinned
from edgeface_runtime.arrays import Array


class Region(Expert):
    kind = "region"

    @classmethod
    def pictures_needed(cls, settings: Settings) -> int:
        return settings.regions.components + settings.regions.dropped + 1

    @classmethod
    def fit(cls, crops: Array, rows: Array, people: Array, settings: Settings, compact: bool) -> list[Expert]:
        chosen, step = settings.regions, COMPACT_STEP if compact else 1
        faces = equaliser(step)(crops, rows)
        experts: list[Expert] = []
        for name, box in chosen.boxes.items():
            pca = RegionPCA(thinned(box, step), chosen.components, chosen.dropped, chosen.exponent).fit(faces)
            exact = {
                "matrix": pca.scalings_.astype(np.float32),
                "bias": (-pca.mean_ @ pca.scalings_).astype(np.float32),
            }
            arrays = integer_map(pca.scalings_, pca.mean_) if compact else exact
            experts.append(cls(name, arrays | {"box": np.array(pca.box, np.int64), "step": np.array(step, np.int64)}))
        return experts

    def graph(self, front: Front) -> Var:
        top, left, height, width = self.arrays["box"].tolist()
        return self._project(
            op.flatten(
                window(front.equalised(int(self.arrays["step"])), [1, 2], [top, left], [top + height, left + width])
            )
        )
