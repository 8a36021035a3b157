"""The graph against NumPy, OpenCV and the fitted estimators."""

import shutil
import subprocess
import sys

import cv2
import numpy as np
import onnx
import pytest
import scipy.ndimage

import edgeface
from edgeface.estimators import DCTFeatures, ImprovedLDA, RegionPCA, ScoreFusion
from edgeface_export.common.settings import REGIONS
from edgeface_export.datasets.folders import read_crops
from edgeface_export.experts import cohort
from edgeface_export.experts.weights import Weights, starter_path
from edgeface_export.graph import mtcnn, texture
from edgeface_export.graph.front import CropGraph, equaliser, texturer
from edgeface_export.graph.ops import build, floats
from edgeface_runtime.common.arrays import unit
from edgeface_runtime.model.model import Model
from edgeface_runtime.model.session import open_session
from edgeface_runtime.vision.mtcnn import PNET_INPUT
from tests.shared import ROOT


@pytest.fixture(scope="module")
def crops(faces):
    return read_crops(faces)


@pytest.mark.parametrize("step", [1, 2])
def test_equalisation_equals_opencv(crops, step):
    two_levels = np.where(crops.data[0] > 100, 200, 7)
    images = np.array([*crops.data[:40], two_levels, *(np.full((150, 130), level) for level in (0, 77, 255))], np.uint8)
    assert (equaliser(step)(images) == [cv2.equalizeHist(image[::step, ::step]) for image in images]).all()


@pytest.mark.parametrize("recipe", ["compact", "light"])
def test_the_cohorts_offset_in_whole_numbers_is_near_the_exact_one(crops, recipe):
    (expert,) = (expert for expert in Weights.starter(recipe).experts if expert.offset)
    directions = CropGraph(expert.graph)(crops.data)[:, :-1]
    nearest = np.sort(directions @ expert.arrays["cohort"].astype(np.float32))[:, -cohort.NEIGHBOURS :]
    exact = 0.5 * (nearest.mean(axis=1) - expert.arrays["usual"])
    graph = build({}, {"offsets": cohort.offset(floats(directions), expert.arrays, 0.5)})
    (offsets,) = open_session(graph.SerializeToString()).run(None, {})
    assert np.abs(offsets[:, 0] - exact).max() < 0.004 < exact.std() / 2


