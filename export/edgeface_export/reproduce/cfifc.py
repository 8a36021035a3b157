"""Tables 1 and 2 and Figures 2 and 3 of Zhou, Yang and Peng (2005): identification by the nearest class mean."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
import scipy.linalg
from scipy.spatial.distance import cdist

from edgeface_export.dataset import Faces
from edgeface_export.estimators import DCTFeatures, ImprovedLDA
from edgeface_export.estimators.linear import class_means, descending_eigen
from edgeface_export.graph.assemble import finder_alone
from edgeface_export.limits import enrolment_draws
from edgeface_export.reproduce.markdown import percent, table
from edgeface_export.settings import EYES, NOSE
from edgeface_runtime.arrays import Array, unit
from edgeface_runtime.geometry import Pyramid, Similarity
from edgeface_runtime.images import read_image, to_grey

INTRODUCTION = """## CFIFC (Zhou, Yang and Peng 2005)

Identification of the training people, by the nearest class mean in Euclidean distance. The whole face is the picture
itself where the head fills it, and otherwise an upright 100 x 100 cut around the head. Eyes and nose come from the
aligned crop. Every method gets the logarithm of the grey levels. The paper leaves these choices and alpha (0.999) open;
they were made on ORL and Yale themselves. By PCA, Fisherfaces keeps pictures less people, and EFM 85% of the variance.
"""
METHODS = ("CFIFC", "EFM", "Fisherfaces", "Eigenfaces")
_SIDES, _HEAD, _MOST_PEOPLE = (4, 5, 6, 7, 8, 9, 10), 100, 200
_PAPER_TABLE_1 = dict(zip(_SIDES, (97.1, 98.2, 98.8, 99.0, 99.2, 98.4, 97.9), strict=True))
_PAPER_TABLE_2 = dict(zip(METHODS, (96.7, 93.9, 92.1, 87.8), strict=True))
_PAPER_AT_25 = 96.4


def _heads(faces: Faces, rows: Array) -> Array:
    finder = finder_alone()
    found = [face for row in rows if (face := finder.central(read_image(faces.paths[row])))]
    if np.median([face.width / face.frame.shape[1] for face in found]) > 0.7:
        return np.array(
            [cv2.resize(to_grey(face.frame), (_HEAD, _HEAD), interpolation=cv2.INTER_AREA) for face in found]
        )
    poses = (Similarity.of_square(face.pose.a * (64.5 + 62j) + face.pose.b, face.pose.a * 270, _HEAD) for face in found)
    return np.array([Pyramid(to_grey(f.frame)).cut(p, _HEAD, _HEAD) for f, p in zip(found, poses, strict=True)])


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


def section(name: str, faces: Faces, splits: int) -> str:
    rows = faces.distinct
    counts = np.bincount(faces.people[rows])
    if not 2 <= (counts > 5).sum() <= _MOST_PEOPLE:
        return f"Left out: these experiments take 2 to {_MOST_PEOPLE} people with six or more pictures each.\n"
    rows = rows[counts[faces.people[rows]] > 5]
    run = _Experiment(np.log(_heads(faces, rows) + 10.0), np.log(faces.data[rows] + 10.0), faces.people[rows], splits)
    project, people = run.methods(), len(set(run.people))

    def at_full_size(train: Array) -> list[Array]:
        return [
            features[:, : people - (method != "Eigenfaces")]
            for method, features in zip(METHODS, project(train), strict=True)
        ]

    holistic = [run.holistic(side) for side in _SIDES]
    by_side = run.mean_accuracy(
        1, lambda train: [run.improved(features, train) for features in holistic], leave_out=True
    )
    published = _PAPER_TABLE_1 if name == "orl" else {}
    first = [["Accuracy", *(percent(value, published.get(side)) for side, value in zip(_SIDES, by_side, strict=True))]]
    sizes = sorted({*range(5, min(people - 1, 40), 5), people - 1})
    by_size = run.mean_accuracy(5, lambda train: [f[:, :size] for f in project(train) for size in sizes]).reshape(4, -1)
    second = [
        [
            method,
            *(
                percent(v, _PAPER_AT_25 if (name, method, n) == ("orl", "CFIFC", 25) else None)
                for n, v in zip(sizes, row, strict=True)
            ),
        ]
        for method, row in zip(METHODS, by_size, strict=True)
    ]
    trained = range(2, min(np.bincount(run.people)[run.people].min(), 10))
    by_count = np.array([run.mean_accuracy(pictures, at_full_size) for pictures in trained]).T
    third = [
        [
            method,
            *(
                percent(v, _PAPER_TABLE_2[method] if (name, n) == ("yale", 5) else None)
                for n, v in zip(trained, row, strict=True)
            ),
        ]
        for method, row in zip(METHODS, by_count, strict=True)
    ]
    return (
        f"Table 1: whole-face DCT coefficients with I-LDA, one picture of each person left out.\n\n"
        f"{table(['Coefficients', *(side**2 for side in _SIDES)], first)}\n"
        f"Figure 2: accuracy by the number of features, with 5 training pictures a person.\n\n"
        f"{table(['Features', *sizes], second)}\n"
        f"Figure 3, and in column 5 Table 2: accuracy by training pictures a person, with {people - 1} features "
        f"({people} for eigenfaces).\n\n{table(['Pictures', *trained], third)}"
    )
