"""An offset for faces that resemble many people: their likeness to the nearest of a cohort of training faces."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import spox.opset.ai.onnx.v17 as op
from sklearn.cluster import KMeans
from spox import Var

from edgeface_export.graph.ops import floats, ints, stored
from edgeface_runtime.common.arrays import Array, unit

NEIGHBOURS = 15


def fit(members: Array, faces: Array, size: int, seed: int) -> dict[str, Array]:
    """The centres of clusters of the members, and what is usual for the faces. Both are unit vectors."""
    clusters = KMeans(min(size, len(members)), init="random", n_init=1, max_iter=8, random_state=seed)
    cohort = unit(clusters.fit(members).cluster_centers_).T.astype(np.float16)
    usual = np.sort(faces @ cohort.astype(np.float32))[:, -NEIGHBOURS:].mean()
    return {"cohort": cohort, "usual": np.array(usual, np.float32)}


def offset(vectors: Var, arrays: Mapping[str, Array], share: Array | float) -> Var:
    """That share of each face's mean cosine with its nearest cohort members, less the usual value. N x 1."""
    cohort = arrays["cohort"]
    nearest, _ = op.top_k(op.matmul(vectors, stored(cohort)), ints(min(NEIGHBOURS, cohort.shape[1])), sorted=0)
    excess = op.sub(op.reduce_mean(nearest, axes=[1]), floats(arrays["usual"]))
    return op.mul(excess, floats(share))
