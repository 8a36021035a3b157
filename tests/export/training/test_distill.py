import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import spox
import spox.opset.ai.onnx.v17 as op
import torch

import edgeface
from edgeface_export.experts.embedder import Embedder
from edgeface_export.experts.network import Network
from edgeface_export.experts.weights import Weights
from edgeface_export.graph.front import CropGraph
from edgeface_export.graph.network import COLUMNS, ROWS, SHRINK
from edgeface_export.graph.ops import build, floats
from edgeface_export.training.distillation import teacher as teachers
from edgeface_export.training.distillation.chance import GROUP
from edgeface_export.training.distillation.course import squared_bias
from edgeface_export.training.distillation.inventing import Faces, in_grey
from edgeface_export.training.distillation.muon import Muon
from edgeface_export.training.distillation.pruning import prune
from edgeface_export.training.distillation.quantising import quantised
from edgeface_export.training.distillation.restoring import restore
from edgeface_export.training.distillation.spoiling import spoil
from edgeface_export.training.distillation.student import COMPACT, Stage, Student
from edgeface_export.training.distillation.views import crop_of, view_of
from edgeface_runtime.common.arrays import unit
from edgeface_runtime.media.images import read_image
from edgeface_runtime.model.model import Model
from tests.shared import SFACE

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("distill")]
TINY = ("--steps", "96", "--batch", "16")


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """PyTorch's threads wait for each other by spinning, which crawls beside other tests."""
    torch.set_num_threads(1)


def write_teacher(path, seed):
    """Random sums of the differences between broad patches."""
    rng, pixels = np.random.default_rng(seed), spox.argument(spox.Tensor(np.float32, (1, 3, 112, 112)))
    patches = op.flatten(op.conv(pixels, floats(np.full((1, 3, 14, 14), 1 / 588)), strides=[14, 14]))
    matrix = rng.normal(size=(64, 16))
    vector = op.gemm(patches, floats(matrix - matrix.mean(axis=0)))
    path.write_bytes(build({"pixels": pixels}, {"vector": vector}).SerializeToString())
    return path


@pytest.fixture(scope="module")
def teacher(tmp_path_factory):
    return write_teacher(tmp_path_factory.mktemp("teacher") / "teacher.onnx", seed=0)


@pytest.fixture(scope="module")
def distilled(faces, teacher, tmp_path_factory):
    return edgeface.distill(faces, tmp_path_factory.mktemp("distilled") / "w.npz", teacher=teacher, steps=96, batch=16)


@pytest.fixture
def crops(empty_door, orl):
    return np.array([empty_door.detector.nearest(read_image(path)).crop for paths in orl for path in paths[:3]])


def pictures_of(crops):
    part = torch.tensor(crops[:, None, slice(*ROWS), slice(*COLUMNS)]).float()
    return torch.nn.functional.avg_pool2d(part, SHRINK)


def test_a_tiny_run_learns_and_its_weights_make_a_strict_model(distilled, model, tmp_path, faces):
    assert distilled.loss < 0.9 and distilled.resumed_at == 0
    made = edgeface.export(distilled.weights, tmp_path / "own.onnx")
    assert made.recipe == "compact" and made.fingerprint != Model(model).fingerprint
    assert f"{distilled.held_out} held-out faces" in Weights.load(distilled.weights).about.thresholds.evidence
    result = edgeface.evaluate(tmp_path / "own.onnx", faces)
    assert made.thresholds == {"light": distilled.threshold}
    assert result.far_at_threshold.value <= 0.001 and result.accept_at_far["1%"].value > 0.1


def test_a_killed_run_goes_on_and_ends_as_an_unbroken_one(distilled, executable, cli, faces, teacher, tmp_path):
    output, unfinished = tmp_path / "w.npz", tmp_path / "w.npz.resume"
    arguments = ["distill", faces, "--teacher", teacher, "-o", output]
    with subprocess.Popen([executable, *arguments, *TINY], env=os.environ | {"OMP_NUM_THREADS": "1"}) as run:
        while not unfinished.exists() and run.poll() is None:
            time.sleep(0.01)
        run.kill()
    assert run.returncode == -signal.SIGKILL and not output.exists()

    assert cli(*arguments, "--steps", "50", "--batch", "16").failed_with("differs in its steps")
    assert 0 < cli(*arguments, *TINY, "--json").json["resumed_at"] < 96
    with open(distilled.weights, "rb") as unbroken:
        assert output.read_bytes() == unbroken.read()
    assert not unfinished.exists()


def test_train_takes_the_distilled_network_but_not_its_people(distilled, cli, faces, tmp_path, data, papers_model):
    options = ("-o", tmp_path / "out.onnx", "--network", distilled.weights)
    assert cli("train", faces, *options).failed_with("5 other people are needed")
    made = cli("train", data / "yale", *options, "--json").json
    assert made["fingerprint"] == edgeface.export(distilled.weights, tmp_path / "plain.onnx").fingerprint
    assert cli("train", faces, *options, "--recipe", "light").failed_with("has no network")
    assert cli("train", faces, *options[:3], papers_model.with_suffix(".npz")).failed_with("hold no network")


def test_a_run_can_start_from_an_earlier_network(distilled, cli, faces, teacher, tmp_path):
    """So few steps from a random start leave a loss of about 1."""
    arguments = ("distill", faces, "--teacher", teacher, "-o", tmp_path / "w.npz", "--steps", "8", "--batch", "16")
    written = set()
    for _ in range(2):
        assert cli(*arguments, "--start", distilled.weights, "--json").json["loss"] < distilled.loss + 0.1
        written.add((tmp_path / "w.npz").read_bytes())
    assert len(written) == 1


def test_an_earlier_network_needs_its_own_teacher(distilled, cli, faces, teacher, tmp_path):
    arguments = ("distill", faces, "-o", tmp_path / "w.npz", *TINY, "--teacher")
    assert cli(*arguments, teacher, "--start", "starter").failed_with("starter: its teacher gave 128 numbers")
    other = write_teacher(tmp_path / "other.onnx", seed=1)
    assert cli(*arguments, other, "--start", distilled.weights).failed_with("did not learn from this teacher")


def test_a_later_run_prunes_a_wide_network(distilled, cli, faces, teacher, tmp_path):
    def filters(path):
        return sum(array.size for name, array in Weights.load(path).network.arrays.items() if "filters" in name)

    wide, pruned, command = tmp_path / "wide.npz", tmp_path / "pruned.npz", ("distill", faces, "--teacher", teacher)
    first = cli(*command, *TINY, "--wide", "-o", wide, "--json").json
    later = cli(*command, "--steps", "8", "--batch", "16", "--start", wide, "-o", pruned, "--json").json
    assert later["loss"] < first["loss"] + 0.1
    assert filters(wide) > filters(pruned) == filters(Path(distilled.weights))
    assert cli(*command, "--wide", "--start", pruned, "-o", tmp_path / "w.npz").failed_with("not a wide one")


def test_pruning_loses_nothing_if_some_channels_repeat_others(crops):
    """One that repeats no other stays, even with the smallest weights."""
    torch.manual_seed(0)
    wide, narrow = (Student(9, COMPACT._replace(stages=(Stage(8, (inner,)),))) for inner in (8, 5))
    pictures, block = pictures_of(crops), wide.blocks[-1]
    with torch.no_grad():
        block.first.norm.weight.uniform_(0.5, 1.5)[5] = 10
        block.first.norm.bias.uniform_(-0.5, 0.5)
        block.second.filters[:, 5] /= 10
        for parameter in block.first.parameters():
            parameter[[1, 3, 4]] = parameter[[0, 2, 7]]
        prune(wide, narrow, pictures)
        assert torch.allclose(narrow(pictures), wide(pictures), atol=0.01)


def test_a_restored_student_gives_the_starters_vectors(crops):
    network, pictures, student = Weights.starter("compact").network, pictures_of(crops), Student(129)
    restore(student, network.arrays, pictures)
    outputs = student.eval()(pictures).detach().numpy()
    assert (CropGraph(network.graph)(crops)[:, :-1] * unit(outputs[:, :-1])).sum(axis=1).min() > 0.97
    fullness = np.linalg.norm(outputs[:, :-1], axis=1) / network.arrays["length"]
    confidence = fullness.clip(max=1) / (1 + np.exp(outputs[:, -1]))
    assert np.allclose(CropGraph(network.confidence)(crops), confidence, atol=0.05)


def test_the_faces_of_a_group_are_spoiled_alike(empty_door, face):
    torch.manual_seed(0)
    views, shapes = Faces.of(np.array([view_of(empty_door.detector.nearest(face))] * 64 * GROUP))
    pictures = spoil(Faces(in_grey(views), shapes)).pictures.unflatten(0, (-1, GROUP))
    within = (pictures[:, 0] - pictures[:, -1]).abs().mean()
    between = (pictures[1:, 0] - pictures[:-1, -1]).abs().mean()
    assert within < between / 10


def test_only_errors_that_a_group_shares_count_as_bias():
    torch.manual_seed(0)
    own = torch.randn(100 * GROUP, 128)
    shared = 0.5 * torch.randn(100, 128).repeat_interleave(GROUP, dim=0)
    assert squared_bias(own).item() == pytest.approx(0, abs=0.02)
    assert squared_bias(own + shared).item() == pytest.approx(0.5**2, abs=0.02)


def test_muon_steps_as_pytorchs_does():
    torch.manual_seed(0)
    start = torch.nn.functional.normalize(torch.randn(8, 20))
    own, reference = start.clone(), start.clone()
    optimisers = Muon([own], torch.float32), torch.optim.Muon([reference], weight_decay=0)
    for _ in range(3):
        own.grad = reference.grad = torch.randn(8, 20)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = 0.1
            optimiser.step()
        reference /= reference.norm(dim=1, keepdim=True)
    assert (own - reference).norm() < 0.05 * (own - start).norm()


def test_wrong_calls_fail_before_the_long_work(cli, faces, teacher, ada, tmp_path):
    options = ("--teacher", teacher, "-o", tmp_path / "w.npz")
    assert cli("distill", ada[0].parent, *options).failed_with("needs 50 faces")
    assert cli("distill", tmp_path / "nowhere", *options).failed_with("nowhere")
    assert cli("distill", faces, *options, "--steps", "0").failed_with("steps")
    assert cli("distill", faces, *options, "--batch", "18").failed_with("multiple of 4")
    assert cli("distill", faces, "--teacher", teacher, "-o", teacher).failed_with("also uses that file")
    (tmp_path / "w.npz.resume").write_text("something else")
    assert cli("distill", faces, *options, *TINY).failed_with("delete it")
    assert not (tmp_path / "w.npz").exists()


def test_linked_subfolders_count(cli, teacher, orl, tmp_path):
    (tmp_path / "faces").mkdir()
    (tmp_path / "faces" / "linked").symlink_to(orl[0][0].parent)
    assert cli("distill", tmp_path / "faces", "--teacher", teacher, "-o", tmp_path / "w.npz").failed_with("found 10")


def test_only_distill_needs_pytorch(process, faces, tmp_path):
    (tmp_path / "torch.py").write_text("raise ModuleNotFoundError(name='torch')")

    def run(*arguments):
        return process(*arguments, env={"PYTHONPATH": str(tmp_path)})

    assert 'pip install ".[distill]"' in run("distill", faces, "-o", tmp_path / "w.npz").err
    assert run("export", "-o", tmp_path / "door.onnx").code == 0


def test_whole_numbers_give_the_students_vectors(crops):
    torch.manual_seed(0)
    pictures, student = pictures_of(crops), Student(33)
    with torch.no_grad():
        for _ in range(30):  # Batch norm learns the pictures' statistics.
            student(pictures[::2])
        network = Network.of(quantised(student, pictures), crops, seed=0)
        exact = unit(student(pictures).numpy()[:, :-1])
    assert (CropGraph(network.graph)(crops)[:, :-1] * exact).sum(axis=1).min() > 0.97


def test_a_view_holds_the_crop_that_the_device_cuts(empty_door, face):
    found = empty_door.detector.nearest(face)
    assert np.abs(crop_of(view_of(found)).astype(int) - found.crop).mean() < 3


def test_pytorch_runs_sface_as_onnxruntime_does(data, empty_door, face):
    embedder = Embedder(SFACE)
    views = torch.tensor(view_of(empty_door.detector.nearest(face))["pixels"]).permute(2, 0, 1)[None].float()
    by_pytorch = teachers.in_pytorch(embedder, views.device)(views)
    assert torch.allclose(by_pytorch, teachers.in_onnxruntime(embedder)(views), atol=0.01)
