"""An evaluation's figures, and what its data cannot show."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from edgeface_export.datasets.groups import Groups, UnmatchedRow
from edgeface_export.evaluation.by_group import GroupRates, rates_by_group
from edgeface_export.evaluation.comparisons import Comparisons
from edgeface_export.evaluation.failures import GenuinePair, PersonFailures, failures_by_person, worst_genuine_pairs
from edgeface_export.evaluation.intervals import (
    FARS,
    FEWEST_ERRORS,
    Figure,
    count_couples,
    curve_figures,
    qualified_far,
    with_intervals,
)
from edgeface_export.evaluation.metrics import Roc, fold_accuracy
from edgeface_runtime.common.arrays import Array
from edgeface_runtime.common.errors import DataError
from edgeface_runtime.model.model import Model


@dataclass(frozen=True)
class Evaluation:
    model: str
    people: int
    pictures: int
    genuine_pairs: int
    impostor_pairs: int
    failures_to_find: int
    #: They are scored with the others, though a door would refuse them.
    unclear_faces: int
    accept_at_far: dict[str, Figure]
    equal_error_rate: Figure
    thresholds: dict[str, float]
    far_at_threshold: Figure
    accept_at_threshold: Figure
    #: With a pairs file of several folds: the mean accuracy, each fold at the others' best threshold.
    pair_accuracy: Figure | None
    #: For each expert and the fusion: the accept rates by FAR, and "eer".
    experts: dict[str, dict[str, float | None]]
    warnings: list[str]
    skipped: list[str]
    worst_genuine_pairs: list[GenuinePair]
    failures_by_person: list[PersonFailures]
    #: By grouping, then by group. This and the next two are empty without a file of groups.
    groups: dict[str, dict[str, GroupRates]]
    people_without_row: list[str]
    unmatched_rows: list[UnmatchedRow]

    def headline(self) -> list[tuple[str, str]]:
        thresholds = ", ".join(f"{value:.3f}" for value in self.thresholds.values())
        rows: list[tuple[str, object]] = [
            ("People, pictures", f"{self.people}, {self.pictures}"),
            ("Pairs: same person, different", f"{self.genuine_pairs}, {self.impostor_pairs}"),
            ("Failures to find a face", self.failures_to_find),
            ("Unclear faces, scored all the same", self.unclear_faces),
            *((f"Accepted at {far} FAR", figure) for far, figure in self.accept_at_far.items()),
            ("Equal error rate", self.equal_error_rate),
            ("The model's own threshold", thresholds),
            ("FAR at that threshold", self.far_at_threshold),
            ("Accepted at that threshold", self.accept_at_threshold),
            ("Pair accuracy", self.pair_accuracy),
        ]
        return [(label, str(value)) for label, value in rows if value is not None]

    def expert_rows(self) -> list[list[str]]:
        rows = [["Expert", *(f"At {far} FAR" for far in FARS), "EER"]]
        for name, rates in self.experts.items():
            rows.append([name, *("n/a" if rate is None else f"{rate:.1%}" for rate in rates.values())])
        return rows


def _qualified(figure: Figure, far: float, impostor_pairs: int, couples: int) -> Figure:
    """An accept rate at that FAR, as far as so many impostor pairs, from so many pairs of people, support it."""
    if impostor_pairs * far < FEWEST_ERRORS:
        return Figure(None, note=f"it needs {FEWEST_ERRORS / far:.0f} impostor pairs, and there are {impostor_pairs}")
    if couples * far < 1:
        return replace(figure, note=f"weak, with only {couples} pairs of people")
    return figure


def _expert_rates(scores: Array, same: Array, accept_at_far: dict[str, Figure]) -> dict[str, float | None]:
    *at_far, eer = curve_figures(*Roc(scores, same).rates())
    rates = dict(zip(FARS, at_far, strict=True))
    return {far: None if accept_at_far[far].value is None else rate for far, rate in rates.items()} | {"eer": eer}


def _pair_accuracy(compared: Comparisons) -> Figure | None:
    folds = compared.protocol.folds
    if folds is None or folds.max() == 0:
        return None
    by_fold = fold_accuracy(compared.scores[compared.deciding], compared.protocol.same, folds)
    standard_error = by_fold.std(ddof=1) / np.sqrt(len(by_fold))
    return Figure(float(by_fold.mean()), note=f"standard error {standard_error:.1%} over {len(by_fold)} folds")


def _warnings(model: Model, digests: list[str]) -> list[str]:
    seen = len(model.training_pictures.intersection(digests))
    warning = f"the model was trained on {seen} of these {len(digests)} pictures, so the figures flatter it"
    return [warning] if seen else []


def summarise(model: Model, compared: Comparisons, groups: Groups) -> Evaluation:
    faces, scored, same = compared.faces, compared.scored, compared.outcomes.same
    first_person, second_person, accepted = compared.outcomes
    if same.all() or not same.any():
        raise DataError("too few faces were found: evaluation needs pairs of one person and pairs of two")
    deciding = compared.scores[compared.deciding][scored]
    figures = with_intervals(deciding, accepted, first_person, second_person)

    # Drawing templates again adds comparisons but no pictures.
    pictures = len(faces.paths)
    impostor_pairs = min(int((~same).sum()), pictures * (pictures - 1) // 2)
    couples = count_couples(first_person[~same], second_person[~same])
    accept_at_far = {
        label: _qualified(figure, FARS[label], impostor_pairs, couples)
        for label, figure in figures.accept_at_far.items()
    }

    return Evaluation(
        model=model.label,
        people=len(np.unique(faces.people)),
        pictures=pictures,
        genuine_pairs=int(same.sum()),
        impostor_pairs=int((~same).sum()),
        failures_to_find=len(faces.faceless),
        unclear_faces=int(compared.unclear.sum()),
        accept_at_far=accept_at_far,
        equal_error_rate=figures.equal_error_rate,
        thresholds={model.best.name: model.best.default_threshold},
        far_at_threshold=qualified_far(figures.far_at_threshold, couples),
        accept_at_threshold=figures.accept_at_threshold,
        pair_accuracy=_pair_accuracy(compared),
        experts={name: _expert_rates(own[scored], same, accept_at_far) for name, own in compared.scores.items()},
        warnings=_warnings(model, faces.digests) + groups.warnings,
        skipped=faces.skipped,
        worst_genuine_pairs=worst_genuine_pairs(compared),
        failures_by_person=failures_by_person(compared),
        groups={grouping: rates_by_group(compared, group_of) for grouping, group_of in groups.groupings.items()},
        people_without_row=groups.people_without_row,
        unmatched_rows=groups.unmatched_rows,
    )
