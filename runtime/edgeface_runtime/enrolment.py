"""Enrolment: which pictures to keep, and when to refuse."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from edgeface_runtime import names
from edgeface_runtime.arrays import Array
from edgeface_runtime.errors import EdgefaceError, EnrolmentError
from edgeface_runtime.files import PathLike, write_whole
from edgeface_runtime.gallery import Gallery
from edgeface_runtime.intake import Picture
from edgeface_runtime.judge import Judge
from edgeface_runtime.metadata import Stage
from edgeface_runtime.model import Model
from edgeface_runtime.store import people
from edgeface_runtime.store.database import Database


@dataclass(frozen=True)
class Enrolment:
    name: str
    #: Pictures used now, and samples that the person has in all.
    added: int
    samples: int
    #: One message for each picture that was left out.
    skipped: list[str]
    #: Thresholds that were raised, and why.
    notes: list[str]


@dataclass(frozen=True)
class Imported:
    people: list[Enrolment]
    #: Why each of the others was not enrolled.
    refused: dict[str, str]
    skipped: list[str]


def _trusted_stage(model: Model) -> Stage:
    return next((stage for stage in reversed(model.stages) if stage.limits.fitted), model.stages[0])


def _group(model: Model, vectors: Array, rows: list[int]) -> list[int]:
    """The most typical picture, and each one in turn that agrees with those gathered so far."""
    stage = _trusted_stage(model)
    group = [rows[int(model.scores(vectors[rows], vectors[rows])[stage.name].sum(axis=1).argmax())]]
    while rest := [row for row in rows if row not in group]:
        scores = model.scores(vectors[rest], vectors[group].mean(axis=0)[None])[stage.name][:, 0]
        # Two single pictures score less than a picture and a template.
        agreeing = np.flatnonzero(scores >= stage.limits.agree - (stage.limits.spread if len(group) == 1 else 0))
        if not len(agreeing):
            break
        group += [rest[scores.argmax()]] if len(group) < 5 else [rest[i] for i in agreeing]
    return sorted(group)


def one_person(model: Model, pictures: Sequence[Picture]) -> tuple[list[Picture], list[str]]:
    """The pictures of the person whom most of them show, and a message for each of the others."""
    vectors = np.array([picture.sample.vector for picture in pictures])
    kept = _group(model, vectors, list(range(len(pictures))))
    rest = [row for row in range(len(pictures)) if row not in kept]
    if rest and len(_group(model, vectors, rest)) >= len(kept):
        raise EnrolmentError("the pictures do not look like one person; add clearer ones, or use --force if they are")
    messages = [f"{pictures[row].label}: looks like another person than the other pictures" for row in rest]
    return [pictures[row] for row in kept], messages


def check_against_store(
    model: Model, database: Database, gallery: Gallery, name: str, pictures: Sequence[Picture]
) -> None:
    stage, row = _trusted_stage(model), gallery.find(name)
    template = np.mean([picture.sample.vector for picture in pictures], axis=0)
    own = -np.inf if row is None else model.scores(template[None], gallery.templates[[row]])[stage.name].item()
    singles = (len(pictures) == 1) + (people.sample_count(database, name, stage) == 1)  # They score less than means.
    if row is not None and not own >= stage.limits.floor.at(0.001) + stage.limits.spread * (1 - 0.75 * singles):
        raise EnrolmentError(
            f"these pictures do not look like the {gallery.names[row]!r} who is enrolled; "
            "choose another name, or use --force if it is the same person"
        )
    closest = gallery.closest(template, stage.name, but=row)
    if closest and closest[1] >= max(stage.limits.duplicate, own):
        raise EnrolmentError(
            f"this looks like {gallery.names[closest[0]]!r}, who is already enrolled; use --force for two people"
        )


def raised_thresholds(model: Model, gallery: Gallery, judge: Judge, row: int, camera: str) -> list[str]:
    notes = []
    for stage in model.stages:
        rival, base = judge.rival(row, stage), judge.base_threshold(stage, camera)
        if rival and rival[1] > base:
            notes.append(
                f"{gallery.names[row]} and {gallery.names[rival[0]]} score close to each other, "
                f"so the {stage.name} threshold of both is raised from {base:.3f} to {rival[1]:.3f}"
            )
    return notes


def save_faces(folder: PathLike, name: str, pictures: Sequence[Picture]) -> None:
    """Write pictures in the layout that `store import` reads. They are private, like the store."""
    safe = names.tidy(name).replace("/", "_").replace("\\", "_")
    own = Path(folder) / (f"_{safe}" if safe.startswith(".") else safe)
    try:
        Path(folder).mkdir(0o700, parents=True, exist_ok=True)
        own.mkdir(0o700, exist_ok=True)
    except OSError as error:
        raise EdgefaceError(f"cannot save faces in {own}: {error.strerror}") from None
    for picture in pictures:
        assert picture.frame is not None
        write_whole(own / f"{picture.sample.picture}.png", cv2.imencode(".png", picture.frame)[1].tobytes(), 0o600)
