"""The commands that make the detector's weights, on a few pictures."""

import cv2
import numpy as np
import pytest
import torch

from edgeface_export.graph import detector
from edgeface_export.graph.assemble import detector_alone
from edgeface_export.training.distillation.detector import clutter, labels, training
from edgeface_runtime.media.images import read_image
from edgeface_runtime.vision.alignment import PAPERS
from tests.scenes import placed

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("detector")]


def scene(path):
    return placed(read_image(path), 100, (110, 110))[:220, :220]


@pytest.fixture(scope="module")
def labelled(tmp_path_factory, orl):
    folder = tmp_path_factory.mktemp("scenes")
    for number, path in enumerate(path for paths in orl[1:] for path in paths[:3]):
        cv2.imwrite(str(folder / f"{number}.png"), scene(path))
    labels.write_labels(sorted(folder.iterdir()), folder / "labels.npz")
    return folder / "labels.npz"


@pytest.fixture(autouse=True)
def small_run(monkeypatch):
    monkeypatch.setattr(clutter, "_HEAPS", 20)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def test_the_shipped_landmarks_lie_where_mtcnns_do(labelled):
    """Stored templates depend on that."""
    with np.load(labelled) as taught:
        shipped = detector_alone()
        found = [shipped.nearest(read_image(path)) for path in taught["paths"]]
        errors = [(face.landmarks - own) / face.pose.a for face, own in zip(found, taught["landmarks"], strict=True)]
    assert np.abs(errors).mean() < 1.5 and np.abs(np.mean(errors, axis=0)).max() < 1


def test_a_new_proposal_network_learns_where_a_face_is(labelled, orl, tmp_path, monkeypatch):
    frame = scene(orl[0][0])
    face = detector_alone().nearest(frame)
    training.train_proposer(labelled, 150, tmp_path / "proposer.npz")
    monkeypatch.setattr(detector, "PROPOSER", tmp_path / "proposer.npz")
    new = detector_alone()
    _, centre, size = max((one for _, own in new.proposals(frame, 0, -9) for one in own), key=lambda one: one.logit)
    assert abs(centre - face.centre) < 0.25 * face.size and 0.7 < abs(size) / face.size < 1.4


def test_a_new_landmark_network_learns_to_correct_a_misplaced_patch(labelled, orl, tmp_path, monkeypatch):
    face = detector_alone().nearest(scene(orl[0][0]))
    training.train_landmarker(labelled, 64, tmp_path / "landmarker.npz")
    monkeypatch.setattr(detector, "LANDMARKER", tmp_path / "landmarker.npz")
    misplaced = PAPERS.posed(face.centre + 0.1 * face.size, face.size)
    *_, landmarks = detector_alone().look(face.frame, misplaced)
    assert np.abs(landmarks - face.landmarks).mean() < 0.05 * face.size


def test_a_landmark_network_goes_on_from_an_earlier_one(labelled, orl, tmp_path, monkeypatch):
    face = detector_alone().nearest(scene(orl[0][0]))
    monkeypatch.setattr(training.Optimiser, "step", lambda *_, **__: None)
    training.train_landmarker(labelled, 1, tmp_path / "landmarker.npz", start=detector.LANDMARKER)
    monkeypatch.setattr(detector, "LANDMARKER", tmp_path / "landmarker.npz")
    logit, _, landmarks = detector_alone().look(face.frame, face.pose)
    assert logit > 5 and np.abs(landmarks - face.landmarks).mean() < 0.01 * face.size
