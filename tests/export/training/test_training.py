import shutil

import numpy as np
import pytest

import edgeface
from edgeface_export.common.settings import Settings
from edgeface_export.datasets.folders import read_crops
from edgeface_export.experts.weights import Weights
from edgeface_export.training import adapting, fitting
from edgeface_export.training.held_out import Pairs
from edgeface_runtime.model.model import Model


def subset(faces, folder, people):
    for person in sorted(faces.iterdir(), key=lambda one: (-len(list(one.iterdir())), one.name))[:people]:
        shutil.copytree(person, folder / person.name)
    return folder


def test_training_is_repeatable_and_saved_weights_export_the_same_file(faces, papers_model, tmp_path):
    edgeface.train(faces, tmp_path / "again.onnx", recipe="papers")
    edgeface.export(papers_model.with_suffix(".npz"), tmp_path / "exported.onnx")
    assert (
        papers_model.read_bytes() == (tmp_path / "again.onnx").read_bytes() == (tmp_path / "exported.onnx").read_bytes()
    )


def test_the_fusion_sees_only_people_whom_its_experts_did_not(faces, monkeypatch):
    data, fitted_on, fit = read_crops(faces), [], fitting.fit_experts
    monkeypatch.setattr(fitting, "fit_experts", lambda d, rows, *rest: fitted_on.append(rows) or fit(d, rows, *rest))
    held = fitting.hold_out(data, data.distinct, "cfifc", Settings(), kept=[], known=np.zeros(0))
    assert len(held) == 4
    assert not any(np.isin(part.people, data.people[rows]).any() for part, rows in zip(held, fitted_on, strict=True))


@pytest.mark.slow
def test_a_papers_model_is_strict_on_other_cameras(papers_model, data):
    for name in ("caltech", "yale"):
        result = edgeface.evaluate(papers_model, data / name, enrolled=5)
        assert result.far_at_threshold.value <= 0.001 and result.accept_at_threshold.value > 0.2


def test_settings_reach_the_model_as_windows_saves_them(cli, faces, tmp_path):
    settings, out = tmp_path / "settings.toml", tmp_path / "out.onnx"
    text = 'fusion = "sum"\n\n[regions]\ncomponents\t= 20\nexponent = 1\nboxes = { mouth = [105, 35, 30, 60] }\n'
    settings.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert cli("train", faces, "-o", out, "--recipe", "regions", "--settings", settings).code == 0
    facts = cli("info", "--model", out, "--json").json
    assert {name: one["size"] for name, one in facts["experts"].items()} == {"mouth": 20}
    assert (facts["settings"]["fusion"], facts["settings"]["regions"]["exponent"]) == ("sum", 1)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("[cfifc]\nalpha = 2", "cfifc.alpha"),
        ("sead = 1", "sead is not a known key; the keys here are seed,"),
        ("[regions]\nboxes = { a = [1, 2, 30, 40], b = [1, 2, 3, 'x'] }", "regions.boxes.b[3] must be a whole number"),
        ("\n\nseed = = 1", "line 3"),
        ("[cfifc]\neyes = [0, 0, 200, 9]", "eyes"),
    ],
)
def test_a_wrong_setting_is_named(cli, faces, tmp_path, text, named):
    (tmp_path / "settings.toml").write_text(text)
    assert cli("train", faces, "-o", tmp_path / "out.onnx", "--settings", tmp_path / "settings.toml").failed_with(named)


def test_too_little_data_says_what_is_needed(cli, faces, tmp_path):
    out = tmp_path / "out.onnx"
    assert cli("train", subset(faces, tmp_path / "four", 4), "-o", out).failed_with(f"edgeface export -o {out}")
    assert cli("train", subset(faces, tmp_path / "ten", 10), "-o", out, "--recipe", "papers").failed_with(
        "about 138 pictures"
    )
    assert not out.exists()


def test_a_small_messy_folder_keeps_the_starter_and_names_what_it_skips(faces, model, tmp_path, ada):
    folder = subset(faces, tmp_path / "faces", 5)
    person = next(folder.iterdir())
    for name in (".DS_Store", "Thumbs.db", "._1.pgm", "empty.jpg"):
        (person / name).touch()
    (person / "notes.txt").write_text("hello")
    shutil.copyfile(person / "1.pgm", person / "copy.pgm")
    made = edgeface.train(folder, tmp_path / "out.onnx")
    assert made.fingerprint == Model(model).fingerprint and "kept the starter" in made.training["choice"]
    assert sorted(message.split(": ")[1][:12] for message in made.skipped) == [
        "not a pictur",
        "the file is ",
        "the same pic",
    ]


def test_same_camera_lowers_the_threshold_but_not_below_the_floor(faces, model, tmp_path):
    stage = Model(model).stages[0]
    made = edgeface.train(subset(faces, tmp_path / "faces", 20), tmp_path / "out.onnx", same_camera=True)
    assert stage.thresholds.floor.at(0.001) <= made.thresholds["light"] < stage.default_threshold


@pytest.mark.parametrize("recipe", ["compact", "light"])
@pytest.mark.parametrize("new_experts_win", [True, False])
@pytest.mark.slow
def test_a_large_folder_refits_and_keeps_the_better_experts(faces, tmp_path, monkeypatch, recipe, new_experts_win):
    monkeypatch.setattr(adapting, "REFIT_ALL", 20)
    monkeypatch.setattr(adapting, "REFIT_FUSION", 8)
    monkeypatch.setattr(fitting, "ENOUGH_HELD_OUT", 5)
    starter = Weights.starter(recipe).about

    def merit(pairs, fusion):
        return float((tuple(fusion) == starter.fusion) != new_experts_win)

    monkeypatch.setattr(Pairs, "merit", merit)
    made = edgeface.train(faces, tmp_path / "out.onnx", recipe=recipe)
    shipped = edgeface.export(None, tmp_path / "shipped.onnx", recipe=recipe)
    assert "new experts accept" in made.training["choice"]
    assert (made.fingerprint != shipped.fingerprint) == new_experts_win
    if recipe == "compact":
        assert (made.thresholds["light"] > shipped.thresholds["light"]) == new_experts_win


def test_the_network_takes_no_cropped_pictures(cli, faces, tmp_path):
    assert cli("train", faces, "-o", tmp_path / "out.onnx", "--aligned", "--recipe", "compact").failed_with("--aligned")


def test_an_aligned_model_takes_cropped_stills_only(faces, tmp_path, store, ada, bob):
    edgeface.train(faces, tmp_path / "out.onnx", recipe="papers", aligned=True, same_camera=True)
    with edgeface.Verifier(tmp_path / "out.onnx", store) as door:
        door.enroll("ada", ada[:5])
        assert door.verify("ada", ada[6]).accepted and not door.verify("ada", bob[0]).accepted
        with pytest.raises(edgeface.NoFaceError):
            door.enroll("noise", [np.random.default_rng(0).integers(256, size=(112, 92), dtype=np.uint8)])
        with pytest.raises(edgeface.CameraError, match="--aligned"):
            door.attempt("ada")


def test_no_output_overwrites_a_store(cli, door, store):
    assert cli("export", "-o", store).failed_with("database")
    assert door.people()


def test_the_demo_accepts_the_owner_and_its_next_commands_work(cli, tmp_path):
    result = cli("demo", tmp_path / "demo", "--json").json
    assert (result["owner"]["accepted"], result["stranger"]["accepted"]) == (True, False)
    assert [cli(*line.split()[1:]).code for line in result["next_commands"][:3]] == [0, 1, 0]
