"""Table I of Lin, Chen, Widder, Hu and Boston (2007): verification by regions, alone and fused."""

from __future__ import annotations

import numpy as np

from edgeface_export.dataset import Faces
from edgeface_export.estimators import RegionPCA, ScoreFusion
from edgeface_export.fitting import repeated_people, sample_rows
from edgeface_export.graph.front import equaliser
from edgeface_export.metrics import accept_rate
from edgeface_export.reproduce.markdown import percent, table
from edgeface_export.settings import REGIONS, WHOLE_FACE
from edgeface_runtime.arrays import Array, unit

INTRODUCTION = """## Regions (Lin, Chen, Widder, Hu and Boston 2007)

Table I: the share of same-person pairs accepted at 0.1% FAR. PCA is fitted once, on up to 943 pictures of other people.
Each split fits the fusion on half of the remaining people and tests on the rest. Brackets hold the paper's ROC III on
FRGC, which is other data. Exponent 0.5 is equation 1 as printed; 1 is the whitened cosine that the paper cites.
"""
#: Each row's regions (0 is the whole face), its rule, and the paper's accept rate and weights.
_ROWS: dict[str, tuple[list[int], str, float, str]] = {
    "Whole face": ([0], "sum", 15.03, ""),
    "Forehead": ([1], "sum", 23.96, ""),
    "Nose": ([2], "sum", 20.22, ""),
    "Left eye": ([3], "sum", 17.6, ""),
    "Forehead and nose, LDA": ([1, 2], "lda", 28.16, "0.59, 0.81"),
    "Three regions, sum rule": ([1, 2, 3], "sum", 30.84, ""),
    "Three regions, LDA": ([1, 2, 3], "lda", 31.04, "0.54, 0.69, 0.48"),
}
_PCA_PICTURES, _MOST_PEOPLE = 943, 300
_NEUTRAL, _EXPRESSIONS = {"normal", "noglasses"}, {"happy", "sad", "sleepy", "surprised", "wink"}


def _pairs(faces: Faces, rows: Array) -> tuple[Array, Array, str]:
    """All pairs; or, where files are named as Yale's are, neutral faces against expressions."""
    moods = [faces.paths[row].name.rpartition(".")[2] for row in rows]
    neutral, expressive = (np.flatnonzero([mood in kind for mood in moods]) for kind in (_NEUTRAL, _EXPRESSIONS))
    if len(neutral) and len(expressive):
        return (
            np.repeat(neutral, len(expressive)),
            np.tile(expressive, len(neutral)),
            "Neutral faces against expressions",
        )
    first, second = np.triu_indices(len(rows), 1)
    return first, second, "All pairs"


def _measure(scores: Array, a: Array, b: Array, splits: int) -> tuple[Array, list[Array]]:
    """Each row's mean accept rate and mean weights."""
    rng, people, same = np.random.default_rng(0), np.union1d(a, b), a == b
    rates: Array = np.zeros(len(_ROWS))
    weights = [np.zeros(len(columns)) for columns, *_ in _ROWS.values()]
    for _ in range(splits):
        half = rng.permutation(people)[: len(people) // 2]
        fit, test = (np.isin(a, half, invert=other) & np.isin(b, half, invert=other) for other in (False, True))
        for place, (columns, rule, *_published) in enumerate(_ROWS.values()):
            fusion = ScoreFusion(rule).fit(scores[fit][:, columns], same[fit])
            fused = fusion.decision_function(scores[test][:, columns])
            rates[place] += accept_rate(fused[same[test]], fused[~same[test]], 0.001) / splits
            weights[place] += fusion.weights_ / splits
    return rates, weights


def section(faces: Faces, background: Faces | None, splits: int) -> str:
    rng, rows = np.random.default_rng(0), faces.distinct
    tested = rng.permutation(repeated_people(faces.people[rows]))
    tested = tested[: min(_MOST_PEOPLE, len(tested) if background else len(tested) // 2)]
    source = background or faces
    others = source.distinct if background else rows[np.isin(faces.people[rows], tested, invert=True)]
    if len(tested) < 4 or len(others) <= 110:
        return "Left out: this needs 4 people to test, and over 110 pictures of others; give those with --pca-from.\n"
    training = equaliser()(source.data, np.sort(rng.permutation(others)[:_PCA_PICTURES]))
    rows = (
        sample_rows(faces, rows, tested) if len(tested) == _MOST_PEOPLE else rows[np.isin(faces.people[rows], tested)]
    )
    (first, second, protocol), pictures = _pairs(faces, rows), equaliser()(faces.data, rows)
    a, b = faces.people[rows[first]], faces.people[rows[second]]
    results = []
    for exponent in (0.5, 1.0):
        vectors = [
            unit(RegionPCA(box, exponent=exponent).fit(training).transform(pictures))
            for box in (WHOLE_FACE, *REGIONS.values())
        ]
        results.append(_measure(np.column_stack([(own @ own.T)[first, second] for own in vectors]), a, b, splits))
    (printed, weights), (whitened, _) = results
    lines = [
        [
            name,
            percent(printed[i], paper),
            percent(whitened[i]),
            f"{', '.join(f'{w:.2f}' for w in weights[i])} ({theirs})" if theirs else "",
        ]
        for i, (name, (_, _, paper, theirs)) in enumerate(_ROWS.items())
    ]
    impostors = int((a != b).sum()) // 4
    caution = " That is too few for 0.1%: the threshold is the highest impostor score." if impostors < 1000 else ""
    return f"{protocol} of {len(tested)} people; about {impostors} impostor pairs in each test.{caution}\n\n" + table(
        ["Method", "Exponent 0.5", "Exponent 1", "Weights"], lines
    )
