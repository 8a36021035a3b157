"""The enrolled templates and the thresholds in memory, kept in step with the store."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from edgeface_runtime.common import names
from edgeface_runtime.common.arrays import Array
from edgeface_runtime.common.errors import StaleTemplateError, StoreError, UnknownPersonError
from edgeface_runtime.matching.thresholds import CameraThresholds
from edgeface_runtime.model.model import Model
from edgeface_runtime.model.stage import Stage
from edgeface_runtime.store.database import Version
from edgeface_runtime.store.people import Person, Rules, TemplateBatch
from edgeface_runtime.store.store import Store

log = logging.getLogger("edgeface")
_SEARCHED_AT_ONCE = 256
_MOST_NAMES_SHOWN = 50


class Neighbour(NamedTuple):
    row: int
    score: float


class Gallery:
    def __init__(self, model: Model, store: Store) -> None:
        self._model, self._store = model, store
        #: The store's, when it was last read.
        self._version: Version | None = None
        self._warned_of_stale = False
        self._clear()

    def _clear(self) -> None:
        self.names: list[str] = []
        #: Normalised, with spare rows at the end.
        self.templates: Array = np.zeros((0, self._model.size), np.float32)
        #: Those of the stage that decides.
        self.thresholds = CameraThresholds(self._model.best)
        self._rows: dict[str, int] = {}
        self._removed_impostors: dict[str, list[float]] = {}
        self._impostors: dict[int, Neighbour] = {}
        self._unrestricted: dict[str, bool] = {}

    def __len__(self) -> int:
        return len(self.names)

    def refresh(self) -> None:
        """Costs one small query when nothing has changed."""
        version = self._store.version()
        if version and version == self._version:
            return
        known, self._version = self._version, None  # If reading fails, the next call starts afresh.
        if known and self._store.descends_from(known):
            self._impostors, self._unrestricted = {}, {}
            self._read_templates(after=known[0])
        else:
            self._clear()
            self._read_templates(after=-math.inf)
            self.thresholds = CameraThresholds.load(self._store, self._model.best)
            # After the templates, so that a look-alike who is removed meanwhile is in one of the two.
            self._removed_impostors = self._store.removals.impostor_scores(self._model.best.fingerprint)
        self._version = version

    def _read_templates(self, after: float) -> None:
        """Those that have changed since that revision."""
        self._reserve(self._store.people.count_faces())
        for batch in self._store.people.templates_after(after, self._model.stages):
            self._take(batch)

    def _take(self, batch: TemplateBatch) -> None:
        for key, name in zip(batch.keys, batch.names, strict=True):
            if key not in self._rows:
                self._rows[key] = len(self.names)
                self.names.append(name)
        self._reserve(len(self.names))
        rows = [self._rows[key] for key in batch.keys]
        for stage in self._model.stages:
            self.templates[rows, stage.columns] = stage.scoring.normalised(batch.vectors[:, stage.columns])

    def _reserve(self, count: int) -> None:
        """Grows by a quarter at least, so that an import does not copy the list for each person."""
        held = len(self.templates)
        if count > held:
            more = max(count, held * 5 // 4) - held
            self.templates = np.pad(self.templates, ((0, more), (0, 0)))

    @property
    def trusted(self) -> CameraThresholds:
        """Those of the best stage whose scores have been measured."""
        return self.thresholds if self.thresholds.measured else CameraThresholds(self._model.cheapest)

    def find(self, name: str) -> int | None:
        return self._rows.get(names.key(name))

    def row(self, name: str) -> int:
        row = self.find(name)
        if row is None:
            raise self._stale_error(first=[self._store.people.stored_name(name)])
        if not self.templates[row].any():
            raise StoreError(f"the template of {name!r} is damaged; remove that person and enrol them again")
        return row

    def is_unrestricted(self, name: str) -> bool:
        """Whether no rule could refuse this person. It spares most stills two queries."""
        if name not in self._unrestricted:
            standing, roster = self._store.people.standing(name), self._store.roster.state()
            has_no_rules = standing is not None and standing.rules == Rules()
            self._unrestricted[name] = has_no_rules and not (roster and roster.max_age_hours)
        return self._unrestricted[name]

    def require_people(self) -> None:
        if not self.names:
            if self._store.people.count_faces():
                raise self._stale_error()
            raise UnknownPersonError(f"nobody is enrolled in {self._store.label}")
        if not self._warned_of_stale:
            self._warned_of_stale = True
            if self._store.people.count_faces() > len(self):
                log.warning("%s", self._stale_error())

    def _stale_error(self, first: Sequence[str] = ()) -> StaleTemplateError:
        """Names those who have no template for this model."""
        stale: list[Person] = [one for one in self._store.people.everyone(self._model.stages) if one.is_stale]
        theirs = sorted({fingerprint for person in stale for fingerprint in person.fingerprints})
        listed = list(dict.fromkeys([*first, *(person.name for person in stale)]))
        who = names.some(listed, _MOST_NAMES_SHOWN, " (see `edgeface list`)")
        return StaleTemplateError(
            f"enrolled with another model ({', '.join(theirs)}) than {self._model.label} ({self._model.fingerprint}): "
            f"{who}; {StaleTemplateError.REMEDY}: "
            "`edgeface store import FACES` takes a whole folder, and at the camera `enroll` needs --force"
        )

    def _against_everyone(self, normalised: Array, stage: Stage) -> Array:
        return stage.scoring.scores(normalised, self.templates[: len(self), stage.columns])

    def closest(self, vector: Array, stage: Stage, but: int | None = None) -> Neighbour | None:
        """Of all rows, the one that scores highest against a vector."""
        if len(self) == (0 if but is None else 1):
            return None
        scores = self._against_everyone(stage.scoring.normalised(vector[None, stage.columns]), stage)[0]
        if but is not None:
            scores[but] = -np.inf
        row = int(scores.argmax())
        return Neighbour(row, float(scores[row]))

    def nearest_impostor(self, row: int) -> Neighbour | None:
        """The other enrolled person whom the deciding stage finds most like this one."""
        if row not in self._impostors:
            self.find_impostors([row])
        return self._impostors.get(row)

    def find_impostors(self, rows: Iterable[int]) -> None:
        """Many rows at once cost far less than one at a time."""
        if len(self) < 2:
            return
        stage = self._model.best
        unknown = [row for row in rows if row not in self._impostors]
        for start in range(0, len(unknown), _SEARCHED_AT_ONCE):
            block = unknown[start : start + _SEARCHED_AT_ONCE]
            scores = self._against_everyone(self.templates[block, stage.columns], stage)
            scores[range(len(block)), block] = -np.inf
            nearest = map(Neighbour, scores.argmax(axis=1).tolist(), scores.max(axis=1).tolist())
            self._impostors.update(zip(block, nearest, strict=True))

    def removed_look_alikes(self, row: int) -> list[float]:
        """What this person's nearest impostors scored before they were removed."""
        scores = self._removed_impostors.get(names.key(self.names[row]), [])
        return [score for score in scores if self.thresholds.is_look_alike(score)]