def test_texture_equals_a_plain_pass_over_the_face_and_its_mirror(crops):
    def cells(maps):
        halved = maps.reshape(len(maps), maps.shape[1] // 2, 2, -1, 2).mean(axis=(2, 4))
        soft = np.outer([1, 3, 3, 1], [1, 3, 3, 1])[None] / 64
        pooled = np.sqrt(scipy.ndimage.correlate(halved, soft, mode="constant")[:, 1::2, 1::2])
        return pooled[..., : pooled.shape[2] // 2].ravel()

    def plain(crop):
        face = np.sqrt(cv2.resize(crop.astype(np.float32), (86, 102)))
        face /= np.abs(face[24:88, 18:68] - face[26:90, 18:68]).mean() / 0.5 + 0.01
        r = np.einsum(
            "yxij,kij->kyx", np.lib.stride_tricks.sliding_window_view(face, (8, 8))[::2, ::2], texture.dct_filters()
        )
        r /= np.linalg.norm(r, axis=0) + 0.6
        dy, dx = (part[3:-3, 3:-3] for part in np.gradient(face))
        length, angles = np.hypot(dx, dy), np.arange(8)[:, None, None] * np.pi / 4
        edges = np.maximum(dx * np.cos(angles) + dy * np.sin(angles) - 0.7 * length, 0) / (length + 0.2)
        return np.append(1.5 * cells(np.maximum(np.vstack([r, -r]) - 0.1, 0)), cells(edges))

    expected = (plain(crops.data[0]) + plain(crops.data[0][:, ::-1])) / 2
    assert np.abs(texturer()(crops.data[:1])[0] - expected / texture.STEP).max() < 0.7


def test_the_tuned_p_net_equals_the_plain_one():
    scene, weights = np.random.default_rng(0).integers(256, size=(16, 18), dtype=np.uint8), mtcnn.arrays("pnet")
    x = (np.dstack([scene] * 3) - 127.5) / 128
    for layer in range(3):
        kernel, bias, slope = weights[3 * layer : 3 * layer + 3]
        x = np.einsum("yxcij,ijck->yxk", np.lib.stride_tricks.sliding_window_view(x, (3, 3), (0, 1)), kernel) + bias
        x = np.where(x > 0, x, slope * x)
        x = x.reshape(7, 2, 8, 2, -1).max(axis=(1, 3)) if layer == 0 else x
    box, odds = (x @ weights[i][0, 0] + weights[i + 1] for i in (9, 11))
    found = mtcnn.detector()._network({PNET_INPUT: scene[None]})[0]
    assert np.allclose(found, np.dstack([odds[..., 1] - odds[..., 0], box]).reshape(-1, 5), atol=1e-4)


def test_bare_onnxruntime_matches_the_fitted_estimators(papers_model, crops, tmp_path):
    images = np.array([cv2.equalizeHist(crop) for crop in crops.data])
    dct = DCTFeatures().fit_transform(images)
    experts = [RegionPCA(box).fit_transform(images) for box in REGIONS.values()]
    experts.append(ImprovedLDA(50).fit_transform(dct, crops.people))
    enrolled = [[1, 2, 3], [100], [200, 201]]
    scores = np.array([[unit(own[0]) @ unit(unit(own[rows]).mean(axis=0)) for own in experts] for rows in enrolled])
    fusion = ScoreFusion().fit(scores, [1, 0, 0])
    fusion.coef_ = np.array(Model(papers_model).metadata.weights)
    files = [tmp_path / f"{number}.npy" for number in range(4)]
    for file, rows in zip(files, [[0], *enrolled], strict=True):
        np.save(file, crops.data[rows])
    script = ROOT / "firmware_examples" / "bare_onnxruntime.py"
    printed = subprocess.check_output([sys.executable, script, papers_model, *files], text=True)
    assert np.allclose(
        [float(line.split()[0]) for line in printed.splitlines()], fusion.transform(scores)[:, 0], atol=1e-4
    )


def test_the_file_is_small_standard_and_repeatable(model, tmp_path):
    loaded = onnx.load(model)
    onnx.checker.check_model(loaded)
    assert (loaded.ir_version, [(entry.domain, entry.version) for entry in loaded.opset_import]) == (8, [("", 17)])
    assert model.stat().st_size < 10e6 and starter_path("compact").stat().st_size < 4e6
    edgeface.export(None, tmp_path / "again.onnx")
    assert (tmp_path / "again.onnx").read_bytes() == model.read_bytes()


def test_thresholds_do_not_change_the_fingerprint(model, tmp_path):
    stricter, usual = edgeface.export(None, tmp_path / "strict.onnx", far=1e-5), Model(model)
    assert stricter.fingerprint == usual.fingerprint
    assert stricter.thresholds["light"] > usual.best.default_threshold


def test_align_gives_the_bare_example_its_crops(cli, model, door, ada, bob, tmp_path):
    for name, paths in (("ada", ada[:5]), ("probe", ada[6:7]), ("bob", bob[:2])):
        (tmp_path / "faces" / name).mkdir(parents=True)
        for path in paths:
            shutil.copy(path, tmp_path / "faces" / name)
    crops = tmp_path / "crops"
    assert cli("align", tmp_path / "faces", "-o", crops, "--json").json["crops"] == 8
    assert np.array_equal(cv2.imread(str(crops / "probe" / f"{ada[6].stem}.png"), 0), np.load(crops / "probe.npy")[0])
    script, files = ROOT / "firmware_examples" / "bare_onnxruntime.py", [crops / "probe.npy", crops / "ada.npy"]
    printed = subprocess.check_output([sys.executable, script, model, *files], text=True)
    assert float(printed.split()[0]) == pytest.approx(door.verify("ada", ada[6]).score, abs=1e-3)
    assert cli("align", tmp_path / "faces", "-o", tmp_path / "faces").failed_with("not empty")
