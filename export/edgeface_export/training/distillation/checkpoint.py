"""The file from which a run goes on after it was stopped."""

from __future__ import annotations

import pickle
from pathlib import Path
from typing import Any

import torch

from edgeface_runtime.common.errors import DataError
from edgeface_runtime.common.files import PathLike, replacing


class Checkpoint:
    def __init__(self, output: PathLike, run: dict[str, Any]) -> None:
        """`run` is everything that must be the same for a run to go on, by the words that a user knows it by."""
        self.path, self._run = path_for(output), run

    def load(self, device: torch.device) -> dict[str, Any] | None:
        if not self.path.exists():
            return None
        try:
            saved: dict[str, Any] = torch.load(self.path, device, weights_only=True)
            changed = [name for name, value in self._run.items() if saved["run"][name] != value]
        except (OSError, RuntimeError, EOFError, LookupError, TypeError, pickle.UnpicklingError):
            raise DataError(f"{self.path}: not an unfinished run, or damaged; delete it to start afresh") from None
        if changed:
            raise DataError(
                f"{self.path} holds an unfinished run, which differs in its {' and '.join(changed)}; "
                "repeat that run's command, or delete the file to start afresh"
            )
        return saved

    def save(self, **state: Any) -> None:
        """Private, since it holds the vectors of the training faces."""
        with replacing(self.path, 0o600) as partial:
            torch.save(state | {"run": self._run}, partial)


def path_for(output: PathLike) -> Path:
    return Path(f"{output}.resume")
