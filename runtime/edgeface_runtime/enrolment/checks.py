"""Refusing a new face under a name that is taken, and an enrolled face under a second name."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from edgeface_runtime.common.arrays import Array
from edgeface_runtime.common.errors import EnrolmentError
from edgeface_runtime.enrolment.samples import Picture
from edgeface_runtime.matching.gallery import Gallery
from edgeface_runtime.matching.thresholds import CameraThresholds
from edgeface_runtime.model.stage import Stage
from edgeface_runtime.store.people import Template
from edgeface_runtime.store.store import Store

#: Two means of several pictures must score this many deviations above the level of one person's single frames.
_MEANS_MARGIN = 1.0
#: A single picture scores about this many deviations less than a mean of several.
_SINGLE_PICTURE = 0.75


def _mean(pictures: Sequence[Picture]) -> Array:
    mean: Array = np.mean([picture.sample.vector for picture in pictures], axis=0)
    return mean


def _score(stage: Stage, pictures: Sequence[Picture], template: Array) -> float:
    """The pictures' mean against a template that has only this stage's columns."""
    probe, reference = stage.scoring.normalised(np.array([_mean(pictures)[stage.columns], template]))
    return float(stage.scoring.scores(probe[None], reference[None]).item())


def _may_join(trusted: CameraThresholds, pictures: Sequence[Picture], template: Template) -> bool:
    singles = (len(pictures) == 1) + (template.samples == 1)
    needed = trusted.base.same_person + trusted.base.spread * (_MEANS_MARGIN - _SINGLE_PICTURE * singles)
    return _score(trusted.stage, pictures, template.vector) >= needed


def require_holders_face(store: Store, trusted: CameraThresholds, holder: str, pictures: Sequence[Picture]) -> None:
    """The pictures must show the person who has this name."""
    template = store.people.template(holder, trusted.stage)
    if template is None:
        # They were enrolled under another model. Only the very pictures of that time can vouch for the others:
        # cheaper experts that the two models share would let in whoever wears the same mask.
        hashes = store.people.picture_hashes(holder)
        known = [picture for picture in pictures if picture.hashes & hashes]
        if not known:
            raise EnrolmentError(
                f"{holder!r} was enrolled with another model, and these pictures cannot be tied to that face; "
                "add a picture of that enrolment or its saved faces, or use --force if it is the same person"
            )
        template = Template(_mean(known)[trusted.stage.columns], len(known))
        pictures = [picture for picture in pictures if not picture.hashes & hashes]
    if pictures and not _may_join(trusted, pictures, template):
        raise EnrolmentError(
            f"these pictures do not look like the {holder!r} who is enrolled; "
            "choose another name, or use --new-look if it is the same person (--force skips every check)"
        )


def require_no_duplicate(store: Store, gallery: Gallery, holder: str | None, pictures: Sequence[Picture]) -> None:
    """Nobody but the holder of the name, if it has one, may be enrolled with this face."""
    stage, thresholds = gallery.trusted.stage, gallery.trusted.base
    row = gallery.find(holder) if holder else None
    own_score = -np.inf if row is None else _score(stage, pictures, gallery.templates[row, stage.columns])
    closest = gallery.closest(_mean(pictures), stage, but=row)
    if closest and closest.score >= max(thresholds.duplicate, own_score):
        raise _enrolled_already(gallery.names[closest.row])
    for picture in pictures:  # This also finds those who were enrolled under another model.
        holders = store.people.holders_of(picture.sample)
        if holders and holder not in holders:
            raise _enrolled_already(holders[0])


def _enrolled_already(name: str) -> EnrolmentError:
    return EnrolmentError(
        f"this looks like {name!r}, who is already enrolled; enrol under that name, or use --force for two people"
    )
