"""The weights file: fitted arrays and thresholds in a NumPy archive, from which a model can be exported again."""

from __future__ import annotations

import io
import json
import zipfile
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from edgeface_export.experts import KINDS, Expert
from edgeface_export.settings import Settings
from edgeface_runtime.errors import ModelError
from edgeface_runtime.files import PathLike, write_whole
from edgeface_runtime.metadata import Limits
from edgeface_runtime.schema import parse, require

FORMAT = 1
STARTER = Path(__file__).parent / "data" / "starter.npz"
_MAX_BYTES = 1 << 30


@dataclass(frozen=True)
class Description:
    """All of the weights but the arrays."""

    recipe: str
    aligned: bool
    settings: Settings
    #: Each expert's weight in the fused score. Their magnitudes add up to 1.
    fusion: tuple[float, ...]
    limits: Limits
    training: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Weights:
    experts: list[Expert]
    about: Description
    #: Digests of the training pictures.
    seen: frozenset[str] = frozenset()

    def save(self, path: PathLike) -> None:
        header = {"format": FORMAT, "experts": [[e.kind, e.name] for e in self.experts], "about": asdict(self.about)}
        arrays = {
            f"{i}.{name}": array for i, expert in enumerate(self.experts) for name, array in expert.arrays.items()
        }
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            texts = {"header": np.array(json.dumps(header).encode()), "seen": np.array(sorted(self.seen), "S")}
            for name, array in (texts | arrays).items():
                with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:  # No time stamp, unlike np.savez.
                    np.save(member, array, allow_pickle=False)
        write_whole(path, buffer.getvalue())

    @classmethod
    def load(cls, path: PathLike = STARTER) -> Weights:
        try:
            with np.load(path, allow_pickle=False) as archive:
                require(sum(item.file_size for item in archive.zip.infolist()) < _MAX_BYTES, "it", "is over 1 GB")
                arrays = dict(archive)
            header = json.loads(arrays.pop("header").item())
            if header["format"] > FORMAT:
                raise ModelError(
                    f"{path}: weights format {header['format']} is newer than this edgeface reads; upgrade"
                )
            seen = frozenset(arrays.pop("seen").astype(str).tolist())
            require(all(np.isfinite(array).all() for array in arrays.values()), "its arrays", "must be finite")
            experts = [
                KINDS[kind](name, {key.split(".")[1]: arrays[key] for key in arrays if key.startswith(f"{i}.")})
                for i, (kind, name) in enumerate(header["experts"])
            ]
            about = parse(Description, header["about"])
            require(len(about.fusion) == len(experts), "fusion", "must have one weight an expert")
        except ModelError:
            raise
        except OSError as error:
            raise ModelError(f"{path}: {error.strerror or error}") from None
        except Exception as error:  # NumPy, zipfile and json each have their own.
            raise ModelError(f"{path}: not an edgeface weights file, or damaged ({type(error).__name__})") from None
        return cls(experts, about, seen)
