"""Removing a person, and telling the admin what remains of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from edgeface_runtime.common.errors import StoreError
from edgeface_runtime.matching.thresholds import CameraThresholds
from edgeface_runtime.model.stage import Stage
from edgeface_runtime.store.removals import KeptScore, Removed
from edgeface_runtime.store.store import Store


@dataclass(frozen=True)
class Removal:
    removed: str
    #: One message for each place that still holds something of the person.
    remains: list[str]
    #: Thresholds that stay raised, and why.
    notes: list[str]
    #: After an erasure, one message for each place that was cleared.
    erased: list[str]


def remove(store: Store, name: str, stages: Sequence[Stage] = (), erase: bool = False) -> Removal:
    """`stages` are those of the model in use, if one is at hand."""
    if not store.people.find(name) and not (erase and store.removals.was_removed(name)):
        store.roster.require_editable()
    elif stages:
        store.people.note_scorings(stages)
    removed = store.removals.remove(name, erase)
    notes = _notes(store, stages[-1], removed.kept_scores) if stages else []
    cleared = [f"their name and badges, in the audit trail of {store.path}", *map(_cleared, removed.cleared)]
    return Removal(removed.name, _remains(store, removed, erase), notes, cleared if erase else [])


def _cleared(path: Path) -> str:
    return f"whatever the side copy {path} held of them" if path.is_file() else f"the faces saved in {path}"


def _remains(store: Store, removed: Removed, erased: bool) -> list[str]:
    held = "their record or name" if erased else "their record, with any vectors"
    remains = [
        "an id and a salted hash of their name, to keep them from coming back unasked"
        if erased
        else f"their name and badges, in the audit trail of {store.path}; --erase takes those out too",
        *(f"their pictures, in {folder}" for folder in removed.folders),
        *(f"{held}, in the backup {backup}" for backup in removed.backups),
        "any other backup, saved faces or snapshot that was made while they were enrolled",
    ]
    if erased:
        remains.append("their name in exported lists, the system's journal, Home Assistant, and whatever hooks keep")
    if store.roster.role() == "source":
        remains.append(
            "their record on the broker until this door reaches it, and on each follower until that has caught up; "
            "`edgeface status` shows both"
        )
    return remains


def _notes(store: Store, stage: Stage, kept_scores: Sequence[KeptScore]) -> list[str]:
    try:
        thresholds = CameraThresholds.load(store, stage)
    except StoreError:  # The removal stands all the same.
        return []
    notes = []
    for name, fingerprint, score in kept_scores:
        raised = thresholds.keeping_out(score)
        if fingerprint == stage.fingerprint and thresholds.is_look_alike(score) and raised > thresholds.at(None):
            notes.append(
                f"{name}'s threshold stays at {raised:.3f}, to keep the removed look-alike out; "
                f"if the two were one person, remove {name} and enrol them again"
            )
    return notes
