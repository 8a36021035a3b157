"""Genuine and impostor scores on the data sets that have one camera each."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from edgeface_export.datasets.draws import enrolment_draws
from edgeface_export.starter.measuring import Measured, measure
from edgeface_runtime.common.arrays import Array, Image
from edgeface_runtime.enrolment.guided import GuidedCapture
from edgeface_runtime.matching.probe import Probe
from edgeface_runtime.media.clip import Clip
from edgeface_runtime.media.folders import Folder, people_in
from edgeface_runtime.model.model import Model
from edgeface_runtime.model.stage import Stage
from edgeface_runtime.vision.embedding import detector_of
from edgeface_runtime.vision.quality import Quality
from edgeface_runtime.vision.tracker import Tracker

#: The sets of stills that are lit as a door should be.
ORDINARY = ("orl", "caltech", "yale", "gatech")
#: Two of Caltech's people who look alike.
LOOK_ALIKES = ("c07", "c22")
_DRAWS = 50
#: Neighbouring frames are nearly the same picture.
_EVERY_NTH_FRAME = 4
_MARGIN = 40


def padded(image: Image) -> Image:
    """The detector needs a margin around a tight crop."""
    return cv2.copyMakeBorder(image, _MARGIN, _MARGIN, _MARGIN, _MARGIN, cv2.BORDER_REPLICATE)


@dataclass(frozen=True)
class Scores:
    """One stage's scores on one data set: pictures against templates, and templates against each other."""

    genuine: Array
    #: Without those of the look-alikes against each other.
    impostor: Array
    look_alikes: Array
    between_templates: Array
    #: Harsh light, or a handful of people, can show that the default is too low. They set no floor.
    ordinary: bool

    @property
    def every_impostor(self) -> Array:
        return np.concatenate([self.impostor, self.look_alikes])

    @classmethod
    def of(cls, model: Model, stage: Stage, faces: Measured, pictures: int = 5, ordinary: bool = True) -> Scores:
        """Of the faces that would be judged, with so many pictures enrolled."""
        vectors, names = faces.vectors[faces.clear], faces.people[faces.clear]
        people, is_look_alike = np.unique(names, return_inverse=True)[1], np.isin(names, LOOK_ALIKES)
        genuine, impostor, look_alikes, between = [], [], [], []
        for enrolled in enrolment_draws(people, pictures, _DRAWS):
            templates = vectors[enrolled].mean(axis=1)
            scores = model.scores(stage, vectors, templates)
            own = people[:, None] == people[enrolled[:, 0]]
            alike = is_look_alike[:, None] & is_look_alike[enrolled[:, 0]]
            not_enrolled = np.isin(np.arange(len(people)), enrolled, invert=True)[:, None]
            genuine.append(scores[own & not_enrolled])
            impostor.append(scores[~own & ~alike])
            look_alikes.append(scores[~own & alike])
            between.append(model.scores(stage, templates, templates)[np.triu_indices(len(templates), 1)])
        return cls(np.hstack(genuine), np.hstack(impostor), np.hstack(look_alikes), np.hstack(between), ordinary)


def _template_and_probes(model: Model, clip: Clip) -> tuple[Array, list[Array]]:
    detector = detector_of(model)
    capture = GuidedCapture(model, detector)
    capture.run(clip.frames())
    template = np.mean([probe.sample() for probe in capture.chosen()], axis=0)
    sightings = islice(map(Tracker(detector).see, clip.frames()), 0, None, _EVERY_NTH_FRAME)
    probes = [Probe(model, face) for face, _, _ in sightings if face and not Quality.of(face).live_fault]
    return template, [probe.sample() for probe in probes if probe.is_clear]


def _of_clips(model: Model, folder: Folder) -> dict[str, Scores]:
    """A template from each clip, against the good frames of the other clips."""
    clips = [(person, path) for person, paths in enumerate(folder.people.values()) for path in paths]
    owners = np.array([person for person, _ in clips])
    measured = [_template_and_probes(model, Clip(path)) for _, path in clips]
    templates = np.array([template for template, _ in measured])
    probes = np.array([probe for _, own in measured for probe in own])
    clip_of_probe = np.repeat(np.arange(len(clips)), [len(own) for _, own in measured])

    same_person = owners[clip_of_probe, None] == owners
    other_clip = clip_of_probe[:, None] != np.arange(len(clips))
    results = {}
    for stage in model.stages:
        scores = model.scores(stage, probes, templates)
        between = model.scores(stage, templates, templates)[owners[:, None] != owners]
        genuine, impostor = scores[same_person & other_clip], scores[~same_person]
        results[stage.name] = Scores(genuine, impostor, impostor[:0], between, ordinary=False)
    return results


def scores_on(model: Model, data: Path) -> dict[str, dict[str, Scores]]:
    """By stage, and then by data set."""
    by_set = {}
    for name in (*ORDINARY, "yaleb"):
        ordinary = name in ORDINARY
        faces = measure(model, people_in(data / name), None if ordinary else padded)
        by_set[name] = {stage.name: Scores.of(model, stage, faces, ordinary=ordinary) for stage in model.stages}
    by_set["clips"] = _of_clips(model, people_in(data / "clips"))
    return {stage.name: {name: own[stage.name] for name, own in by_set.items()} for stage in model.stages}
