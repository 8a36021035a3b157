"""Enrolling everyone in a folder that has one subfolder a person."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from edgeface_runtime.common import names
from edgeface_runtime.common.errors import CameraError, EnrolmentError, ImageError
from edgeface_runtime.common.files import PathLike
from edgeface_runtime.enrolment.enroller import Enroller, Enrolment, EnrolmentOptions
from edgeface_runtime.enrolment.samples import SampleCollector
from edgeface_runtime.media.folders import people_in
from edgeface_runtime.store.store import Store

#: A commit costs more than a person's checks, so people share one. A door waits meanwhile, so they are few.
_PICTURES_A_COMMIT = 32
_REFUSALS = (EnrolmentError, ImageError, CameraError)


@dataclass(frozen=True)
class Imported:
    people: list[Enrolment]
    #: Why each of the others was not enrolled.
    refused: dict[str, str]
    skipped: list[str]


class _Collected(NamedTuple):
    name: str
    folder: Path
    collector: SampleCollector


def enrol_folder(enroller: Enroller, store: Store, faces: PathLike, options: EnrolmentOptions) -> Imported:
    """One refusal does not stop the others."""
    store.roster.require_editable()
    folder = people_in(faces)
    result = Imported([], {}, list(folder.skipped))
    waiting: list[_Collected] = []
    waiting_pictures = 0
    for name, paths in folder.people.items():
        own_folder = Path(faces).joinpath(*paths[0].relative_to(faces).parts[:1]) if paths else Path(faces)
        if not store.people.find(name):  # They may have been renamed since the folder was made.
            name = store.pictures.owner([own_folder, *paths]) or name
        try:
            _require_not_removed(store, name, options)
            collector = enroller.collect(names.tidy(name), paths, options)
            waiting_pictures += len(collector.pictures())
            waiting.append(_Collected(name, own_folder, collector))
        except _REFUSALS as error:
            result.refused[name] = str(error)
        if waiting_pictures >= _PICTURES_A_COMMIT:
            _commit(enroller, store, waiting, options, result)
            waiting, waiting_pictures = [], 0
    if waiting:
        _commit(enroller, store, waiting, options, result)
    return replace(result, refused=dict(sorted(result.refused.items())))


def _require_not_removed(store: Store, name: str, options: EnrolmentOptions) -> None:
    if not options.force and store.removals.was_removed(name):
        raise EnrolmentError("was removed from this store; delete the folder, or enrol them with --force")


def _commit(
    enroller: Enroller, store: Store, people: list[_Collected], options: EnrolmentOptions, result: Imported
) -> None:
    """Each is checked against those before them. A refusal comes before anything of theirs is written."""
    with store.editing():
        for name, folder, collector in people:
            try:
                _require_not_removed(store, name, options)  # An admin may have done so meanwhile.
                enrolment = enroller.store_collected(names.tidy(name), collector, options)
            except _REFUSALS as error:
                result.refused[name] = str(error)
                continue
            result.people.append(enrolment)
            result.skipped.extend(enrolment.skipped)
            store.pictures.note(name, [folder], saved=False)
