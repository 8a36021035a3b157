"""From a trained student to weights that `export` takes: whole numbers, a cohort, and thresholds."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from msgspec.structs import replace

from edgeface_export.common.settings import Settings
from edgeface_export.experts.network import LEAST_CONFIDENCE, Network
from edgeface_export.experts.recipes import DEFAULT_RECIPE
from edgeface_export.experts.weights import Description, Weights
from edgeface_export.graph.front import CropGraph
from edgeface_export.training.distillation.inventing import Faces, in_grey
from edgeface_export.training.distillation.quantising import quantised
from edgeface_export.training.distillation.spoiling import spoil
from edgeface_export.training.distillation.student import Student
from edgeface_export.training.distillation.views import crop_of
from edgeface_export.training.held_out import embed_crops
from edgeface_export.training.model_file import measuring_model
from edgeface_runtime.common.arrays import Array, unit
from edgeface_runtime.common.errors import DataError
from edgeface_runtime.matching.evidence import Evidence

#: So many spoiled faces show each layer's range.
_RANGE_FACES = 1024
#: A teacher takes two faces for one person's from this cosine on, both with and without their mean vector.
_ONE_PERSON = 0.6
_FEWEST_IMPOSTOR_PAIRS = 10


class HeldOutFaces(NamedTuple):
    """Pictures that the network does not train on, and which of their pairs show two people."""

    crops: Array
    impostors: Array

    @classmethod
    def of(cls, records: Array, teachers_vectors: Array) -> HeldOutFaces:
        directions = unit(teachers_vectors)
        if np.triu(directions @ directions.T < _ONE_PERSON, 1).sum() < _FEWEST_IMPOSTOR_PAIRS:
            raise DataError(
                "the teacher takes these faces for one person's; give pictures of many people, "
                "and check --teacher-mean, --teacher-std and --teacher-bgr"
            )
        centred = unit(directions - directions.mean(axis=0))
        impostors = np.triu(np.minimum(directions @ directions.T, centred @ centred.T) < _ONE_PERSON, 1)
        return cls(np.array([crop_of(record) for record in records]), impostors)

    def unclear_share(self, weights: Weights) -> float:
        assert weights.network
        return float((CropGraph(weights.network.confidence)(self.crops) < LEAST_CONFIDENCE).mean())


def _network(student: Student, records: Array, seed: int) -> Network:
    torch.manual_seed(seed)
    views, shapes = Faces.of(np.random.default_rng(seed).choice(records, _RANGE_FACES))
    layers = quantised(student.cpu(), spoil(Faces(in_grey(views), shapes)).pictures)
    return Network.of(layers, np.array([crop_of(record) for record in records]), seed)


def finish(student: Student, records: Array, held_out: HeldOutFaces, seed: int) -> Weights:
    network, settings = _network(student, records, seed), Settings(seed=seed)
    crops = held_out.crops
    model = measuring_model([network], settings)
    vectors = embed_crops(model, crops, np.arange(len(crops)))
    impostor_scores = model.scores(model.cheapest, vectors, vectors)[held_out.impostors]
    thresholds = Evidence.of(impostor_scores, len(crops)).thresholds()
    evidence = f"extrapolated from {len(crops)} held-out faces, with a margin for another camera"
    about = Description(
        recipe=DEFAULT_RECIPE,
        aligned=False,
        settings=settings,
        fusion=(1.0,),
        thresholds=replace(thresholds, evidence=evidence),
    )
    return Weights([network], about)
