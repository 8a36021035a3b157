"""Stored calibrations: the evidence at each camera, kept apart from the templates so that undoing it loses nothing."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import astuple

from edgeface_runtime.calibration import Calibration, Evidence
from edgeface_runtime.errors import ConfigError, StoreError
from edgeface_runtime.metadata import LIGHT, Curve, Metadata
from edgeface_runtime.store import audit
from edgeface_runtime.store.database import Database


def _scorers(meta: Metadata) -> dict[str, str]:
    """Each stage's key. Light scores depend on the fusion as well as on the vectors."""
    fusion = hashlib.sha256(repr([expert.weight for expert in meta.experts if expert.weight]).encode()).hexdigest()[:8]
    return {
        stage.name: f"{stage.fingerprint}/{fusion}" if stage.name == LIGHT else stage.fingerprint
        for stage in meta.stages
    }


def load(database: Database, meta: Metadata) -> dict[tuple[str, str], Curve]:
    """The thresholds by stage and camera."""
    query = "SELECT camera, people, mean, deviation FROM calibrations WHERE scorer = ?"
    try:
        return {
            (stage, camera): Evidence(int(people), float(mean), float(deviation)).curve(meta.limits[stage])
            for stage, scorer in _scorers(meta).items()
            for camera, people, mean, deviation in database.rows(query, scorer)
        }
    except (ConfigError, ValueError):
        raise StoreError(f"{database.path}: a calibration is damaged; run `edgeface calibrate --undo`") from None


def save(database: Database, meta: Metadata, results: Sequence[Calibration]) -> None:
    """Replace this model's calibrations. With no results, that undoes them."""
    scorers = _scorers(meta)
    with database.writing() as connection:
        connection.executemany("DELETE FROM calibrations WHERE scorer = ?", [(key,) for key in scorers.values()])
        rows = [(scorers[result.stage], result.camera, *astuple(result.evidence)) for result in results]
        connection.executemany("INSERT INTO calibrations VALUES (?, ?, ?, ?, ?)", rows)
        database.invalidate()
        audit.record(database, "calibrated" if results else "uncalibrated")
