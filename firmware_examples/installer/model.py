"""Making the model on the board, with training libraries that are gone afterwards."""

from __future__ import annotations

import os
import tempfile
from argparse import Namespace
from pathlib import Path
from typing import NamedTuple

from installer.board import CHECKOUT, Board, InstallError, output, put, run
from installer.software import PIP_INSTALL

_SITE = "import sysconfig; print(sysconfig.get_path('purelib'))"


class Recipe(NamedTuple):
    title: str
    arguments: tuple[str, ...]


_COMPACT = Recipe("the compact model", ())
#: For a backup from 0.1.0, whose default it was.
_LIGHT = Recipe("the light model", ("--recipe", "light"))


def _recipes(options: Namespace) -> list[Recipe]:
    """The best first."""
    sface = Recipe("SFace", ("--neural", options.sface or "sface"))
    return [sface] if options.sface else [_COMPACT] if options.compact else [sface, _COMPACT, _LIGHT]


def provide(board: Board, options: Namespace, target: Path, people: Path) -> None:
    """A new model must keep everyone in the store or backup `people` enrolled, unless the user forces it."""
    may_keep = target.exists() and not (options.model or options.sface or options.compact)
    if may_keep and not options.restore:
        print("The door keeps its model.")
        return
    # Not /tmp, which may be in memory.
    with tempfile.TemporaryDirectory(prefix="edgeface-", dir="/var/tmp") as folder:
        made, trial = Path(folder, "door.onnx"), Path(folder, "people.db")
        if people.exists() and people.stat().st_size and not options.force:
            board.edgeface("store", "restore", people, "--store", trial)  # Opening an old store would migrate it.
        if options.model:
            _require_fit(board, options.model, trial)
            model, title = options.model, str(options.model)
        elif may_keep and not _stale(board, target, trial):
            model, title = target, "the model that it had"
        else:
            model, title = made, _export_first(board, _recipes(options), made, trial)
        put(target, model.read_bytes(), 0o644)
    print(f"The door uses {title}.")


def _export_first(board: Board, recipes: list[Recipe], model: Path, people: Path) -> str:
    print("Making the model.")
    python = _trainer(board, model.parent / "trainer")
    os.environ.setdefault("HF_HOME", str(model.parent / "hub"))
    for recipe in recipes:
        try:
            board.edgeface("export", "-o", model, *recipe.arguments, python=python)
            _require_fit(board, model, people)
        except InstallError as error:
            cause = str(error).partition("; download")[0]
            print(f"Cannot use {recipe.title}: {cause}.")
        else:
            return recipe.title
    raise InstallError(
        "no model would do; give one with --model, or insist on one with --force, and enrol people again"
    )


def _stale(board: Board, model: Path, people: Path) -> list[str]:
    listed = board.edgeface("list", "--model", model, "--store", people)["people"]
    return [person["name"] for person in listed if person["fingerprints"] and not person["samples"]]


def _require_fit(board: Board, model: Path, people: Path) -> None:
    if stale := _stale(board, model, people):
        raise InstallError(f"some were enrolled with another model ({len(stale)}, beginning with {stale[0]})")


def _trainer(board: Board, folder: Path) -> Path:
    """A Python with the training libraries. It borrows the door's others, which spares half of the download."""
    if board.is_staged:
        return board.python
    python = folder / "bin/python"
    run(board.python, "-m", "venv", "--without-pip", folder)
    Path(output(python, "-c", _SITE).strip(), "door.pth").write_text(output(board.python, "-c", _SITE))
    run(python, *PIP_INSTALL, "--no-compile", f"{CHECKOUT}[train]")
    return python
