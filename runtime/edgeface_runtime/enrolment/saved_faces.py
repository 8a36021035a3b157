"""`--save-faces`: enrolled pictures, in a folder for each person that `store import` reads back under their name."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from edgeface_runtime.common.errors import EdgefaceError
from edgeface_runtime.common.files import PathLike, write_whole
from edgeface_runtime.enrolment.samples import Picture
from edgeface_runtime.media.folders import make_folder_of


def save(folder: PathLike, name: str, pictures: Sequence[Picture]) -> Path:
    """The pictures are private, like the store. Returns the person's folder."""
    try:
        own = make_folder_of(name, Path(folder))
    except OSError as error:
        raise EdgefaceError(f"cannot save faces in {folder}: {error.strerror}") from None
    for picture in pictures:
        assert picture.png is not None
        write_whole(own / f"{picture.sample.picture}.png", picture.png, 0o600)
    return own
