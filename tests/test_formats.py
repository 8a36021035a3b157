"""What users stored keeps opening, and damaged or newer files get a clear error."""

import hashlib
import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import edgeface
from edgeface_export.experts import weights
from edgeface_export.experts.weights import Weights
from edgeface_runtime.door.web.credentials import Credentials
from edgeface_runtime.media.images import read_image
from edgeface_runtime.model.model import Model
from edgeface_runtime.model.properties import read_metadata
from edgeface_runtime.model.stage import stages_of
from edgeface_runtime.vision.embedding import detector_of
from tests.fixtures.make import HERE, PASSWORD, TOKEN, picture
from tests.models import rewritten
from tests.mutation import mutated
from tests.needs import need
from tests.scenes import placed, turning
from tests.shared import ROOT

MODEL = HERE / "model-1.onnx"
VERSIONS = (1, 2)
RELEASE_1 = "57e227f"


def assert_whole(model, version, store):
    shutil.copyfile(HERE / f"store-{version}.db", store)
    with edgeface.Verifier(model, store) as door:
        assert [(one.name, one.samples, one.badge) for one in door.people() if not one.badge_only] == [
            (f"person {n}", 3, f"00{n}") for n in range(100, 105)
        ]
        assert door.identify(picture(102, 9)).name == "person 102" and not door.identify(picture(200, 0))
        assert door.store.calibrations.load(door.model.best.scorer)
        assert len(door.store.audit.entries()) == {1: 6, 2: 13}[version]


@pytest.mark.parametrize("version", VERSIONS)
def test_every_format_version_opens(store, tmp_path, version):
    assert_whole(HERE / f"model-{version}.onnx", version, store)
    edgeface.export(HERE / f"weights-{version}.npz", tmp_path / "exported.onnx")
    assert_whole(tmp_path / "exported.onnx", version, store)


def test_store_2_keeps_its_rules_badges_and_removals(store):
    shutil.copyfile(HERE / "store-2.db", store)
    with edgeface.Verifier(HERE / "model-2.onnx", store) as door:
        people = {one.name: one for one in door.people()}
        ruled = people["person 101"]
        assert (list(ruled.badges), ruled.hours, ruled.valid_until) == (
            ["00101", "B2"],
            "Mon-Fri 08:00-18:00",
            "2099-12-31",
        )
        assert door.verify("person 101", picture(101, 9)).rule == "suspended"
        assert people["guest"].badge_only and door.store.removals.was_removed("gone")


def test_format_2_keeps_its_network_and_its_detector(model, face, tmp_path):
    edgeface.export(HERE / "network-2.npz", tmp_path / "exported.onnx")
    pinned, exported = Model(HERE / "detector-2.onnx"), Model(tmp_path / "exported.onnx")
    assert pinned.fingerprint == exported.fingerprint
    assert np.allclose(*(one.embed(one.best, picture(0, 0)[None]).vectors for one in (pinned, exported)), atol=0.02)
    found, today = (detector_of(one).nearest(placed(face)) for one in (pinned, Model(model)))
    assert np.abs(found.landmarks - today.landmarks).max() < 0.03 * today.size


def test_credentials_1_let_the_same_people_in(store):
    shutil.copyfile(HERE / "credentials-1.json", f"{store}.web")
    kept = Credentials(store)
    assert kept.token_name(TOKEN) == "fixture" and kept.is_logged_in(kept.log_in(PASSWORD, "127.0.0.1"))


@pytest.mark.slow
def test_people_whom_the_first_release_enrolled_pass_with_its_detector_and_with_todays(
    light_model, store, tmp_path, orl
):
    """That release's own code makes the model, since its detector's weights are not ours to keep as a fixture."""
    archive = subprocess.run(["git", "-C", ROOT, "archive", RELEASE_1], capture_output=True)
    need(archive.returncode == 0, "the project's history")
    subprocess.run(["tar", "-x", "-C", tmp_path], input=archive.stdout, check=True)
    (tmp_path / "pi_heif.py").write_text("def register_heif_opener(**options): pass")  # Only HEIC needed it.
    old_model, folders = tmp_path / "old.onnx", (tmp_path, tmp_path / "export", tmp_path / "runtime")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))}
    commands = [["export", "-o", old_model]]
    commands += [["enroll", str(n), *orl[n][:5], "--model", old_model, "--store", store] for n in range(3)]
    for command in commands:
        subprocess.run([sys.executable, "-m", "edgeface", *command], cwd=tmp_path, env=environment, check=True)

    scores = []
    for path, version in ((old_model, 1), (light_model, 2)):
        with edgeface.Verifier(path, store) as door:
            assert door.model.format == version and not door.identify(orl[5][0])
            assert door.attempt("1", [(frame, n / 15) for n, frame in enumerate(turning(read_image(orl[1][0])))])
            scores.append([door.verify(str(n), probe).score for n in range(3) for probe in orl[n][5:]])
    assert abs(np.mean(scores[1]) - np.mean(scores[0])) < 0.02


