"""`--save-faces`: enrolled pictures, in a folder for each person that `store import` reads back under their name."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from edgeface_runtime.common.errors import EdgefaceError
from edgeface_runtime.common.files import PathLike, write_whole
from edgeface_runtime.enrolment.samples import Picture
from edgeface_runtime.media.folders import make_folder_of


def save(folder: PathLike, name: str, pictures: Sequence[Picture]) -> list[Path]:
    """The pictures are private, like the store. Returns their files."""
    try:
        own = make_folder_of(name, Path(folder))
    except OSError as error:
        raise EdgefaceError(f"cannot save faces in {folder}: {error.strerror}") from None
    files = [own / f"{picture.sample.picture}.png" for picture in pictures]
    for file, picture in zip(files, pictures, strict=True):
        assert picture.png is not None
        write_whole(file, picture.png, 0o600)
    return files
