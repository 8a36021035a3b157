"""Stages: the experts that run together, are stored together and give one score."""

from __future__ import annotations

import hashlib

from msgspec import Struct

from edgeface_runtime.common.arrays import Array
from edgeface_runtime.model.metadata import Metadata
from edgeface_runtime.model.scoring import Scoring, Term
from edgeface_runtime.model.thresholds import Thresholds


class Stage(Struct, frozen=True):
    name: str
    experts: tuple[str, ...]
    input: str
    alignment: str
    #: Its part of a vector.
    columns: slice
    fingerprint: str
    scoring: Scoring
    thresholds: Thresholds
    far: float
    #: The place of its one expert in the model's list, or None if it is the fusion of the first experts.
    sole_expert: int | None

    @property
    def size(self) -> int:
        return self.scoring.size

    @property
    def default_threshold(self) -> float:
        return self.thresholds.default.at(self.far)

    @property
    def scorer(self) -> str:
        """Equal for stages that may share calibrations. A fused score depends on the weights as well as the vectors."""
        if self.sole_expert is not None:
            return self.fingerprint
        weights = [term.weight for term in self.scoring.terms if term.weight]
        return f"{self.fingerprint}/{_digest(repr(weights))[:8]}"

    def select(self, fused: Array, by_expert: Array) -> Array:
        """This stage's scores, out of the graph's two outputs."""
        return fused if self.sole_expert is None else by_expert[:, self.sole_expert]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def stages_of(metadata: Metadata) -> list[Stage]:
    """From the cheapest to the best."""
    first = metadata.experts[0]
    fused = [expert for expert in metadata.experts if expert.stage == first.stage]
    fusion = Scoring(tuple(Term(expert.size, expert.weight, expert.offset, expert.common) for expert in fused))
    stages = [
        Stage(
            name=first.stage,
            experts=tuple(expert.name for expert in fused),
            input=first.input,
            alignment=first.alignment,
            columns=slice(0, fusion.size),
            fingerprint=_digest(" ".join(expert.fingerprint for expert in fused))[:16],
            scoring=fusion,
            thresholds=metadata.thresholds[first.stage],
            far=metadata.far,
            sole_expert=None,
        )
    ]
    for place in range(len(fused), len(metadata.experts)):
        expert = metadata.experts[place]
        stages.append(
            Stage(
                name=expert.stage,
                experts=(expert.name,),
                input=expert.input,
                alignment=expert.alignment,
                columns=metadata.columns[place],
                fingerprint=expert.fingerprint,
                scoring=Scoring((Term(expert.size, 1.0, expert.offset, expert.common),)),
                thresholds=metadata.thresholds[expert.stage],
                far=metadata.far,
                sole_expert=place,
            )
        )
    return stages
