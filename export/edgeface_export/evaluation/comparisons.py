"""Scoring a folder's pairs with an exported model, through the runtime."""

from __future__ import annotations

import csv
import threading
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgeface_export.datasets.draws import enrolment_draws
from edgeface_export.datasets.folders import read_subjects
from edgeface_export.datasets.pairs import ListedPair, draw_pairs, read_pairs
from edgeface_runtime.common.arrays import Array
from edgeface_runtime.common.errors import DataError
from edgeface_runtime.common.files import PathLike, replacing
from edgeface_runtime.common.names import spreadsheet_text
from edgeface_runtime.matching.probe import Probe
from edgeface_runtime.media.folders import Folder, people_in
from edgeface_runtime.model.model import Model
from edgeface_runtime.vision.alignment import PAPERS
from edgeface_runtime.vision.embedding import detector_of
from edgeface_runtime.vision.face import Face
from edgeface_runtime.vision.face_set import FaceSet

FUSED = "fused"
#: What a pair scores when one of its pictures has no face.
NO_SCORE = -2.0
_DRAWS, _MOST_PAIRS = 20, 3_000_000


class Selection(NamedTuple):
    """The pictures to evaluate, none of which has been read yet."""

    root: PathLike
    #: All of the folder's people, of whom a pairs file may list only some.
    everyone: list[str]
    folder: Folder
    listed: list[ListedPair] | None


class Protocol(NamedTuple):
    """What is compared with what. The first items are the rows of the set of faces; templates and misses follow."""

    labels: list[str]
    people: Array
    vectors: Array
    #: The two items of each pair.
    first: Array
    second: Array
    folds: Array | None = None
    #: The rows behind each template.
    enrolled: Array | None = None

    @property
    def same(self) -> Array:
        return np.asarray(self.people[self.first] == self.people[self.second])


class Outcomes(NamedTuple):
    """For each pair, its two people and the decision."""

    first_person: Array
    second_person: Array
    accepted: Array

    @property
    def same(self) -> Array:
        return np.asarray(self.first_person == self.second_person)

    def only(self, chosen: Array) -> Outcomes:
        return Outcomes(*(column[chosen] for column in self))


@dataclass(frozen=True)
class Comparisons:
    faces: FaceSet
    mean_face: Array
    protocol: Protocol
    #: The fused experts', FUSED, and each later stage's. The last is the one that decides.
    scores: dict[str, Array]
    accepted: Array
    #: For each person, how many of their pictures have no usable face.
    faceless: Array
    #: And how many have a face that is scored here, though a door would refuse it as unclear.
    unclear: Array

    @property
    def deciding(self) -> str:
        return list(self.scores)[-1]

    @property
    def scored(self) -> Array:
        """The pairs in which both faces were found."""
        return np.asarray(self.scores[FUSED] != NO_SCORE)

    @cached_property
    def outcomes(self) -> Outcomes:
        """Of the scored pairs, which are those that every rate counts."""
        people, first, second = self.protocol.people, self.protocol.first, self.protocol.second
        return Outcomes(people[first], people[second], self.accepted).only(self.scored)

    def write_csv(self, path: PathLike) -> None:
        protocol = self.protocol
        labels = [spreadsheet_text(label) for label in protocol.labels]
        columns = [protocol.first, protocol.second, protocol.same, self.accepted, *self.scores.values()]
        with replacing(path) as partial, partial.open("w", encoding="utf-8", errors="replace", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["first", "second", "same", "accepted", *map(spreadsheet_text, self.scores)])
            for first, second, same, accepted, *scores in zip(*columns, strict=True):
                cells = ["" if score == NO_SCORE else f"{score:.6f}" for score in scores]
                writer.writerow([labels[first], labels[second], int(same), int(accepted), *cells])


def score_pairs(model: Model, vectors: Array, first: Array, second: Array) -> dict[str, Array]:
    """Every score of every pair, in the order of `Comparisons.scores`. A zero vector is a missing face."""
    names = [expert.name for expert in model.metadata.experts]
    table = np.empty((len(names) + 1, len(first)), np.float32)
    order = np.argsort(second, kind="stable")
    for sharing_a_probe in np.split(order, np.flatnonzero(np.diff(second[order])) + 1):
        probe, templates = vectors[second[sharing_a_probe[:1]]], vectors[first[sharing_a_probe]]
        fused, by_expert = model.compare(probe, templates)
        table[:, sharing_a_probe] = np.vstack([by_expert[0], fused])
    found = np.asarray(vectors.any(axis=1))
    table[:, ~(found[first] & found[second])] = NO_SCORE

    by_name = dict(zip([*names, FUSED], table, strict=True))
    fused_experts = len(model.cheapest.experts)
    return {name: by_name[name] for name in [*names[:fused_experts], FUSED, *names[fused_experts:]]}


