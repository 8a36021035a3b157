"""`evaluate`: measure a model file on a folder of people."""

from __future__ import annotations

import logging
from collections.abc import Iterable

from edgeface_export.datasets.groups import Groups, read_groups
from edgeface_export.evaluation.comparisons import compare_pictures, select_pictures
from edgeface_export.evaluation.summary import Evaluation, summarise
from edgeface_runtime.common.errors import EdgefaceError
from edgeface_runtime.common.files import PathLike, check_outputs
from edgeface_runtime.model.model import Model

log = logging.getLogger("edgeface")


def _warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        log.warning("%s", warning)


def evaluate(
    model: PathLike,
    faces: PathLike,
    *,
    pairs: PathLike | None = None,
    report: PathLike | None = None,
    scores: PathLike | None = None,
    enrolled: int = 1,
    groups: PathLike | None = None,
) -> Evaluation:
    """With `enrolled` above 1, pictures are tried against templates. `groups` is a CSV file of people's groups."""
    if enrolled < 1 or (pairs and enrolled > 1):
        raise EdgefaceError("--enrolled is 1 or more, and cannot be combined with --pairs")
    check_outputs([report, scores], [model, pairs, groups])
    loaded = Model(model)
    selection = select_pictures(faces, pairs)
    grouped = read_groups(groups, selection.everyone, selection.folder.people) if groups else Groups()
    _warn(grouped.warnings)  # Before the slow work, so that the user can stop and mend the file.

    compared = compare_pictures(loaded, selection, enrolled)
    result = summarise(loaded, compared, grouped)
    _warn(warning for warning in result.warnings if warning not in grouped.warnings)
    if scores:
        compared.write_csv(scores)
    if report:
        from edgeface_export.evaluation.report import write_report  # matplotlib takes a second to load.

        write_report(report, loaded, compared, result)
    return result
