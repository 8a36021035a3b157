"""An offset for faces that resemble many people: their likeness to the nearest of a cohort of training faces."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import spox.opset.ai.onnx.v17 as op
from sklearn.cluster import KMeans
from spox import Var

from edgeface_export.graph.integers import LARGEST_WEIGHT, SIGNED, Counts
from edgeface_export.graph.ops import as_float, floats, ints
from edgeface_runtime.common.arrays import Array, unit

NEIGHBOURS = 15
#: What one count of a unit vector stands for. Rounding it and the cohort moves an offset by up to about 0.003.
_VECTOR_STEP = 1 / 127


def fit(members: Array, faces: Array, size: int, seed: int) -> dict[str, Array]:
    """The centres of clusters of the members, and what is usual for the faces. Both are unit vectors."""
    clusters = KMeans(min(size, len(members)), init="random", n_init=1, max_iter=8, random_state=seed)
    cohort = unit(clusters.fit(members).cluster_centers_).T.astype(np.float16)
    usual = np.sort(faces @ cohort.astype(np.float32))[:, -NEIGHBOURS:].mean()
    return {"cohort": cohort, "usual": np.array(usual, np.float32)}


def offset(vectors: Var, arrays: Mapping[str, Array], share: Array | float) -> Var:
    """That share of each face's mean cosine with its nearest cohort members, less the usual value. N x 1."""
    cohort = arrays["cohort"].astype(np.float32)
    cohort_step = np.abs(cohort).max() / LARGEST_WEIGHT
    whole_cohort = op.const(np.ascontiguousarray(np.round(cohort / cohort_step), np.int8))
    counts = Counts.of(vectors, _VECTOR_STEP, SIGNED)
    products = op.matmul_integer(counts.values, whole_cohort, counts.zero)

    neighbours = min(NEIGHBOURS, cohort.shape[1])
    nearest, _ = op.top_k(products, ints(neighbours), sorted=0)
    to_mean_cosine = np.full((neighbours, 1), _VECTOR_STEP * cohort_step / neighbours)
    return op.gemm(as_float(nearest), floats(share * to_mean_cosine), floats(-share * arrays["usual"]))
