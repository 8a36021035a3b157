"""A folder of people as one row for each picture with a face. Calibration, training and evaluation share this."""

from __future__ import annotations

import hashlib
import logging
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgeface_runtime.common.arrays import Array, Image
from edgeface_runtime.common.errors import DataError, ImageError
from edgeface_runtime.media.folders import Folder
from edgeface_runtime.media.images import read_image
from edgeface_runtime.vision.face import Face
from edgeface_runtime.vision.quality import UnusableFaceError

log = logging.getLogger("edgeface")
MAX_PICTURES = 200_000


@dataclass
class FaceSet:
    names: list[str]
    #: One message for each file that is left out.
    skipped: list[str]
    #: Crops or vectors, one row a picture.
    data: Array = field(default_factory=lambda: np.zeros(0))
    #: Each row's index into `names`.
    people: Array = field(default_factory=lambda: np.zeros(0, int))
    paths: list[Path] = field(default_factory=list)
    #: A short hash of each row's pixels, by which `evaluate` knows a training picture.
    digests: list[str] = field(default_factory=list)
    picture_sizes: list[str] = field(default_factory=list)
    #: Files that hold a picture but no usable face.
    faceless: list[Path] = field(default_factory=list)

    @property
    def distinct(self) -> Array:
        """The rows, less those that repeat an earlier picture."""
        return np.sort(np.unique(self.digests, return_index=True)[1])


class _File(NamedTuple):
    person: int
    path: Path


class _Row(NamedTuple):
    file: _File
    digest: str
    picture_size: str
    data: Array


class _Failure(NamedTuple):
    file: _File
    error: ImageError | UnusableFaceError


#: Like the built-in `map`. The trainer's runs on every core.
Map = Callable[[Callable[[_File], _Row | _Failure], Iterable[_File]], Iterable[_Row | _Failure]]


def read_faces(
    folder: Folder,
    find: Callable[[Image], Face],
    take: Callable[[Face], Array],
    run: Map = map,
    most_each: int = MAX_PICTURES,
) -> FaceSet:
    """`take` makes a row of the face that `find` gives. Either raises UnusableFaceError to leave a picture out.

    A person's further files are passed over once `most_each` rows of theirs are in, provided that `run` is lazy.
    """
    files = [_File(person, path) for person, paths in enumerate(folder.people.values()) for path in paths]
    if len(files) > MAX_PICTURES:
        raise DataError(f"{len(files)} pictures are more than the limit of {MAX_PICTURES}")

    def read(file: _File) -> _Row | _Failure:
        try:
            image = read_image(file.path)
            face = find(image)
            data = take(face)
        except (ImageError, UnusableFaceError) as error:
            return _Failure(file, error.with_traceback(None))  # The traceback would keep the picture in memory.
        return _Row(file, hashlib.sha256(image.tobytes()).hexdigest()[:12], face.picture_size, data)

    collector = _Collector(folder, len(files))
    for result in run(read, (file for file in files if collector.counts[file.person] < most_each)):
        collector.add(result)
    return collector.finish()


class _Collector:
    def __init__(self, folder: Folder, files: int) -> None:
        self._faces = FaceSet(list(folder.people), list(folder.skipped))
        self._files = files
        self._people: list[int] = []
        self._first_path: dict[str, Path] = {}
        #: Distinct pictures so far, by person.
        self.counts: Counter[int] = Counter()

    def add(self, result: _Row | _Failure) -> None:
        faces, (person, path) = self._faces, result.file
        if isinstance(result, _Failure):
            if isinstance(result.error, UnusableFaceError):
                faces.faceless.append(path)
                faces.skipped.append(f"{path}: {result.error}")
            else:
                faces.skipped.append(str(result.error))
            return

        first = self._first_path.setdefault(result.digest, path)
        if first == path:
            self.counts[person] += 1
        else:
            faces.skipped.append(f"{path}: the same picture as {first}")
        if not self._people:  # One block for all rows, since a list of crops and its copy would double the memory.
            faces.data = np.empty((self._files, *result.data.shape), result.data.dtype)
        faces.data[len(self._people)] = result.data
        self._people.append(person)
        faces.paths.append(path)
        faces.digests.append(result.digest)
        faces.picture_sizes.append(result.picture_size)

    def finish(self) -> FaceSet:
        faces = self._faces
        for message in faces.skipped:
            log.warning("skipped %s", message)
        if not self._people:
            raise DataError(f"no face was found in any of the {self._files} files")
        faces.data, faces.people = faces.data[: len(self._people)], np.array(self._people)
        return faces
