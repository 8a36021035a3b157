"""Folders of pictures as people keep them."""

from pathlib import Path

from edgeface_runtime import names
from edgeface_runtime.errors import DataError, EdgefaceError, ImageError
from edgeface_runtime.files import PathLike

_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx", "@eadir"}


def _visible_entries(folder: Path) -> list[Path]:
    """List a folder in a fixed order, without the files that operating systems leave behind."""
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise ImageError(f"{folder}: {error.strerror}") from None
    return [entry for entry in entries if not entry.name.startswith(".") and entry.name.lower() not in _CLUTTER]


def files_under(folder: Path) -> list[Path]:
    """List the files of a folder and of its subfolders. Links to folders are not followed, so there are no loops."""
    files: list[Path] = []
    for entry in _visible_entries(folder):
        if entry.is_dir():
            files += [] if entry.is_symlink() else files_under(entry)
        elif entry.is_file() or not entry.exists():  # A broken link is named later; a pipe would block the read.
            files.append(entry)
    return files


def people_in(folder: PathLike) -> tuple[dict[str, list[Path]], list[str]]:
    """Each person's files, from one subfolder a person, and a message for each entry that is left out.

    Subfolders whose names differ only in case or Unicode form are one person.
    """
    people: dict[str, list[Path]] = {}
    spelling: dict[str, str] = {}
    skipped = []
    for entry in _visible_entries(Path(folder)):
        if not entry.is_dir():
            skipped.append(f"{entry}: not in a person's subfolder")
            continue
        try:
            name = spelling.setdefault(names.key(entry.name), names.tidy(entry.name))
        except EdgefaceError as error:
            skipped.append(f"{entry}: {error}")
            continue
        people.setdefault(name, []).extend(files_under(entry))
    if not people:
        raise DataError(f"{folder}: no people found; make one subfolder of pictures for each person")
    return people, skipped
