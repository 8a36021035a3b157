"""The weights file: fitted arrays and thresholds in a NumPy archive, from which a model can be exported again."""

from __future__ import annotations

import io
import json
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from edgeface_export.common.settings import Settings
from edgeface_export.experts.expert import Expert
from edgeface_export.experts.network import Network
from edgeface_export.experts.recipes import KINDS
from edgeface_runtime.common.errors import ModelError
from edgeface_runtime.common.files import PathLike, write_whole
from edgeface_runtime.common.validation import Checked, Finite, parse, require
from edgeface_runtime.model.thresholds import Thresholds

FORMAT = 2
DATA = Path(__file__).parent.parent / "data"
_MAX_BYTES = 1 << 30


class Description(Checked, frozen=True):
    """All of the weights but the arrays."""

    recipe: str
    aligned: bool
    settings: Settings
    #: Each expert's weight in the fused score. Their magnitudes add up to 1.
    fusion: tuple[Finite, ...]
    thresholds: Thresholds = msgspec.field(name="limits")
    training: dict[str, Any] = msgspec.field(default_factory=dict)


def starter_path(recipe: str) -> Path:
    return DATA / f"{recipe}.npz"


@dataclass(frozen=True)
class Weights:
    experts: list[Expert]
    about: Description
    #: Digests of the training pictures.
    seen: frozenset[str] = frozenset()

    @property
    def network(self) -> Network | None:
        return next((expert for expert in self.experts if isinstance(expert, Network)), None)

    def describing(self, **changes: Any) -> Weights:
        return replace(self, about=msgspec.structs.replace(self.about, **changes))

    def having_seen(self, digests: Iterable[str]) -> Weights:
        """`evaluate` warns of the pictures on which an expert, the fusion or a threshold was fitted."""
        return replace(self, seen=self.seen.union(digests))

    def save(self, path: PathLike) -> None:
        header = {
            "format": FORMAT,
            "experts": [[expert.kind, expert.name] for expert in self.experts],
            "about": msgspec.to_builtins(self.about),
        }
        arrays = {"header": np.array(json.dumps(header).encode()), "seen": np.array(sorted(self.seen), "S")}
        for number, expert in enumerate(self.experts):
            arrays |= {f"{number}.{name}": array for name, array in expert.arrays.items()}
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, array in arrays.items():
                entry = zipfile.ZipInfo(f"{name}.npy")  # No time stamp, unlike np.savez.
                entry.compress_type = zipfile.ZIP_DEFLATED
                with archive.open(entry, "w") as member:
                    np.save(member, array, allow_pickle=False)
        write_whole(path, buffer.getvalue())

    @classmethod
    def starter(cls, recipe: str) -> Weights:
        return cls.load(starter_path(recipe))

    @classmethod
    def with_network(cls, path: PathLike) -> Weights:
        weights = cls.load(path)
        if not weights.network:
            raise ModelError(f"{path}: these weights hold no network; `edgeface distill` makes one")
        return weights

    @classmethod
    def load(cls, path: PathLike) -> Weights:
        try:
            return cls._read(path)
        except ModelError:
            raise
        except OSError as error:
            raise ModelError(f"{path}: {error.strerror or error}") from None
        except Exception as error:  # NumPy, zipfile and json each have their own.
            raise ModelError(f"{path}: not an edgeface weights file, or damaged ({type(error).__name__})") from None

    @classmethod
    def _read(cls, path: PathLike) -> Weights:
        with np.load(path, allow_pickle=False) as archive:
            require(sum(item.file_size for item in archive.zip.infolist()) < _MAX_BYTES, "it", "is over 1 GB")
            arrays = dict(archive)
        header = json.loads(arrays.pop("header").item())
        if header["format"] > FORMAT:
            raise ModelError(f"{path}: weights format {header['format']} is newer than this edgeface reads; upgrade")
        seen = frozenset(arrays.pop("seen").astype(str).tolist())
        require(all(np.isfinite(array).all() for array in arrays.values()), "its arrays", "must be finite")

        experts = []
        for number, (kind, name) in enumerate(header["experts"]):
            prefix = f"{number}."
            own = {key.removeprefix(prefix): array for key, array in arrays.items() if key.startswith(prefix)}
            experts.append(KINDS[kind](name, own))
        about = parse(Description, header["about"])
        require(len(about.fusion) == len(experts), "fusion", "must have one weight an expert")
        return cls(experts, about, seen)
