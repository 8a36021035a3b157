"""What users stored keeps opening, and damaged or newer files get a clear error."""

import hashlib
import json
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import edgeface
from edgeface_export.experts import weights
from edgeface_export.experts.weights import Weights
from edgeface_runtime.model.model import Model
from edgeface_runtime.model.properties import read_metadata
from edgeface_runtime.model.stage import stages_of
from tests.fixtures.make import HERE, picture
from tests.models import rewritten
from tests.mutation import mutated

MODEL = HERE / "model-1.onnx"
#: A format is pinned when it is released.
RELEASED_MODEL = RELEASED_WEIGHTS = RELEASED_STORE = 1


def assert_whole(model, version, store):
    shutil.copyfile(HERE / f"store-{version}.db", store)
    with edgeface.Verifier(model, store) as door:
        assert [(one.name, one.samples, one.badge) for one in door.people()] == [
            (f"person {n}", 3, f"00{n}") for n in range(100, 105)
        ]
        assert door.identify(picture(102, 9)).name == "person 102" and not door.identify(picture(200, 0))
        assert door.store.calibrations.load(door.model.best.scorer) and len(door.store.audit.entries()) == 6


def test_every_format_version_opens(store, tmp_path):
    for version in range(1, RELEASED_MODEL + 1):
        assert_whole(HERE / f"model-{version}.onnx", 1, store)
    for version in range(1, RELEASED_STORE + 1):
        assert_whole(MODEL, version, store)
    for version in range(1, RELEASED_WEIGHTS + 1):
        edgeface.export(HERE / f"weights-{version}.npz", tmp_path / "exported.onnx")
        assert_whole(tmp_path / "exported.onnx", 1, store)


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
