"""`calibrate`: measuring impostor scores camera by camera, and saying what that changes."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgeface_runtime.common.arrays import Array
from edgeface_runtime.common.errors import DataError
from edgeface_runtime.common.files import PathLike
from edgeface_runtime.matching.evidence import (
    MIN_PEOPLE,
    MOST_PEOPLE,
    MOST_PICTURES,
    Evidence,
    by_camera,
    impostor_scores,
)
from edgeface_runtime.matching.probe import Probe
from edgeface_runtime.matching.thresholds import CameraEvidence, CameraThresholds
from edgeface_runtime.media.folders import people_in
from edgeface_runtime.model.model import Model
from edgeface_runtime.model.thresholds import UNREACHABLE
from edgeface_runtime.store.calibrations import StoredCalibration
from edgeface_runtime.store.store import Store
from edgeface_runtime.vision.detector import Detector
from edgeface_runtime.vision.face_set import read_faces
from edgeface_runtime.vision.quality import sole_face


@dataclass(frozen=True)
class Calibration:
    """What was measured at one camera, for the stage that decides."""

    #: The camera's identity, or if it is not `named`, a description of the pictures.
    camera: str
    named: bool
    stage: str
    evidence: Evidence
    comparisons: int
    highest_stranger: float
    #: Comparisons of different people that reach the threshold.
    false_accepts: int
    default_threshold: float
    #: The one that now holds for such pictures.
    threshold: float
    #: The one that these pictures alone would support.
    supported_threshold: float
    at_floor: bool
    far: float

    @property
    def pairs(self) -> int:
        return math.comb(self.evidence.people, 2)

    @property
    def _effect(self) -> str:
        if self.threshold >= UNREACHABLE:
            return "the model does not tell these people apart, so it accepts nobody"
        if self.default_threshold >= UNREACHABLE and not self.named:
            return "this holds at every camera, with a margin for that; --camera-name gives one camera a lower one"
        if self.supported_threshold > self.default_threshold:
            return "raised, at every camera"
        if self.threshold < self.default_threshold:
            return f"{'set' if self.default_threshold >= UNREACHABLE else 'lowered'}, at this camera only"
        if self.named and self.threshold > self.supported_threshold:
            return "not lowered, since another calibration raised it at every camera"
        if self.supported_threshold < self.default_threshold:
            return f"not lowered to {self.supported_threshold:.3f}, since the camera is unknown; see --camera-name"
        return "no reason to raise it, and this model's is never lowered"

    def describe(self) -> str:
        provable = min(1.0, 3 / self.pairs)  # The rule of three.
        basis = "within what they can show" if provable <= self.far else "extrapolated"
        before = "none" if self.default_threshold >= UNREACHABLE else f"{self.default_threshold:.3f}"
        return (
            f"{self.camera}: threshold {self.threshold:.3f} "
            f"({'the floor; ' if self.at_floor else ''}uncalibrated {before})\n"
            f"  {self._effect}\n"
            f"  measured: {self.evidence.people} people, {self.comparisons} comparisons of strangers, highest score "
            f"{self.highest_stranger:.3f}, {self.false_accepts} at or above the threshold\n"
            f"  {self.pairs} pairs of people can show no FAR below {provable:.2%}, so {self.far:.3%} is {basis}"
        )


class _Seen(NamedTuple):
    person: int
    vector: Array
    camera: str | None
    picture_size: str


def from_enrolled(model: Model, store: Store, camera: str | None) -> list[Calibration]:
    """Each camera's own samples calibrate it. With `camera`, only that one is calibrated."""
    samples = store.people.samples(model.best, model.size)
    seen = [_Seen(person, sample.vector, sample.camera, sample.size) for person, sample in samples]
    if camera:
        seen = [one for one in seen if one.camera == camera]
        if (found := len({one.person for one in seen})) < MIN_PEOPLE:
            raise DataError(
                f"calibration needs {MIN_PEOPLE} people seen by the camera {camera!r}; found {found}. "
                "Enrol them with the same --camera-name, or give a folder of that camera's pictures"
            )
    return _calibrate(model, store, seen, where="as enrolled")


def from_folder(
    model: Model, store: Store, detector: Detector, path: PathLike, camera: str | None
) -> list[Calibration]:
    folder = people_in(path)
    folder = folder._replace(people=dict(islice(folder.people.items(), MOST_PEOPLE)))
    find = partial(sole_face, detector)
    faces = read_faces(folder, find, lambda face: Probe(model, face).sample(), most_each=MOST_PICTURES)
    seen = [
        _Seen(faces.people[row], faces.data[row], camera, faces.picture_sizes[row])
        for row in faces.distinct.tolist()
        if np.isfinite(faces.data[row]).all()
    ]
    shown = os.fsencode(Path(path).resolve()).decode(errors="replace")
    return _calibrate(model, store, seen, where=f"in {shown}")


def _calibrate(model: Model, store: Store, seen: Sequence[_Seen], where: str) -> list[Calibration]:
    """Measure and store. Pictures of no known camera are grouped by size, and described by `where` they came from."""
    vectors = np.array([one.vector for one in seen])
    persons = np.array([one.person for one in seen])
    cameras = [(one.camera or f"{one.picture_size} pictures {where}", bool(one.camera)) for one in seen]
    measured: dict[CameraEvidence, Array] = {}
    for (camera, named), people in by_camera(vectors, persons, cameras):
        scores = impostor_scores(model, people)
        measured[CameraEvidence(camera, named, Evidence.of(scores, len(people)))] = scores

    with store.transaction():
        rows = [StoredCalibration(one.camera, one.named, *astuple(one.evidence)) for one in measured]
        store.calibrations.save(model.best.scorer, rows)
        thresholds = CameraThresholds.load(store, model.best)
    return [_result(one, scores, thresholds) for one, scores in measured.items()]


def _result(measured: CameraEvidence, scores: Array, thresholds: CameraThresholds) -> Calibration:
    stage, threshold = thresholds.stage, thresholds.at(measured.identity)
    return Calibration(
        camera=measured.camera,
        named=measured.named,
        stage=stage.name,
        evidence=measured.evidence,
        comparisons=len(scores),
        highest_stranger=float(scores.max()),
        false_accepts=int((scores >= threshold).sum()),
        default_threshold=stage.default_threshold,
        threshold=threshold,
        supported_threshold=measured.evidence.curve(thresholds.base).at(stage.far),
        at_floor=threshold <= thresholds.base.lowest.at(stage.far) + 1e-9,
        far=stage.far,
    )
