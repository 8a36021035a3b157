import csv
import re
import shutil

import numpy as np
import pytest
from sklearn.metrics import roc_curve

import edgeface
from edgeface_export.datasets.pairs import draw_pairs, read_pairs
from edgeface_export.evaluation import metrics
from edgeface_export.evaluation.intervals import with_intervals
from edgeface_runtime.media.folders import people_in

PAIRS = "2\t1\nJosé N\t1\t2\nJosé N\t1\t<b>\t3\n=1+1\t2\t3\n=1+1\t1\t<b>\t2\n"


@pytest.fixture
def folder(orl, tmp_path):
    for name, paths in zip(("José N", "<b>", "=1+1"), orl, strict=False):
        (tmp_path / "faces" / name).mkdir(parents=True)
        for number, path in enumerate(paths[:4], 1):
            shutil.copyfile(path, tmp_path / "faces" / name / f"face_{number:04}.pgm")
    return tmp_path / "faces"


def test_the_curve_equals_scikit_learns_with_ties_and_weights():
    rng = np.random.default_rng(0)
    same, weights = rng.random(500) < 0.3, rng.integers(1, 4, 500)
    scores = (rng.normal(size=500) + same).round(1)
    roc = metrics.Roc(scores, same)
    expected = roc_curve(same, scores, sample_weight=weights, drop_intermediate=False)[:2]
    assert np.allclose(roc.rates(weights[roc.order]), expected)
    assert metrics.accept_on_curve(*roc.rates(), 0.1) == metrics.accept_rate(scores[same], scores[~same], 0.1)


def test_equal_error_rate_and_fold_accuracy_on_known_scores():
    scores, same = np.array([1.0, 2, 3, 6, 4, 7, 8, 9]), np.arange(8) > 3
    assert metrics.equal_error_rate(*metrics.Roc(scores, same).rates()) == 0.25
    assert metrics.fold_accuracy(scores, same, np.array([0, 0, 1, 1, 0, 0, 1, 1])).tolist() == [0.5, 0.75]
    with pytest.raises(ValueError, match="numbers"):
        metrics.threshold_at(np.array([np.nan]), 0.1)


def test_intervals_do_not_shrink_when_the_same_people_give_more_pairs():
    a, b = np.indices((12, 12)).reshape(2, -1)
    scores = np.where(a == b, a % 3 > 0, 0.5).astype(float)
    few, many = (
        with_intervals(*(np.tile(x, n) for x in (scores, scores > 0.7, a, b))).accept_at_threshold for n in (1, 50)
    )
    assert few == many and few.high - few.low > 0.3


def test_a_large_folder_gives_pairs_in_step_with_its_size():
    small, large = (len(draw_pairs(np.arange(size) // 4)[0]) for size in (3000, 30000))
    assert large < 11 * small


def test_scores_and_report_keep_names_as_text(model, folder, tmp_path, empty_door):
    result = edgeface.evaluate(model, folder, report=tmp_path / "report.html", scores=tmp_path / "scores.csv")
    assert (result.genuine_pairs, result.impostor_pairs, result.accept_at_far["0.1%"].value) == (18, 48, None)
    rows = list(csv.DictReader((tmp_path / "scores.csv").open(encoding="utf-8")))
    assert len(rows) == 66 and not any(row["first"].startswith("=") for row in rows)
    empty_door.enroll("x", folder / rows[0]["first"])
    assert empty_door.verify("x", folder / rows[0]["second"]).score == pytest.approx(float(rows[0]["fused"]), abs=1e-4)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;/face" in page and "<b>/face" not in page
    assert set(re.findall(r'(?:src|href)="(\w+):', page)) == {"data"}


def test_training_pictures_bring_a_warning(papers_model, model, folder):
    assert "trained on 12" in edgeface.evaluate(papers_model, folder).warnings[0]
    assert not edgeface.evaluate(model, folder).warnings


def test_only_pictures_that_shaped_the_model_bring_a_warning(faces, folder, tmp_path):
    for same_camera in (False, True):
        made = edgeface.train(faces, tmp_path / "out.onnx", same_camera=same_camera)
        assert "kept the starter's experts and fusion" in made.training["choice"]
        assert bool(edgeface.evaluate(tmp_path / "out.onnx", folder).warnings) == same_camera


def test_a_neural_model_is_measured_by_its_neural_expert_alone(neural_model, folder, tmp_path):
    result = edgeface.evaluate(neural_model, folder, scores=tmp_path / "scores.csv", report=tmp_path / "report.html")
    assert list(result.thresholds) == ["neural"] and list(result.experts)[-1] == "neural"
    for row in csv.DictReader((tmp_path / "scores.csv").open(encoding="utf-8")):
        assert int(row["accepted"]) == (float(row["neural"]) >= result.thresholds["neural"])


@pytest.mark.parametrize(
    "saved",
    [
        PAIRS.encode("utf-8-sig"),
        PAIRS.replace("\n", "\r\n\r\n").encode(),
        PAIRS.replace("\t", "  ").replace("é", "e\u0301").encode(),
    ],
)
def test_pairs_files_as_people_save_them(folder, tmp_path, saved):
    (tmp_path / "clean").write_bytes(PAIRS.encode())
    (tmp_path / "saved").write_bytes(saved)
    people = people_in(folder)[0]
    assert read_pairs(tmp_path / "saved", people) == read_pairs(tmp_path / "clean", people)
    assert [pair.fold for pair in read_pairs(tmp_path / "saved", people)] == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (b"<b> 1 2\n\n<b> 1 9", "line 3"),
        (b"nobody 1 2", "no folder"),
        (b"10 300\n<b> 1 2", "promises"),
        (PAIRS.encode("utf-16"), "UTF-8"),
    ],
)
def test_a_wrong_pairs_file_names_line_and_cause(cli, model, folder, tmp_path, content, named):
    (tmp_path / "pairs").write_bytes(content)
    assert cli("evaluate", model, folder, "--pairs", tmp_path / "pairs").failed_with(named)


def test_a_pair_with_no_face_counts_as_rejected(model, folder, tmp_path):
    (tmp_path / "pairs").write_bytes(PAIRS.encode())
    (folder / "<b>" / "face_0003.pgm").write_bytes(b"P5 99 99 255\n" + bytes(9801))
    result = edgeface.evaluate(model, folder, pairs=tmp_path / "pairs")
    assert (result.failures_to_find, result.impostor_pairs) == (1, 1) and result.pair_accuracy.value >= 0.75


@pytest.mark.parametrize(("name", "floor"), [("orl", 0.965), ("caltech", 0.95), ("yale", 0.94), ("gatech", 0.92)])
@pytest.mark.slow
def test_the_starter_keeps_its_accuracy_on_each_set(model, data, name, floor):
    result = edgeface.evaluate(model, data / name, enrolled=3)
    assert result.accept_at_far["0.1%"].value >= floor and result.far_at_threshold.value <= 0.001
    assert result.failures_to_find <= 0.005 * result.pictures


def test_reproduce_runs_on_a_folder_of_ones_own(cli, faces, tmp_path):
    assert cli("reproduce", faces, "-o", tmp_path / "page.md", "--splits", 2).code == 0
    page = (tmp_path / "page.md").read_text()
    assert float(re.search(r"\| CFIFC \|.* ([\d.]+) \|\n", page)[1]) > 90 and "Three regions, LDA" in page
