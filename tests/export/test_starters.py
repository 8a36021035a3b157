"""The shipped weights and thresholds."""

import numpy as np
import pytest

import edgeface
from edgeface_export.evaluation.metrics import accepted
from edgeface_export.starter.data_sets import Scores, padded
from edgeface_export.starter.faces import link_lfw
from edgeface_export.starter.measuring import measure
from edgeface_export.starter.thresholds import Strangers
from edgeface_runtime.media.folders import people_in
from edgeface_runtime.model.model import Model
from tests.shared import SFACE

#: The fingerprint under which 0.1.0 stored its SFace templates.
RELEASED_SFACE = "300c9ecdba7e5206"


def test_export_names_its_starters(cli, papers_model, tmp_path):
    out = ("-o", tmp_path / "out.onnx")
    assert cli("export", *out, "--json").json["recipe"] == "compact"
    assert list(cli("info", "--json").json["experts"]) == ["forehead", "nose", "left_eye", "cfifc", "network"]
    assert cli("export", *out, "--recipe", "light", "--json").json["recipe"] == "light"
    assert cli("export", *out, "--recipe", "papers").failed_with("edgeface train")
    assert cli("export", papers_model.with_suffix(".npz"), *out, "--recipe", "light").failed_with("recipe papers")


@pytest.mark.parametrize("name", ["orl", "caltech", "yale", "gatech"])
def test_the_default_keeps_a_tenth_of_the_rate_and_accepts_its_owners(model, data, name):
    loaded = Model(model)
    faces = measure(loaded, people_in(data / name))
    scores, threshold = Scores.of(loaded, loaded.best, faces), loaded.best.default_threshold
    assert accepted(scores.impostor, threshold) <= 0.0001 and accepted(scores.genuine, threshold) >= 0.96
    assert faces.clear[faces.frontal].mean() >= 0.98


@pytest.mark.parametrize("kind", ["light_model", "neural_model"])
@pytest.mark.slow
def test_light_and_sface_keep_a_tenth_of_the_rate_in_harsh_light(request, kind, data):
    loaded = Model(request.getfixturevalue(kind))
    scores = Scores.of(loaded, loaded.best, measure(loaded, people_in(data / "yaleb"), padded))
    assert accepted(scores.impostor, loaded.best.default_threshold) <= 0.0001


def test_people_of_the_light_neural_model_stay_enrolled(neural_model, model, store, tmp_path, ada, bob):
    edgeface.export(None, tmp_path / "old.onnx", recipe="light", neural=SFACE)
    with edgeface.Verifier(tmp_path / "old.onnx", store) as old:
        old.enroll("ada", ada[:5])
    with edgeface.Verifier(neural_model, store) as door:
        assert door.model.best.fingerprint == RELEASED_SFACE
        assert [(one.name, one.samples) for one in door.people()] == [("ada", 5)]
        assert door.identify(ada[6]).name == "ada" and not door.verify("ada", bob[0])
        with pytest.raises(edgeface.EnrolmentError):
            door.enroll("ada", bob[:3])
        assert door.enroll("ada", ada[5:7]).samples == 7
        door.enroll("bob", bob[:5])
        door.remove("ada")
        assert [one.name for one in door.people()] == ["bob"]


def test_the_worst_set_or_group_decides_the_threshold():
    rng = np.random.default_rng(0)

    def data_set(mean, ordinary=True):
        return Scores(np.ones(1), rng.normal(mean, 0.1, 200_000), np.full(10, 0.99), np.zeros(1), ordinary)

    sets, group = {"easy": data_set(0), "hard": data_set(0.1, ordinary=False)}, rng.normal(0.3, 0.1, 50_000)
    by_sets = Strangers(sets, {}).thresholds().default.at(0.001)
    assert 0.00002 < accepted(sets["hard"].impostor, by_sets) <= 0.0001
    assert 0.0002 < accepted(group, Strangers(sets, {"group": group}).thresholds().default.at(0.001)) <= 0.001


def test_tested_people_and_copies_of_their_pictures_do_not_train(tmp_path):
    for person, content in {"a": "1", "b": "2", "c": "3", "d": "4", "copy of a": "1"}.items():
        (tmp_path / "lfw" / person).mkdir(parents=True)
        (tmp_path / "lfw" / person / "1.jpg").write_text(content)
    (tmp_path / "pairs.txt").write_text("2 1\na 1 1\na 1 b 1\nc 1 1\nc 1 d 1\n")
    link_lfw(tmp_path / "lfw", tmp_path / "pairs.txt", 1, tmp_path / "out")
    assert sorted(folder.name for folder in (tmp_path / "out").iterdir()) == ["c", "d"]
