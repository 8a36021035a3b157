"""An evaluation's groups and failures as titled tables, for the report and the terminal."""

from __future__ import annotations

from typing import NamedTuple

from edgeface_export.evaluation.by_group import GroupRates
from edgeface_export.evaluation.summary import Evaluation

_BRIEF_GROUPS, _BRIEF_FAILURES = 10, 5


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[object]]

    def shortened(self, rows: int) -> Table:
        if len(self.rows) <= rows:
            return self
        title = f"{self.title} ({rows} of {len(self.rows)}; --json and --report give all)"
        return Table(title, self.header, self.rows[:rows])


def _group_row(group: str, rates: GroupRates) -> list[object]:
    return [
        group,
        rates.people,
        rates.pictures,
        rates.failures_to_find,
        rates.unclear_faces,
        f"{rates.genuine_pairs}, {rates.impostor_pairs}",
        rates.accept_at_threshold,
        rates.far_at_threshold,
    ]


def group_tables(result: Evaluation) -> list[Table]:
    header = ["Group", "People", "Pictures", "No face", "Unclear", "Pairs: same, different", "Owners accepted", "FAR"]
    return [
        Table(f"By {grouping}", header, [_group_row(group, rates) for group, rates in groups.items()])
        for grouping, groups in result.groups.items()
    ]


def person_table(result: Evaluation) -> Table:
    rows: list[list[object]] = [
        [own.person, f"{own.false_rejections} of {own.genuine_pairs}", own.false_accepts, own.failures_to_find]
        for own in result.failures_by_person
    ]
    return Table("Failures by person", ["Person", "False rejections", "False accepts", "No face"], rows)


def _printable(label: str) -> str:
    """A file's name may hold control characters, or bytes that are not text."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in label)


def _pair_table(result: Evaluation) -> Table:
    rows: list[list[object]] = [
        [f"{pair.score:.3f}", "yes" if pair.accepted else "no", _printable(pair.first), _printable(pair.second)]
        for pair in result.worst_genuine_pairs
    ]
    return Table("The worst same-person pairs", ["Score", "Accepted", "First", "Second"], rows)


def brief_tables(result: Evaluation) -> list[Table]:
    """The first rows of each table that has any."""
    groups = [table.shortened(_BRIEF_GROUPS) for table in group_tables(result)]
    failures = [table.shortened(_BRIEF_FAILURES) for table in (_pair_table(result), person_table(result))]
    return [table for table in groups + failures if table.rows]