class _Embedding:
    """Embeds faces on any thread, and sums their crops on the way."""

    def __init__(self, model: Model) -> None:
        self._model, self._lock = model, threading.Lock()
        self._layout = [("vector", np.float32, model.size), ("clear", bool)]
        self.crop_sum = np.zeros(PAPERS.shape)

    def __call__(self, face: Face) -> Array:
        with self._lock:
            self.crop_sum += face.crop
        probe = Probe(self._model, face)
        return np.array((probe.whole_vector(), probe.is_clear), self._layout)


def _only_listed(folder: Folder, pairs: list[ListedPair]) -> Folder:
    files: dict[str, set[Path]] = {}
    for pair in pairs:
        for person, path in zip(pair.people, pair.paths, strict=True):
            files.setdefault(person, set()).add(path)
    return folder._replace(people={person: sorted(paths) for person, paths in files.items()})


def _labels(paths: list[Path], root: PathLike) -> list[str]:
    return [str(path.relative_to(root)) for path in paths]


def _listed_pairs(faces: FaceSet, folder: Folder, root: PathLike, pairs: list[ListedPair]) -> Protocol:
    """A picture with no face stays in its pairs, as a zero vector."""
    found = set(faces.paths)
    missed = [(person, path) for person, own in enumerate(folder.people.values()) for path in own if path not in found]
    paths = faces.paths + [path for _, path in missed]
    item = {path: number for number, path in enumerate(paths)}
    first, second, folds = np.array([(item[pair.paths[0]], item[pair.paths[1]], pair.fold) for pair in pairs]).T
    people = np.array([*faces.people, *(person for person, _ in missed)])
    vectors = np.pad(faces.data, ((0, len(missed)), (0, 0)))
    return Protocol(_labels(paths, root), people, vectors, first, second, folds)


def _against_templates(faces: FaceSet, root: PathLike, pictures: int) -> Protocol:
    """Each picture against every drawn template that it is no part of."""
    rows = faces.distinct
    people = faces.people[rows]
    owners, most_owners = int((np.bincount(people) > pictures).sum()), _MOST_PAIRS // len(rows)
    if not 0 < owners <= most_owners:
        raise DataError(f"--enrolled needs 1 to {most_owners} people with over {pictures} pictures; found {owners}")
    draws = min(_DRAWS, _MOST_PAIRS // (owners * len(rows)))
    enrolled = rows[np.vstack(list(enrolment_draws(people, pictures, draws)))]
    probe, template = np.nonzero((rows[:, None, None] != enrolled).all(axis=2))

    labels = _labels(faces.paths, root)
    return Protocol(
        labels=labels + [" + ".join(labels[row] for row in own) for own in enrolled],
        people=np.append(faces.people, faces.people[enrolled[:, 0]]),
        vectors=np.vstack([faces.data, faces.data[enrolled].mean(axis=1)]),
        first=rows[probe],
        second=len(faces.people) + template,
        enrolled=enrolled,
    )


def _drawn_pairs(faces: FaceSet, root: PathLike) -> Protocol:
    rows = faces.distinct
    first, second = draw_pairs(faces.people[rows])
    return Protocol(_labels(faces.paths, root), faces.people, faces.data, rows[first], rows[second])


def _count_faceless(faces: FaceSet, folder: Folder) -> Array:
    faceless = set(faces.faceless)
    return np.array([len(faceless.intersection(own)) for own in folder.people.values()])


def select_pictures(root: PathLike, pairs: PathLike | None = None) -> Selection:
    folder = people_in(root)
    listed = read_pairs(pairs, folder.people) if pairs else None
    return Selection(root, list(folder.people), _only_listed(folder, listed) if listed else folder, listed)


def compare_pictures(model: Model, selection: Selection, enrolled: int = 1) -> Comparisons:
    root, folder, listed = selection.root, selection.folder, selection.listed
    embedding = _Embedding(model)
    found = read_subjects(folder, detector_of(model), embedding)
    faces = replace(found, data=np.ascontiguousarray(found.data["vector"]))
    unclear = np.bincount(found.people[~found.data["clear"]], minlength=len(found.names))

    if listed:
        protocol = _listed_pairs(faces, folder, root, listed)
    elif enrolled > 1:
        protocol = _against_templates(faces, root, enrolled)
    else:
        protocol = _drawn_pairs(faces, root)
    if protocol.same.all() or not protocol.same.any():
        raise DataError("evaluation needs two different people, and two pictures of one person")

    scores = score_pairs(model, protocol.vectors, protocol.first, protocol.second)
    deciding = list(scores.values())[-1]
    mean_face = embedding.crop_sum / len(faces.paths)
    accepted = deciding >= model.best.default_threshold
    return Comparisons(faces, mean_face, protocol, scores, accepted, _count_faceless(faces, folder), unclear)
