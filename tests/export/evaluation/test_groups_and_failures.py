import csv
import os
import shutil
from collections import Counter
from itertools import combinations

import pytest

import edgeface

NAMES = ["José N", "<b>", "O'Neil, Jo", "dan", "eve", "fay", "gus"]
ROWS = [
    ["person", "site", "<i>team"],
    *([name, "Zürich", "a, b; c"] for name in NAMES[:5]),
    ["fay", "<u>Oslo", "a, b; c"],
    ["gus", "<u>Oslo", "a, b; c"],
]
NO_FACE = b"P5 99 99 255\n" + bytes(9801)


def as_csv(rows=ROWS, delimiter=",", end="\n"):
    quoted = ([f'"{cell}"' if delimiter.strip(" ") in cell else cell for cell in row] for row in rows)
    return "".join(delimiter.join(row) + end for row in quoted)


@pytest.fixture(scope="module")
def folder(orl, tmp_path_factory):
    """Three pictures each. One of dan's shows eve, and eve has a fourth with no face."""
    root = tmp_path_factory.mktemp("grouped")
    for name, paths in zip(NAMES, orl, strict=False):
        (root / name).mkdir()
        for number, path in enumerate(paths[:3], 1):
            shutil.copyfile(path, root / name / f"{number}.pgm")
    shutil.copyfile(orl[4][3], root / "dan" / "3.pgm")
    (root / "eve" / "4.pgm").write_bytes(NO_FACE)
    return root


@pytest.fixture(scope="module")
def groups(tmp_path_factory):
    path = tmp_path_factory.mktemp("groups") / "groups.csv"
    path.write_bytes(as_csv().encode())
    return path


@pytest.fixture(scope="module")
def clean(model, folder, groups):
    return edgeface.evaluate(model, folder, groups=groups)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="groups.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.mark.parametrize("mode", ["all", "enrolled", "pairs"])
def test_each_mode_agrees_with_its_own_scores(cli, model, folder, groups, saved, tmp_path, mode):
    listed = [f"{name}\t1\t{number}" for name in NAMES[::-1] for number in (2, 3)] + ["eve\t1\t4"]
    listed += [f"{first}\t3\t{second}\t1" for first, second in combinations(NAMES, 2)]
    options = {"all": [], "enrolled": ["--enrolled", 2], "pairs": ["--pairs", saved("\n".join(listed), "pairs")]}[mode]
    scores = tmp_path / "scores.csv"
    result = cli("evaluate", model, folder, "--groups", groups, "--scores", scores, "--json", *options).json
    rows = [row for row in csv.DictReader(scores.read_text(encoding="utf-8").splitlines()) if row["fused"]]
    pairs = [({row[side].split("/")[0] for side in ("first", "second")}, row["accepted"] == "1") for row in rows]

    zurich = result["groups"]["site"]["Zürich"]
    assert (zurich["people"], zurich["pictures"], zurich["failures_to_find"]) == (5, 15, 1)
    for kind, size, rate in (("genuine_pairs", 1, "accept_at_threshold"), ("impostor_pairs", 2, "far_at_threshold")):
        decisions = [accepted for people, accepted in pairs if len(people) == size and people <= set(NAMES[:5])]
        assert zurich[kind] == len(decisions)
        assert zurich[rate]["value"] == pytest.approx(sum(decisions) / len(decisions))
        assert zurich[rate]["low"] < zurich[rate]["value"] < zurich[rate]["high"]

    tries = Counter(name for people, _ in pairs if len(people) == 1 for name in people)
    rejected = Counter(name for people, accepted in pairs if len(people) == 1 and not accepted for name in people)
    let_in = Counter(name for people, accepted in pairs if len(people) == 2 and accepted for name in people)
    totals = rejected + let_in + Counter(["eve"])
    failures = {own["person"]: list(own.values())[1:] for own in result["failures_by_person"]}
    assert failures == {name: [rejected[name], tries[name], let_in[name], name == "eve"] for name in totals}
    assert [totals[name] for name in failures] == sorted(totals.values(), reverse=True)

    genuine = {(row["first"], row["second"]): float(row["fused"]) for row in rows if row["same"] == "1"}
    worst = result["worst_genuine_pairs"]
    assert [pair["score"] for pair in worst] == pytest.approx(
        sorted(genuine[p["first"], p["second"]] for p in worst), abs=1e-6
    )
    assert worst[0]["score"] == pytest.approx(min(genuine.values()), abs=1e-6)
    assert (worst[0]["person"], worst[0]["accepted"]) == ("dan", False)
    assert len({(pair["first"], pair["second"]) for pair in worst}) == 8


def test_a_group_of_everyone_has_the_overall_rates_and_intervals(clean):
    everyone = clean.groups["<i>team"]["a, b; c"]
    for field in ("people", "pictures", "impostor_pairs", "accept_at_threshold", "far_at_threshold"):
        assert getattr(everyone, field) == getattr(clean, field)


def test_a_small_group_has_counts_but_no_rates(clean):
    oslo = clean.groups["site"]["<u>Oslo"]
    assert (oslo.people, oslo.genuine_pairs, oslo.impostor_pairs) == (2, 6, 9)
    for rate in (oslo.accept_at_threshold, oslo.far_at_threshold):
        assert (rate.value, rate.low, rate.high) == (None, None, None) and "needs 5 people" in rate.note


