"""What every expert is: a name, fitted arrays, and the graph that they make."""

from __future__ import annotations

import hashlib
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import spox.opset.ai.onnx.v17 as op
from spox import Var

from edgeface_export.common.settings import Settings
from edgeface_export.graph import mtcnn
from edgeface_export.graph.assemble import CROP_INPUT
from edgeface_export.graph.front import Front
from edgeface_export.graph.ops import as_float, floats, unit_rows
from edgeface_runtime.common.arrays import Array
from edgeface_runtime.model.metadata import ALIGNMENT_VERSION, Box, ExpertInfo

#: Whole-number weights have 7 bits. With 8, AVX2's paired uint8 x int8 products would saturate, and x86 would disagree
#: with ARM.
LARGEST_WEIGHT = 63


def fingerprint(kind: str, arrays: dict[str, Array], aligned: bool) -> str:
    """Changes when stored vectors would no longer compare: never with the graph's bytes or a threshold."""
    digest = hashlib.sha256(f"{kind} {ALIGNMENT_VERSION} {'resized' if aligned else mtcnn.digest()}".encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()[:16]


@dataclass(frozen=True)
class Expert(ABC):
    name: str
    #: Every expert ends in one linear map, `features @ matrix + bias`.
    arrays: dict[str, Array]

    kind: ClassVar[str]
    #: Whether the vector ends in an offset that is taken off its scores.
    offset: ClassVar[bool] = False

    @abstractmethod
    def graph(self, front: Front) -> Var:
        """The vectors, N x size."""

    @property
    def size(self) -> int:
        return len(self.arrays["bias"]) + self.offset

    def regions(self, settings: Settings) -> dict[str, Box]:
        """The parts of the crop that it reads, if not the whole."""
        return {}

    def info(self, weight: float, aligned: bool, settings: Settings) -> ExpertInfo:
        """Its entry in the model's metadata. These experts read the papers' crop, and are fused into one stage."""
        return ExpertInfo(
            name=self.name,
            size=self.size,
            weight=weight,
            fingerprint=fingerprint(self.kind, self.arrays, aligned),
            stage="light",
            input=CROP_INPUT,
            alignment="papers",
            offset=self.offset,
            regions=self.regions(settings),
        )

    def _linear(self, features: Var) -> Var:
        """The features are uint8 if the matrix is int8."""
        matrix, bias = self.arrays["matrix"], floats(self.arrays["bias"])
        if matrix.dtype != np.int8:
            return op.gemm(as_float(features), floats(matrix), bias)
        products = as_float(op.matmul_integer(features, op.const(np.ascontiguousarray(matrix))))
        return op.add(op.mul(products, floats(self.arrays["scale"])), bias)

    def _project(self, features: Var) -> Var:
        return unit_rows(self._linear(features))


class FittedExpert(Expert):
    """One that `train` fits on labelled faces."""

    @classmethod
    @abstractmethod
    def fit(cls, crops: Array, rows: Array, people: Array, settings: Settings, reduced: bool) -> list[Expert]:
        """Fit on `crops[rows]`, which show `people`. `reduced` trades exactness for speed."""

    @classmethod
    def pictures_needed(cls, settings: Settings) -> int:
        return 0


def integer_map(matrix: Array, mean: Array) -> dict[str, Array]:
    """The arrays of (features - mean) @ matrix in whole numbers: a quarter of the memory to read for each face."""
    scale = np.abs(matrix).max(axis=0).astype(np.float64) / LARGEST_WEIGHT
    whole = np.round(matrix / scale).astype(np.int8)
    return {"matrix": whole, "scale": scale.astype(np.float32), "bias": (-mean @ (whole * scale)).astype(np.float32)}
