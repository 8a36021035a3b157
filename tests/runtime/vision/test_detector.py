import cmath

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeface_runtime.media.images import read_image
from edgeface_runtime.model.model import Model
from edgeface_runtime.vision.alignment import PAPERS
from edgeface_runtime.vision.detector import SMALLEST_IN_STILL, SMALLEST_IN_STREAM
from edgeface_runtime.vision.embedding import detector_of
from edgeface_runtime.vision.geometry import Pyramid, Similarity, glimpse
from edgeface_runtime.vision.proposals import Level
from tests.scenes import placed, standing
from tests.shared import frames_of, unseen_lfw


@given(st.floats(0.3, 4), st.floats(-3, 3), st.complex_numbers(max_magnitude=40))
def test_alignment_undoes_any_similarity(scale, angle, shift):
    pose = Similarity(cmath.rect(scale, angle), shift)
    assert np.allclose(PAPERS.fit(pose.apply(PAPERS.landmarks)), pose)


@given(st.floats(0.3, 6), st.floats(-3, 3), st.integers(1, 3))
def test_a_cut_lands_on_its_place_at_every_level(scale, angle, step):
    ramp = np.add.outer(np.arange(240), np.arange(240)).astype(np.float32)
    pose = Similarity.of_square(121 + 117j, cmath.rect(16 * scale, angle), 16)
    places = pose.apply(np.add.outer(1j * np.arange(16), np.arange(16)))
    for pyramid in (Pyramid.whole(ramp, step), Pyramid.around(ramp, 121 + 117j, 90)):
        assert np.abs(pyramid.cut(pose, 16, 16) - places.real - places.imag).max() < 0.3
    assert np.abs(glimpse(ramp, pose, 16) - places.real - places.imag).max() < (0.3 if scale < 2.9 else 1.01)


@pytest.mark.parametrize(
    ("width", "side", "angle"), [(75, 480, 0), (75, 1080, 0), (1500, 2000, 0), (200, 480, 25), (200, 480, -25)]
)
def test_faces_of_any_size_and_tilt_align_alike(door, face, width, side, angle):
    frame = placed(face, width, (side * 0.6, side / 2), np.full((side, side * 4 // 3, 3), 90, np.uint8), angle)
    assert door.verify("ada", frame).score == pytest.approx(door.verify("ada", face).score, abs=0.12)


def test_a_crop_with_no_margin(door, face):
    assert door.verify("ada", face[30:106, 10:82]).accepted


@pytest.mark.parametrize("front", [150, 200, 330])
def test_a_stranger_in_front_hides_the_owner_behind(door, face, stranger, front):
    behind = placed(face, 120, (100, 150))
    assert door.verify("ada", behind).accepted
    assert door.verify("ada", placed(stranger, front, (420, 260), behind)).reason == "mismatch"


@pytest.mark.parametrize("centre", [(65, 260), (575, 260), (400, 410)])
def test_so_does_one_whom_the_frames_edge_cuts(door, face, stranger, centre):
    behind = placed(face, 120, (250, 110))
    assert door.verify("ada", behind).accepted
    frame = placed(stranger, 240, centre, behind)
    assert abs(door.detector.nearest(frame).centre - complex(*centre)) < 60
    assert not door.verify("ada", frame).accepted


@pytest.mark.parametrize(("owners_width", "owners_place"), [(260, 140), (120, 140), (120, 245)])
def test_so_does_one_who_is_proposed_only_weakly(door, face, stranger, monkeypatch, owners_width, owners_place):
    """Whether the search ends at the first band or goes on, and with the owner right beside their cheek."""
    behind = placed(face, owners_width, (owners_place, 240))
    frame = placed(stranger, 320, (460, 240), behind)
    proposal = Level.proposal

    def weak_on_the_right(*given):
        own = proposal(*given)
        return own._replace(logit=min(own.logit, 0)) if own.centre.real > 300 else own

    monkeypatch.setattr(Level, "proposal", weak_on_the_right)
    assert door.detector.nearest(frame).centre.real > 300


def test_follow_notices_a_stranger_who_steps_in_front(door, face, stranger):
    frames = standing(face, 6, width=120, centre=(100, 150))
    frames += [placed(stranger, 220, (420, 260), frame) for frame in frames]
    assert [decision.accepted for decision in door.follow("ada", frames)] == [True] * 6 + [False] * 6


def test_follow_keeps_up_with_a_moving_face_and_skips_black_frames(door, face):
    frames = [placed(face, 200 + i, (250 + i * i / 3, 240 + i), angle=i / 2) for i in range(25)]
    fresh = [door.verify("ada", frame).score for frame in frames]
    decisions = list(door.follow("ada", [one for frame in frames for one in (frame, frame * 0)]))
    assert np.allclose([decision.score for decision in decisions[::2]], fresh, atol=0.1)
    assert {decision.reason for decision in decisions[1::2]} == {"no_face"}


def test_an_unchanged_empty_scene_is_not_searched_but_a_newcomer_is(door, face, monkeypatch):
    searches, search = [], door.detector.faces
    monkeypatch.setattr(door.detector, "faces", lambda *a, **k: searches.append(1) or search(*a, **k))
    frames = [np.full((480, 640, 3), 90, np.uint8)] * 20 + [placed(face, 80)]
    assert list(door.follow("ada", frames))[-1].accepted and len(searches) == 2


@pytest.mark.parametrize("shape", [(1, 1), (2, 5000, 3), (5000, 3, 4), (41, 41, 1), (480, 640, 3)])
def test_pictures_of_nothing_are_rejected(door, shape):
    noise = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    for image in (noise, noise * 0, noise * 0 + 128, noise * 0 + 255):
        assert door.verify("ada", image).reason == next(door.follow("ada", [image])).reason == "no_face"


def test_the_skull_on_the_sweater_is_no_face(model, data):
    detector = detector_of(Model(model))
    frames = [frame for path in (data / "clips" / "a").iterdir() for frame in frames_of(path)]
    for found in (
        [detector.nearest(frame, size) for frame in frames] for size in (SMALLEST_IN_STREAM, SMALLEST_IN_STILL)
    ):
        assert all(face.centre.imag < 150 for face in found if face)
        assert found.count(None) <= 0.01 * len(frames)  # Her hands pass before her face.


def test_the_detector_on_people_of_lfw_whom_it_never_saw(model, data):
    detector, paths = detector_of(Model(model)), [paths[0] for paths in unseen_lfw().people.values()]
    found = [detector.subject(read_image(path)) for path in paths]
    assert np.mean([bool(face) and abs(face.centre - (125 + 125j)) < 45 for face in found]) >= 0.99
    assert found.count(None) <= 0.005 * len(paths)


def test_follow_recognises_a_still_face_once_but_anybody_else_anew(door, face, stranger, monkeypatch):
    runs, embed = [], door.model.embed
    monkeypatch.setattr(door.model, "embed", lambda *given: runs.append(1) or embed(*given))
    decisions = door.follow("ada", standing(face, 10) + standing(stranger, 10) + standing(face, 2))
    assert [next(decisions).accepted for _ in range(21)] == [True] * 10 + [False] * 10 + [True]
    assert len(runs) <= 6
    door.edit("ada", suspended=True)
    assert next(decisions).reason == "not_allowed"
