"""Folders of links to the pictures that may train the shipped weights, without the people who measure them."""

from __future__ import annotations

import logging
from pathlib import Path

import numpy as np

from edgeface_export.datasets.folders import read_loose
from edgeface_export.datasets.pairs import read_pairs
from edgeface_export.experts.embedder import Embedder
from edgeface_export.starter import fairface
from edgeface_runtime.common.arrays import unit
from edgeface_runtime.media.folders import files_under, people_in
from edgeface_runtime.vision.alignment import ARCFACE
from edgeface_runtime.vision.face_set import FaceSet

log = logging.getLogger("edgeface")
#: LFW's first folds measure the model. The next one is kept from the networks too, so that the fusion meets new people.
TEST_FOLDS, UNSEEN_FOLDS = 2, 3


def _link(files: list[Path], folder: Path) -> None:
    folder.mkdir(parents=True)
    for file in files:
        (folder / file.name).symlink_to(file.resolve())


def link_lfw(lfw: Path, pairs: Path, folds: int, output: Path) -> None:
    """Everyone but the people of the first folds, and whoever has a copy of a picture of theirs."""
    people = people_in(lfw).people
    left_out = {person for pair in read_pairs(pairs, people) if pair.fold < folds for person in pair.people}
    theirs = {file.read_bytes() for person in left_out for file in people[person]}
    for person, files in people.items():
        if not any(file.read_bytes() in theirs for file in files):
            _link(files, output / person)


def plain_vectors(sface: Embedder, files: list[Path]) -> FaceSet:
    return read_loose(files, lambda face: unit(sface.vector(face.aligned(ARCFACE))))


def link_fairface(root: Path, sface: Embedder, output: Path) -> None:
    """The training pictures, less those that SFace ties to somebody who is measured."""
    measured = plain_vectors(sface, fairface.measured_files(root))
    training = plain_vectors(sface, files_under(fairface.training_folder(root)))
    new = (training.data @ measured.data.T).max(axis=1) < fairface.MAYBE_SAME_PERSON
    log.info("leaving out %d of FairFace's %d training faces", (~new).sum(), len(new))
    _link([training.paths[row] for row in np.flatnonzero(new)], output)
