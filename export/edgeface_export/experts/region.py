"""One expert for each facial region (Lin et al. 2007)."""

from __future__ import annotations

import numpy as np
import spox.opset.ai.onnx.v17 as op
from spox import Var

from edgeface_export.common.settings import Settings, thinned
from edgeface_export.estimators import RegionPCA
from edgeface_export.experts.expert import Expert, FittedExpert
from edgeface_export.graph.front import REDUCED_STEP, Front, equaliser
from edgeface_export.graph.integers import integer_map
from edgeface_export.graph.ops import window
from edgeface_runtime.common.arrays import Array
from edgeface_runtime.model.metadata import Box


class Region(FittedExpert):
    kind = "region"

    @classmethod
    def pictures_needed(cls, settings: Settings) -> int:
        return settings.regions.components + settings.regions.dropped + 1

    @classmethod
    def fit(cls, crops: Array, rows: Array, people: Array, settings: Settings, reduced: bool) -> list[Expert]:
        chosen, step = settings.regions, REDUCED_STEP if reduced else 1
        faces = equaliser(step)(crops, rows)
        experts: list[Expert] = []
        for name, box in chosen.boxes.items():
            pca = RegionPCA(thinned(box, step), chosen.components, chosen.dropped, chosen.exponent).fit(faces)
            exact = {
                "matrix": pca.scalings_.astype(np.float32),
                "bias": (-pca.mean_ @ pca.scalings_).astype(np.float32),
            }
            arrays = integer_map(pca.scalings_, pca.mean_) if reduced else exact
            experts.append(cls(name, arrays | {"box": np.array(pca.box, np.int64), "step": np.array(step, np.int64)}))
        return experts

    def regions(self, settings: Settings) -> dict[str, Box]:
        return {self.name: settings.regions.boxes[self.name]}

    def graph(self, front: Front) -> Var:
        top, left, height, width = self.arrays["box"].tolist()
        faces = front.equalised(int(self.arrays["step"]))
        region = window(faces, [1, 2], [top, left], [top + height, left + width])
        return self._project(op.flatten(region))
