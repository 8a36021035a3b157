"""`align`: a folder of people as the crops that a model takes."""

from __future__ import annotations

import io
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from edgeface_export.datasets.folders import read_crops
from edgeface_runtime.common.arrays import Array
from edgeface_runtime.common.errors import EdgefaceError
from edgeface_runtime.common.files import PathLike, make_private_folder, write_whole
from edgeface_runtime.media.folders import make_folder_of

_PRIVATE = 0o600


@dataclass(frozen=True)
class Aligned:
    folder: str
    people: int
    crops: int
    skipped: list[str]


def align(faces: PathLike, output: PathLike) -> Aligned:
    """Each person gets a folder of PNG files, and beside it one NumPy file with the same crops."""
    output = Path(output)
    try:
        if output.exists() and any(output.iterdir()):
            raise EdgefaceError(f"cannot write to {output}: it is not empty")
        found = read_crops(faces)
        make_private_folder(output)
        rows = found.distinct
        people = np.unique(found.people[rows])
        for person in people:
            own = rows[found.people[rows] == person]
            _write(make_folder_of(found.names[person], output), found.data[own], [found.paths[row] for row in own])
    except OSError as error:
        raise EdgefaceError(f"cannot write to {output}: {error.strerror}") from None
    return Aligned(str(output), len(people), len(rows), found.skipped)


def _write(folder: Path, crops: Array, sources: list[Path]) -> None:
    stacked = io.BytesIO()
    np.save(stacked, crops)
    write_whole(folder.with_name(f"{folder.name}.npy"), stacked.getvalue(), _PRIVATE)
    for number, (crop, source) in enumerate(zip(crops, sources, strict=True)):
        path = folder / f"{source.stem}.png"
        while path.exists():  # As from a.jpg beside a.png.
            path = path.with_stem(f"{path.stem}-{number}")
        write_whole(path, cv2.imencode(".png", crop)[1].tobytes(), _PRIVATE)
