"""Tables 1 and 2 and Figures 2 and 3 of Zhou, Yang and Peng (2005): identification by the nearest class mean."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import scipy.linalg
from scipy.spatial.distance import cdist

from edgeface_export.common.settings import EYES, NOSE
from edgeface_export.datasets.draws import enrolment_draws
from edgeface_export.estimators import DCTFeatures, ImprovedLDA
from edgeface_export.estimators.linear import class_means, descending_eigen
from edgeface_export.graph.assemble import detector_alone
from edgeface_export.reproduce.markdown import percent, table
from edgeface_runtime.common.arrays import Array, unit
from edgeface_runtime.media.images import read_image, to_grey
from edgeface_runtime.vision.face_set import FaceSet
from edgeface_runtime.vision.geometry import Pyramid, Similarity

INTRODUCTION = """## CFIFC (Zhou, Yang and Peng 2005)

Identification of the training people, by the nearest class mean in Euclidean distance. The whole face is the picture
itself where the head fills it, and otherwise an upright 100 x 100 cut around the head. Eyes and nose come from the
aligned crop. Every method gets the logarithm of the grey levels. The paper leaves these choices and alpha (0.999) open;
they were made on ORL and Yale themselves. By PCA, Fisherfaces keeps pictures less people, and EFM 85% of the variance.
"""
METHODS = ("CFIFC", "EFM", "Fisherfaces", "Eigenfaces")
_SIDES, _HEAD, _MOST_PEOPLE = (4, 5, 6, 7, 8, 9, 10), 100, 200
#: The head fills a picture if the face takes this share of its width.
_FILLING = 0.7
#: The head's square, in the coordinates of the crop.
_HEAD_CENTRE, _HEAD_SIDE = 64.5 + 62j, 270
#: The paper trains on this many pictures a person, where it does not vary that.
_TRAINING_PICTURES = 5
_PAPER_TABLE_1 = dict(zip(_SIDES, (97.1, 98.2, 98.8, 99.0, 99.2, 98.4, 97.9), strict=True))
_PAPER_TABLE_2 = dict(zip(METHODS, (96.7, 93.9, 92.1, 87.8), strict=True))
_PAPER_AT_25 = 96.4


def _heads(faces: FaceSet, rows: Array) -> Array:
    """The paper's whole face: the picture itself where the head fills it, and otherwise a cut around the head."""
    detector = detector_alone()
    found = [face for row in rows if (face := detector.subject(read_image(faces.paths[row])))]
    fills_the_picture = np.median([face.width / face.frame.shape[1] for face in found]) > _FILLING
    heads = []
    for face in found:
        grey = to_grey(face.frame)
        if fills_the_picture:
            heads.append(cv2.resize(grey, (_HEAD, _HEAD), interpolation=cv2.INTER_AREA))
        else:
            centre, side = face.pose.a * _HEAD_CENTRE + face.pose.b, face.pose.a * _HEAD_SIDE
            heads.append(Pyramid(grey).cut(Similarity.of_square(centre, side, _HEAD), _HEAD, _HEAD))
    return np.array(heads)


def _fisher(features: Array, people: Array) -> Array:
    """Plain LDA's directions, which whiten the within-class scatter."""
    means, sizes, members = class_means(features, people)
    residuals, centred = features - means[members], (means - features.mean(axis=0)) * np.sqrt(sizes)[:, None]
    within = residuals.T @ residuals
    within += 1e-9 * within.trace() / len(within) * np.eye(len(within))
    return np.asarray(scipy.linalg.eigh(centred.T @ centred, within)[1][:, ::-1][:, : len(means) - 1])


