"""The enrolled templates in memory, kept in step with the store."""

from __future__ import annotations

import logging
from collections.abc import Iterable

import numpy as np

from edgeface_runtime import names
from edgeface_runtime.arrays import Array, unit
from edgeface_runtime.errors import StaleTemplateError, StoreError, UnknownPersonError
from edgeface_runtime.metadata import LIGHT, NEURAL, Curve
from edgeface_runtime.model import Model
from edgeface_runtime.store import calibrations, people
from edgeface_runtime.store.database import Database

log = logging.getLogger("edgeface")
#: A longer list is first narrowed to this many, on the leading columns of the stage's strongest expert.
SHORTLIST, _KEY_COLUMNS = 48, 64
_LOADED_AT_ONCE = 1000


class Gallery:
    def __init__(self, model: Model, database: Database) -> None:
        self._model, self._database = model, database
        meta = model.meta
        strongest = {LIGHT: int(meta.weights.argmax()), NEURAL: -1}
        self._key_columns = {}
        for stage in model.stages:
            start, expert = meta.columns[strongest[stage.name]].start, meta.experts[strongest[stage.name]]
            self._key_columns[stage.name] = slice(start, start + min(expert.size - expert.offset, _KEY_COLUMNS))
        #: The store's epoch and revision when it was last read.
        self.version: tuple[int, int] | None = None
        self._clear()

    def _clear(self) -> None:
        self.names: list[str] = []
        self.templates: Array = np.zeros((0, self._model.size), np.float32)
        #: Thresholds by stage and camera.
        self.calibrated: dict[tuple[str, str], Curve] = {}
        self._rows: dict[str, int] = {}
        self._keys = {stage: self.templates[:, columns].copy() for stage, columns in self._key_columns.items()}

    def refresh(self) -> None:
        """Costs one small query when nothing has changed."""
        version = next(iter(self._database.rows("SELECT epoch, revision FROM state")), None)
        if version == self.version:
            return
        known, self.version = self.version, None
        if known and version and known[0] == version[0] and known[1] < version[1]:
            self._load(known[1])
        else:
            self._clear()
            self._load(-1)
            self.calibrated = calibrations.load(self._database, self._model.meta)
        self.version = version

    def _load(self, after: int) -> None:
        first, last = self._model.stages[0], self._model.stages[-1]
        query = """SELECT revision, key, name, a.vector, iif(?1 = ?2, NULL, b.vector) FROM people
            CROSS JOIN templates a ON a.person = id AND a.fingerprint = ?1
            CROSS JOIN templates b ON b.person = id AND b.fingerprint = ?2
            WHERE revision > ?3 ORDER BY revision LIMIT ?4"""
        for (count,) in self._database.rows("SELECT count(*) FROM people"):
            self._reserve(count)
        while rows := self._database.rows(query, first.fingerprint, last.fingerprint, after, _LOADED_AT_ONCE):
            revisions, keys, spellings, *blobs = zip(*rows, strict=True)
            places = [self._rows.setdefault(key, len(self._rows)) for key in keys]
            self.names += [name for name, place in zip(spellings, places, strict=True) if place >= len(self.names)]
            self._reserve(len(self.names))
            parts = [people.decode(self._database, b, s.size) for s, b in zip(self._model.stages, blobs, strict=False)]
            vectors = np.hstack(parts)
            vectors[~(np.abs(vectors).max(axis=1) < 10)] = (
                0  # A damaged template, NaN too, becomes one that matches nobody.
            )
            self.templates[places] = vectors
            for stage, columns in self._key_columns.items():
                self._keys[stage][places] = unit(vectors[:, columns])
            after = revisions[-1]

    def _reserve(self, count: int) -> None:
        if count > len(self.templates):
            more = ((0, max(count, len(self.templates) * 5 // 4) - len(self.templates)), (0, 0))
            self.templates = np.pad(self.templates, more)
            self._keys = {stage: np.pad(keys, more) for stage, keys in self._keys.items()}

    def __len__(self) -> int:
        return len(self.names)

    def find(self, name: str) -> int | None:
        return self._rows.get(names.key(name))

    def row(self, name: str) -> int:
        row = self.find(name)
        if row is None:
            raise self._stale([people.stored_name(self._database, name)])
        if not self.templates[row].any():
            raise StoreError(f"the template of {name!r} is damaged; remove that person and enrol them again")
        return row

    def require_people(self) -> None:
        if not self.names:
            if people.everyone(self._database):
                raise self._stale([])
            raise UnknownPersonError(f"nobody is enrolled in {self._database.path}")

    def stale_people(self) -> list[people.Person]:
        """Those who have no template for this model."""
        if self._database.rows("SELECT count(*) FROM people") == [(len(self),)]:
            return []
        return [person for person in people.everyone(self._database, self._model.stages) if not person.samples]

    def warn_of_stale(self) -> None:
        if self.names and self.stale_people():
            log.warning("%s", self._stale([]))

    def _stale(self, first: list[str]) -> StaleTemplateError:
        stale = self.stale_people()
        theirs = sorted({fingerprint for person in stale for fingerprint in person.fingerprints})
        return StaleTemplateError(
            f"enrolled with another model ({', '.join(theirs)}) "
            f"than {self._model.label} ({self._model.meta.fingerprint}): "
            f"{_some(dict.fromkeys([*first, *(person.name for person in stale)]))}. Use the old model, "
            "or enrol them again (`edgeface store import FACES` takes a whole folder)"
        )

    def candidates(self, vector: Array, stage: str) -> Array:
        """The rows worth scoring. Leaving one out can only cause a rejection."""
        if len(self) <= SHORTLIST:
            return np.arange(len(self))
        nearness = self._keys[stage][: len(self)] @ vector[self._key_columns[stage]]
        return np.argpartition(nearness, -SHORTLIST)[-SHORTLIST:]

    def closest(self, vector: Array, stage: str, but: int | None = None) -> tuple[int, float] | None:
        """The row that scores highest against a vector, and its score."""
        rows = self.candidates(vector, stage)
        rows = rows[rows != but]
        if not len(rows):
            return None
        scores = self._model.scores(vector[None], self.templates[rows])[stage][0]
        return int(rows[scores.argmax()]), float(scores.max())


def _some(everyone: Iterable[str], most: int = 50) -> str:
    listed = list(everyone)
    rest = f" and {len(listed) - most} more (see `edgeface list`)" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest
