import hashlib

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import edgeface
from edgeface_export.experts.embedder import SFACE_SHA256, Embedder
from edgeface_export.graph.embedder import plain_graph
from edgeface_runtime.common.arrays import unit
from edgeface_runtime.media.images import read_image
from edgeface_runtime.model.model import Model
from edgeface_runtime.model.session import open_session
from edgeface_runtime.vision.alignment import ARCFACE
from edgeface_runtime.vision.embedding import detector_of
from tests.servers import free_port, model_hub, own_hub
from tests.shared import SFACE, data_set

PICTURE = np.random.default_rng(0).integers(256, size=(112, 112, 3), dtype=np.uint8)


def embedded(path):
    model = Model(path)
    return model.embed(model.best, PICTURE[None]).vectors[0]


@pytest.fixture
def toy(tmp_path):
    """An embedder whose vectors are all positive, so that everyone scores near 1."""
    weights = numpy_helper.from_array(np.random.default_rng(0).random((3 * 49, 16), np.float32), "w")
    nodes = [
        helper.make_node("AveragePool", ["x"], ["p"], kernel_shape=[16, 16], strides=[16, 16]),
        helper.make_node("Flatten", ["p"], ["f"]),
        helper.make_node("MatMul", ["f", "w"], ["y"]),
    ]
    x, y = (
        helper.make_tensor_value_info(name, 1, shape) for name, shape in (("x", ["n", 3, 112, 112]), ("y", ["n", 16]))
    )
    graph = helper.make_graph(nodes, "toy", [x], [y], [weights])
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 11)], ir_version=7), tmp_path / "toy.onnx"
    )
    return tmp_path / "toy.onnx"


@pytest.mark.slow
def test_sface_in_whole_numbers_is_near_the_exact_one_and_shares_its_templates(neural_model, orl):
    loaded, exact = Model(neural_model), Embedder(SFACE)
    pictures = [detector_of(loaded).nearest(read_image(paths[0])).aligned(ARCFACE) for paths in orl]
    vectors = np.vstack([loaded.embed(loaded.best, picture[None]).vectors[:, -128:] for picture in pictures])
    assert (vectors * unit(exact.vectors(pictures))).sum(axis=1).min() > 0.99
    assert loaded.best.fingerprint == exact.fingerprint and neural_model.stat().st_size < 15e6


@pytest.mark.slow
def test_sface_for_a_gpu_equals_the_plain_one(cli, data, tmp_path):
    assert cli("export", "-o", tmp_path / "gpu.onnx", "--neural", SFACE, "--for-gpu").code == 0
    plain = open_session(plain_graph(onnx.load(SFACE), tuned=False).SerializeToString())
    expected = plain.run(None, {"data": PICTURE.transpose(2, 0, 1)[None].astype(np.float32)})[0][0]
    assert np.allclose(embedded(tmp_path / "gpu.onnx")[-128:], unit(expected), atol=1e-4)


def test_for_gpu_needs_a_neural_expert(cli, tmp_path):
    refused = cli("export", "-o", tmp_path / "gpu.onnx", "--for-gpu")
    assert refused.code == 2 and "--neural" in refused.err and not (tmp_path / "gpu.onnx").exists()


def test_an_own_embedder_gets_the_stated_scaling(cli, toy, tmp_path):
    assert (
        cli(
            "export",
            "-o",
            tmp_path / "out.onnx",
            "--neural",
            toy,
            "--neural-mean",
            127,
            "--neural-std",
            2,
            "--neural-bgr",
        ).code
        == 0
    )
    given = (PICTURE[..., ::-1].transpose(2, 0, 1)[None].astype(np.float32) - 127) / 2
    expected = unit(open_session(str(toy)).run(None, {"x": given})[0][0])
    assert np.allclose(embedded(tmp_path / "out.onnx")[-16:], expected, atol=1e-3)


def test_a_useless_embedder_lets_nobody_in(toy, tmp_path, store, orl, faces):
    edgeface.export(None, tmp_path / "exported.onnx", neural=toy)
    edgeface.train(faces, tmp_path / "trained.onnx", neural=toy)
    for name in ("exported", "trained"):
        with edgeface.Verifier(tmp_path / f"{name}.onnx", store) as door:
            door.enroll("ada", orl[1][:5])
            decisions = [door.verify("ada", paths[0]) for paths in orl[2:]]
            assert not any(decisions) and min(decision.score for decision in decisions) > 0.9


def test_a_foreign_file_is_no_embedder(cli, tmp_path, ada):
    assert cli("export", "-o", tmp_path / "out.onnx", "--neural", ada[0]).failed_with("not an ONNX embedder")


def test_an_unreachable_hub_says_how_to_pass_the_file(process, tmp_path):
    env = own_hub(free_port(), tmp_path / "hub")
    result = process("export", "-o", tmp_path / "out.onnx", "--neural", "sface", env=env)
    assert result.failed_with("give that file in place of `sface`") and len(result.err.splitlines()) == 1


@pytest.mark.slow
def test_a_download_is_checked_by_its_hash_and_cached(process, tmp_path, data):
    content = [b"not SFace"]

    def export(cache):
        env = own_hub(port, tmp_path / cache)
        return process("export", "-o", tmp_path / "out.onnx", "--neural", "sface", env=env)

    with model_hub(content) as port:
        assert export("first").failed_with("SHA-256")
        content[0] = SFACE.read_bytes()
        assert hashlib.sha256(content[0]).hexdigest() == SFACE_SHA256 and export("second").code == 0
    assert export("second").code == 0


@pytest.mark.parametrize("kind", ["model", "neural_model"])
def test_look_alikes_can_share_a_door(request, kind, store, data):
    people = data_set("caltech")
    with edgeface.Verifier(request.getfixturevalue(kind), store) as door:
        notes = [door.enroll(name, people[name][:5]).notes for name in ("c07", "c01", "c22")]
        assert not notes[1] and (kind == "model" or "raised" in notes[2][-1])
        for one, other in (("c07", "c22"), ("c22", "c07")):
            assert not any(door.verify(one, path) for path in people[other])
            assert np.mean([door.verify(one, path).accepted for path in people[one][5:]]) > 0.7


def test_templates_of_a_neural_model_serve_its_light_twin(neural_model, empty_door, store, ada):
    with edgeface.Verifier(neural_model, store) as door:
        door.enroll("ada", ada[:5])
    assert empty_door.verify("ada", ada[6]).accepted