@pytest.mark.parametrize("recipe", ["compact", "light"])
def test_a_starter_keeps_its_fingerprint_and_its_vectors(recipe, tmp_path):
    """If either changes, every enrolled person must enrol again."""
    edgeface.export(None, tmp_path / "door.onnx", recipe=recipe)
    loaded, pinned = Model(tmp_path / "door.onnx"), json.loads((HERE / f"{recipe}.json").read_text())
    (vector,) = loaded.embed(loaded.best, picture(0, 0)[None]).vectors
    assert loaded.fingerprint == pinned["fingerprint"]
    assert np.allclose(vector[::10], pinned["every_tenth"], atol=pinned.get("tolerance", 2e-3))


def test_newer_files_say_to_upgrade(cli, store, tmp_path, monkeypatch):
    shutil.copyfile(HERE / "store-1.db", store)
    with closing(sqlite3.connect(store)) as connection:
        connection.execute("PRAGMA user_version = 99")
    assert cli("list").failed_with("upgrade")
    newer = onnx.load(MODEL)
    onnx.helper.set_model_props(newer, {"edgeface.format": "99"})
    onnx.save(newer, tmp_path / "newer.onnx")
    assert cli("info", "--model", tmp_path / "newer.onnx").failed_with("upgrade")
    with monkeypatch.context() as patch:
        patch.setattr(weights, "FORMAT", 99)
        Weights.load(HERE / "weights-1.npz").save(tmp_path / "newer.npz")
    assert cli("export", tmp_path / "newer.npz", "-o", tmp_path / "out.onnx").failed_with("upgrade")
    assert cli("export", MODEL, "-o", tmp_path / "out.onnx").failed_with("not an edgeface weights file")


@pytest.mark.parametrize(("word", "cause"), [('"papers"', "unknown alignment"), ('"crop"', "damaged")])
def test_a_model_with_an_unknown_input_does_not_open(model, store, tmp_path, word, cause):
    rewritten(model, tmp_path / "changed.onnx", word, '"other"')
    with pytest.raises(edgeface.ModelError, match=cause):
        edgeface.Verifier(tmp_path / "changed.onnx", store)


@pytest.fixture(scope="module")
def properties():
    return {entry.key: entry.value for entry in onnx.load(MODEL).metadata_props}


@given(st.data())
def test_changed_metadata_never_loads(properties, data):
    original = json.loads(properties["edgeface.model"])
    text = json.dumps(data.draw(mutated(original).filter(lambda changed: changed != original)), sort_keys=True)
    with pytest.raises(edgeface.ModelError, match="checksum"):
        read_metadata(properties | {"edgeface.model": text}, "model")
    resealed = properties | {"edgeface.model": text, "edgeface.checksum": hashlib.sha256(text.encode()).hexdigest()}
    try:
        assert all(np.isfinite(stage.default_threshold) for stage in stages_of(read_metadata(resealed, "model")))
    except edgeface.ModelError as error:
        assert "damaged" in str(error)


@pytest.mark.parametrize("array", ["1.filters", "4.filters", "matrix"])
def test_a_model_with_damaged_weights_decides_nothing(cli, door, model, store, ada, tmp_path, array):
    content = bytearray(model.read_bytes())
    content[content.index(Weights.starter("compact").network.arrays[array].tobytes())] ^= 1
    (tmp_path / "damaged.onnx").write_bytes(content)
    assert cli("verify", "ada", ada[6], "--model", model, "--store", store).code == 0
    refused = cli("verify", "ada", ada[6], "--model", tmp_path / "damaged.onnx", "--store", store)
    assert refused.code == 2 and "damaged or was changed" in refused.err
