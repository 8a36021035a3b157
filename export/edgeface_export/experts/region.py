"""One expert for each facial region (Lin et al. 2007)."""

from __future__ import annotations

import numpy as np
import spox.opset.ai.onnx.v17 as op
from spox import Var

from edgeface_export.estimators import RegionPCA
from edgeface_export.experts.base import Expert
from edgeface_export.graph.front import Front, front_end
from edgeface_export.graph.ops import window
from edgeface_export.settings import Settings
from edgeface_runtime.arrays import Array


class Region(Expert):
    kind = "region"

    @classmethod
    def pictures_needed(cls, settings: Settings) -> int:
        return settings.regions.components + settings.regions.dropped + 1

    @classmethod
    def fit(cls, crops: Array, rows: Array, people: Array, settings: Settings) -> list[Expert]:
        chosen, faces = settings.regions, front_end("equalised")(crops, rows, np.uint8)
        return [
            cls.of(name, RegionPCA(box, chosen.components, chosen.dropped, chosen.exponent).fit(faces))
            for name, box in chosen.boxes.items()
        ]

    @classmethod
    def of(cls, name: str, pca: RegionPCA) -> Region:
        matrix, bias = pca.scalings_.astype(np.float32), (-pca.mean_ @ pca.scalings_).astype(np.float32)
        return cls(name, {"box": np.array(pca.box, np.int64), "matrix": matrix, "bias": bias})

    def graph(self, front: Front) -> Var:
        top, left, height, width = self.arrays["box"].tolist()
        return self._project(op.flatten(window(front.equalised, [1, 2], [top, left], [top + height, left + width])))
