"""Folders of pictures as people keep them."""

import hashlib
import os
import re
from pathlib import Path
from typing import NamedTuple

from edgeface_runtime.common import names
from edgeface_runtime.common.errors import DataError, EdgefaceError, ImageError
from edgeface_runtime.common.files import PathLike, make_private_folder, read_text, write_whole

_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx", "@eadir"}
#: In a person's folder, their name, if the folder cannot bear it.
NAME_FILE = ".name"
#: What some file system refuses or drops, and the ending that only folders with a name file have.
_UNFIT = re.compile(r'[/\\:*?"<>|]|^\.|\.$|-(?=[0-9a-f]{12}$)', re.IGNORECASE)
_LONGEST_BYTES, _READABLE_LETTERS = 200, 40


class Folder(NamedTuple):
    #: Each person's files.
    people: dict[str, list[Path]]
    #: One message for each entry that is left out.
    skipped: list[str]


def folder_name(name: str) -> str:
    """A folder name that no other person's name gives, and that fits any file system."""
    if not _UNFIT.search(name) and len(name.encode()) <= _LONGEST_BYTES and name.lower() not in _CLUTTER:
        return name
    digest = hashlib.sha256(names.key(name).encode()).hexdigest()[:12]
    return f"{_UNFIT.sub('_', name)[:_READABLE_LETTERS]}-{digest}"


def make_folder_of(name: str, parent: Path) -> Path:
    """A private one, which `people_in` reads back under that name."""
    own = parent / folder_name(name)
    make_private_folder(own)
    if own.name != name:
        write_whole(own / NAME_FILE, name.encode(), 0o600)
    return own


def _person_of(folder: Path) -> str:
    """A folder that was renamed by hand goes by its new name."""
    if os.path.isfile(folder / NAME_FILE):
        name = names.tidy(read_text(folder / NAME_FILE))
        if names.key(folder_name(name)) == names.key(folder.name):
            return name
    return names.tidy(folder.name)


def _visible_entries(folder: Path) -> list[Path]:
    """List a folder in a fixed order, without the files that operating systems leave behind."""
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise ImageError(f"{folder}: {error.strerror}") from None
    return [entry for entry in entries if not entry.name.startswith(".") and entry.name.lower() not in _CLUTTER]


def files_under(folder: Path, follow_links: bool = False) -> list[Path]:
    """List the files of a folder and of its subfolders.

    Links to folders are followed only if asked, and only in the folder itself, so there are no loops.
    """
    files: list[Path] = []
    for entry in _visible_entries(folder):
        if entry.is_dir():
            files += files_under(entry) if follow_links or not entry.is_symlink() else []
        elif entry.is_file() or not entry.exists():  # A broken link is named later; a pipe would block the read.
            files.append(entry)
    return files


def people_in(folder: PathLike) -> Folder:
    """Read a folder that has one subfolder for each person.

    Subfolders whose names differ only in case or Unicode form are one person. One that differs from another only in
    invisible characters is left out, since the two may have been saved for different people.
    """
    people: dict[str, list[Path]] = {}
    spelling: dict[str, str] = {}
    skipped = []
    entries = _visible_entries(Path(folder))
    plain = {names.fold(entry.name) for entry in entries if not names.has_invisible(entry.name)}
    for entry in entries:
        if not entry.is_dir():
            skipped.append(f"{entry}: not in a person's subfolder")
            continue
        try:
            name = _person_of(entry)
        except EdgefaceError as error:
            skipped.append(f"{entry}: {error}")
            continue
        if names.has_invisible(entry.name) and (names.key(name) in plain or names.key(name) in spelling):
            skipped.append(f"{entry}: differs from another folder only in invisible characters; rename it")
            continue
        name = spelling.setdefault(names.key(name), name)
        people.setdefault(name, []).extend(files_under(entry))
    if not people:
        raise DataError(f"{folder}: no people found; make one subfolder of pictures for each person")
    return Folder(people, skipped)