@dataclass(frozen=True)
class _Experiment:
    heads: Array
    crops: Array
    people: Array
    splits: int

    def holistic(self, side: int) -> Array:
        return np.asarray(DCTFeatures((side,), (None,)).fit_transform(self.heads))

    def mean_accuracy(
        self, pictures: int, project: Callable[[Array], list[Array]], *, leave_out: bool = False
    ) -> Array:
        """`project` takes the training rows, and gives every picture's features under each variant."""
        results = []
        for drawn in enrolment_draws(self.people, pictures, self.splits):
            train = np.isin(np.arange(len(self.people)), drawn, invert=leave_out)
            labels, truth = np.unique(self.people[train]), self.people[~train]
            distances = (cdist(f[~train], class_means(f[train], self.people[train])[0]) for f in project(train))
            results.append([(labels[own.argmin(axis=1)] == truth).mean() for own in distances])
        return np.asarray(np.mean(results, axis=0))

    def improved(self, features: Array, train: Array) -> Array:
        scaled = (features - features[train].mean(axis=0)) / features[train].std(axis=0)
        return np.asarray(ImprovedLDA().fit(scaled[train], self.people[train]).transform(scaled))

    def methods(self) -> Callable[[Array], list[Array]]:
        """The four methods' features, in the order of METHODS."""
        combined = np.hstack([self.holistic(7), DCTFeatures((4, 4), (EYES, NOSE)).fit_transform(self.crops)])
        pixels = self.heads.reshape(len(self.heads), -1).astype(np.float64)
        gram = pixels @ pixels.T

        def project(train: Array) -> list[Array]:
            products = gram[:, train] - gram[train][:, train].mean(axis=0)
            products -= products.mean(axis=1, keepdims=True)
            values, vectors = descending_eigen(products[train])
            people, rank = self.people[train], int((values > 1e-9 * values[0]).sum())
            eigen = products @ vectors[:, :rank] / np.sqrt(values[:rank])
            most = min(rank, len(people) - len(set(people)))
            enough = min(most, int(np.searchsorted(np.cumsum(values) / values.sum(), 0.85)) + 1)
            efm = eigen[:, :enough] @ _fisher(eigen[train, :enough], people)
            fisher = eigen[:, :most] @ unit(_fisher(eigen[train, :most], people).T).T
            return [self.improved(combined, train), efm, fisher, eigen]

        return project


def _table_1(experiment: _Experiment, name: str) -> str:
    holistic = [experiment.holistic(side) for side in _SIDES]
    accuracies = experiment.mean_accuracy(
        1, lambda train: [experiment.improved(features, train) for features in holistic], leave_out=True
    )
    published = _PAPER_TABLE_1 if name == "orl" else {}
    cells = [percent(accuracy, published.get(side)) for side, accuracy in zip(_SIDES, accuracies, strict=True)]
    caption = "Table 1: whole-face DCT coefficients with I-LDA, one picture of each person left out."
    return f"{caption}\n\n" + table(["Coefficients", *(side**2 for side in _SIDES)], [["Accuracy", *cells]])


def _method_rows(columns: Sequence[int], accuracies: Array, published: dict[tuple[str, int], float]) -> list[list[str]]:
    """`published` is by method and column."""
    rows = []
    for method, own in zip(METHODS, accuracies, strict=True):
        cells = [percent(value, published.get((method, column))) for column, value in zip(columns, own, strict=True)]
        rows.append([method, *cells])
    return rows


def _figure_2(experiment: _Experiment, name: str) -> str:
    project, people = experiment.methods(), len(set(experiment.people))
    sizes = sorted({*range(5, min(people - 1, 40), 5), people - 1})
    accuracies = experiment.mean_accuracy(
        _TRAINING_PICTURES, lambda train: [features[:, :size] for features in project(train) for size in sizes]
    )
    published = {("CFIFC", 25): _PAPER_AT_25} if name == "orl" else {}
    rows = _method_rows(sizes, accuracies.reshape(len(METHODS), -1), published)
    caption = f"Figure 2: accuracy by the number of features, with {_TRAINING_PICTURES} training pictures a person."
    return f"{caption}\n\n" + table(["Features", *sizes], rows)


def _figure_3(experiment: _Experiment, name: str) -> str:
    project, people = experiment.methods(), len(set(experiment.people))
    sizes = [people if method == "Eigenfaces" else people - 1 for method in METHODS]

    def at_full_size(train: Array) -> list[Array]:
        return [features[:, :size] for features, size in zip(project(train), sizes, strict=True)]

    fewest_pictures = int(np.bincount(experiment.people)[experiment.people].min())
    counts = range(2, min(fewest_pictures, 10))
    accuracies = np.array([experiment.mean_accuracy(pictures, at_full_size) for pictures in counts]).T
    published = {(method, _TRAINING_PICTURES): value for method, value in _PAPER_TABLE_2.items() if name == "yale"}
    caption = (
        f"Figure 3, and in column {_TRAINING_PICTURES} Table 2: accuracy by training pictures a person, "
        f"with {people - 1} features ({people} for eigenfaces)."
    )
    return f"{caption}\n\n" + table(["Pictures", *counts], _method_rows(counts, accuracies, published))


def section(name: str, faces: FaceSet, splits: int) -> str:
    rows = faces.distinct
    has_enough = np.bincount(faces.people[rows]) > _TRAINING_PICTURES
    if not 2 <= has_enough.sum() <= _MOST_PEOPLE:
        return f"Left out: these experiments take 2 to {_MOST_PEOPLE} people with six or more pictures each.\n"
    rows = rows[has_enough[faces.people[rows]]]
    heads, crops = np.log(_heads(faces, rows) + 10.0), np.log(faces.data[rows] + 10.0)
    experiment = _Experiment(heads, crops, faces.people[rows], splits)
    return "\n".join(part(experiment, name) for part in (_table_1, _figure_2, _figure_3))
