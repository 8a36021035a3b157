"""FairFace (Kärkkäinen and Joo 2019): a folder with `fair_face/train`, `fair_face/val` and the CSVs of labels."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgeface_export.starter.measuring import Measured, measure
from edgeface_runtime.common.arrays import Array, unit
from edgeface_runtime.common.spreadsheets import read_sheet
from edgeface_runtime.media.folders import Folder
from edgeface_runtime.model.model import Model
from edgeface_runtime.model.stage import Stage

#: The first so many validation pictures are for measuring.
_MEASURED = 2500
#: FairFace names nobody, but shows some people many times. From these plain cosines of SFace's, two faces may be one
#: person's, and are taken to be.
MAYBE_SAME_PERSON, _SAME_PERSON = 0.6, 0.7
#: A spreadsheet has turned two of the ages into dates.
_AGES = {"03-Sep": "3-9", "Oct-19": "10-19"}
_INFANTS, _CHILDREN = "0-2", "3-9"


def training_folder(root: Path) -> Path:
    return root / "fair_face" / "train"


def measured_files(root: Path) -> list[Path]:
    return [root / "fair_face" / "val" / f"{number}.jpg" for number in range(1, _MEASURED + 1)]


@dataclass(frozen=True)
class FairFace:
    """The measured pictures, through one model."""

    model: Model
    faces: Measured
    ages: Array
    sexes: Array
    origins: Array

    @classmethod
    def of(cls, model: Model, root: Path) -> FairFace:
        faces = measure(model, Folder({"": measured_files(root)}, []))
        labels = {Path(row.cells[0]).name: row.cells[1:4] for row in read_sheet(root / "fairface_label_val.csv").rows}
        ages, sexes, origins = np.array([labels[path.name] for path in faces.paths]).T
        return cls(model, faces, np.array([_AGES.get(age, age) for age in ages]), sexes, origins)

    def groups(self) -> dict[str, Array]:
        """Masks of the rows: the children, and everyone older by sex and origin."""
        older = np.isin(self.ages, [_INFANTS, _CHILDREN], invert=True)
        kinds = sorted(set(zip(self.origins.tolist(), self.sexes.tolist(), strict=True)))
        groups = {f"{origin}, {sex}": older & (self.origins == origin) & (self.sexes == sex) for origin, sex in kinds}
        return groups | {f"Ages {_CHILDREN}": self.ages == _CHILDREN}

    def repeats(self) -> Array:
        """Model-labelled: for each two rows, whether they show one person. This needs a model with SFace."""
        by_sface = unit(self.faces.vectors[:, self.model.best.columns])
        repeats: Array = by_sface @ by_sface.T >= _SAME_PERSON
        return repeats

    def impostor_scores(self, stage: Stage, group: Array, repeats: Array) -> Array:
        """One picture against another, of the faces that would be judged."""
        rows = np.flatnonzero(group & self.faces.clear)
        scores = self.model.scores(stage, self.faces.vectors[rows], self.faces.vectors[rows])
        impostors: Array = scores[np.triu(~repeats[np.ix_(rows, rows)], 1)]
        return impostors
