"""What every expert is: a name, fitted arrays, and the graph that they make."""

from __future__ import annotations

import hashlib
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from spox import Var

from edgeface_export.common.settings import Settings
from edgeface_export.graph.assemble import CROP_INPUT
from edgeface_export.graph.front import Front
from edgeface_export.graph.integers import linear
from edgeface_export.graph.ops import unit_rows
from edgeface_runtime.common.arrays import Array
from edgeface_runtime.model.metadata import ALIGNMENT_VERSION, Box, ExpertInfo

#: Stands for where a face's landmarks lie. It is the hash of MTCNN's weights, which taught the compact detector.
_LANDMARKS = "39110ca434fb479a484f41b7630c218136576b32232226a981949ed56a643722"


def fingerprint(kind: str, arrays: dict[str, Array], aligned: bool) -> str:
    """Changes when stored vectors would no longer compare: never with the graph's bytes or a threshold."""
    digest = hashlib.sha256(f"{kind} {ALIGNMENT_VERSION} {'resized' if aligned else _LANDMARKS}".encode())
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

    def _project(self, features: Var) -> Var:
        return unit_rows(linear(features, self.arrays))


class FittedExpert(Expert):
    """One that `train` fits on labelled faces."""

    @classmethod
    @abstractmethod
    def fit(cls, crops: Array, rows: Array, people: Array, settings: Settings, reduced: bool) -> list[Expert]:
        """Fit on `crops[rows]`, which show `people`. `reduced` trades exactness for speed."""

    @classmethod
    def pictures_needed(cls, settings: Settings) -> int:
        return 0