@pytest.mark.parametrize(
    "content",
    [
        as_csv(end="\r\n").encode("utf-8-sig"),
        as_csv(delimiter=";", end="\r\n").encode("cp1252"),
        as_csv(delimiter="\t", end="\r\n").encode("utf-16"),
        as_csv(end="\r").encode("utf-16-be"),
        "sep=;\r\n" + as_csv(delimiter=";", end=";;\r\n") + ";;;;\r\n",
        "\n \n" + as_csv(delimiter=" , ", end=" \n\n"),
        as_csv([[*row, "\t"] for row in ROWS]),
        as_csv([*ROWS, ["JOSE\u0301  n", "zürich"], ROWS[2]]),
    ],
    ids=["mark", "windows", "utf-16", "no mark", "sep", "spaces", "stray tabs", "repeats"],
)
def test_a_csv_as_spreadsheets_save_it(model, folder, clean, saved, content):
    assert edgeface.evaluate(model, folder, groups=saved(content)) == clean


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("person,sex\ndan,m\n\nDAN,f\n", "'m' on line 2 but 'f' on line 4"),
        ("dan,m\neve,f\n", "must name the columns"),
        ("person\ndan\n", "one of groups"),
        ("person,sex\n", "no rows below"),
        ("\n", "no rows"),
        ("sex,person\nm,dan\n", "must name the people's subfolders"),
        ("person,sex,Sex\ndan,m,m\n", "two columns"),
        ("person,,age\ndan,m,3\n", "has no name"),
        ("person,sex\nO'Neil, Jo,f\n", "line 2: more cells"),
        ('person,sex\ndan,"m\neve,f\n', "line 2: a quoted cell"),
        ("person,sex\ndan,\x1b[2J\n", "line 2: a cell is"),
        (as_csv([["person", "sex"], ["Юлия", "f"]]).encode("cp1251"), "read as Windows-1252"),
        (b"PK\x03\x04\x14\x00", "workbook"),
        (b"person,sex\n\x81,f", "not text"),
    ],
)
def test_a_wrong_csv_names_its_cause_before_any_picture_is_read(cli, model, folder, saved, caplog, content, named):
    result = cli("evaluate", model, folder, "--groups", saved(content))
    assert result.failed_with(named) and "skipped" not in caplog.text


def test_a_missing_csv_is_named(cli, model, folder, tmp_path):
    assert cli("evaluate", model, folder, "--groups", tmp_path / "absent.csv").failed_with("absent.csv: No such file")


@pytest.mark.parametrize("output", ["--report", "--scores"])
def test_no_output_overwrites_the_csv(cli, model, folder, saved, output):
    path = saved(as_csv())
    assert cli("evaluate", model, folder, "--groups", path, output, path).failed_with("also uses that file")
    assert path.read_bytes() == as_csv().encode()


def test_gaps_in_the_csv_are_reported_once_and_early(cli, model, folder, saved, caplog):
    run = cli("evaluate", model, folder, "--groups", saved(as_csv([*ROWS[:-2], ["fay", "", "x"], ["zed"]])), "--json")
    assert (run.json["people_without_row"], run.json["unmatched_rows"]) == (["gus"], [{"line": 8, "person": "zed"}])
    assert list(run.json["groups"]["site"]) == ["Zürich"] and run.json["people"] == 7
    for name, warning in zip(("'fay'", "'gus'", "'zed' (line 8)"), run.json["warnings"], strict=True):
        assert name in warning and caplog.text.count(warning) == 1
        assert caplog.text.index(warning) < caplog.text.index("skipped")


def test_people_whom_a_pairs_file_leaves_out_need_no_row_and_may_have_one(model, folder, saved):
    pairs = saved("dan 1 2\ndan 1 fay 1\ndan 1 eve 4", "pairs")
    result = edgeface.evaluate(model, folder, pairs=pairs, groups=saved("who,set\ndan,a\nfay,a\neve,b\ngus,c"))
    assert not result.warnings and list(result.groups["set"]) == ["a", "b"]
    assert (result.groups["set"]["b"].pictures, result.groups["set"]["b"].failures_to_find) == (0, 1)


def test_report_and_terminal_show_all_three_and_keep_text_as_text(cli, model, folder, groups, tmp_path):
    out = cli("evaluate", model, folder, "--groups", groups, "--enrolled", 2, "--report", tmp_path / "report.html").out
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    for text in ("Zürich", "unsupported: it needs 5", "The worst same-person pairs", "dan/3.pgm", "Failures by person"):
        assert text in out and text in page
    assert "By &lt;i&gt;team" in page and "&lt;u&gt;Oslo" in page
    assert "<i>" not in page and "<u>" not in page and "<b>/" not in page


def test_without_groups_the_terminal_shows_failures_whatever_the_files_are_called(cli, model, folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "faces")
    (copy / "dan" / "3.pgm").rename(copy / "dan" / os.fsdecode(b"\x1b\xff.pgm"))
    out = cli("evaluate", model, copy).out
    assert r"dan/\x1b\udcff.pgm" in out and "Failures by person" in out and "\nBy " not in out
