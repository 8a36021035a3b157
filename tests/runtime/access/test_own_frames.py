"""Attempts and enrolments on frames that a program hands in."""

import cv2
import numpy as np
import pytest

import edgeface
from edgeface import EdgefaceError, ImageError, NoFaceError
from tests.scenes import placed, standing, turning


def fed(guide, frames):
    return [guide.feed(frame, time=step / 15) for step, frame in enumerate(frames)]


def test_an_attempt_gives_prompts_a_box_and_a_decision(door, face, log):
    with door.begin("ada") as attempt:
        progress = fed(attempt, turning(face, centre=(400, 200)))
        decision = attempt.finish()
    assert decision.accepted and decision.liveness == "passed" and progress[-1].decision == decision
    assert progress[0].decision is None and "turn_head" in {one.prompt for one in progress}
    for shown in (progress[0], decision):
        left, top, width, height = shown.box
        assert left < 400 < left + width and top < 200 < top + height and 100 < width < 220
        assert [left < x < left + width and top < y < top + height for x, y in shown.landmarks] == [True] * 5
    assert [entry["source"] for entry in log(event="accepted")] == ["frames"]


def test_the_box_of_a_large_file_is_in_its_own_pixels(door, face, tmp_path):
    cv2.imwrite(str(tmp_path / "large.jpg"), cv2.resize(placed(face), (2560, 1920)))
    with door.begin("ada") as attempt:
        box = attempt.feed(tmp_path / "large.jpg").box
    assert np.divide(box, 4) == pytest.approx(door.verify("ada", placed(face)).box, abs=8)


def test_attempt_takes_a_series_of_frames(door, face, stranger):
    assert door.attempt(None, iter(turning(face))).name == "ada"
    assert door.attempt("ada", [(frame, step / 5) for step, frame in enumerate(turning(stranger))]).reason == "mismatch"
    assert door.attempt("ada", []).reason == "no_face"
    for wrong in (placed(face), face, 0):
        with pytest.raises(EdgefaceError, match="series of frames"):
            door.attempt("ada", wrong)


def test_a_program_may_fill_one_array_again_and_again(neural_model, store, ada, face, stranger):
    """The sharpest frames are the stranger's, and the neural expert sees them only after the owner's has come."""
    frames, buffer = [*standing(stranger, 2), cv2.blur(placed(stranger), (3, 3))], np.empty((480, 640, 3), np.uint8)
    with edgeface.Verifier(neural_model, store) as door:
        door.enroll("ada", ada[:5])
        with door.begin("ada", liveness=False) as attempt:
            for step, frame in enumerate(frames):
                buffer[:] = frame
                attempt.feed(buffer, step / 10)
                buffer[:] = placed(face)
        assert attempt.finish().score == pytest.approx(
            door.attempt("ada", [(frame, step / 10) for step, frame in enumerate(frames)], liveness=False).score
        )


@pytest.mark.parametrize("way", ["with", "error", "dropped", "closed"])
def test_leaving_early_escapes_neither_the_lockout_nor_the_log(door, model, store, face, stranger, log, way):
    left_open = []
    for _ in range(5):
        with edgeface.Verifier(model, store) as other:
            attempt = other.begin("ada")
            assert fed(attempt, standing(stranger, 5))[-1].decision is None
            if way == "closed":
                left_open.append(attempt)
                continue
            if way == "with":
                with attempt:
                    pass
            elif way == "error":
                with pytest.raises(ImageError), attempt:
                    attempt.feed(None)
            else:
                del attempt
            assert door.store.lockouts.get("ada").in_a_row == len(log(reason="mismatch")) > 0
    assert len(log(reason="mismatch")) == 5
    with door.begin("ada") as attempt:
        assert attempt.feed(placed(face)).decision.reason == "locked_out"


def test_an_attempt_that_began_before_a_lockout_does_not_outlive_it(door, face, stranger):
    with door.begin("ada") as early:
        for _ in range(5):
            door.attempt("ada", standing(stranger))
        assert fed(early, turning(face))[-1].decision.reason == "locked_out"


def test_the_time_out_runs_on_the_frames_own_times(door, face):
    with door.begin("ada", timeout=2) as attempt:
        for wrong in (float("nan"), "now"):
            with pytest.raises(EdgefaceError, match="number of seconds"):
                attempt.feed(placed(face), wrong)
        assert fed(attempt, standing(face))[-1].decision is None
        with pytest.raises(EdgefaceError, match="must not go back"):
            attempt.feed(placed(face), 0)
        assert attempt.feed(placed(face), 2.1).decision.reason == "no_head_turn"


def test_an_enrolment_is_fed_in_the_same_way(empty_door, face, stranger):
    with empty_door.begin_enrolment("ada", badge="7") as enrolment:
        progress = fed(enrolment, [placed(face * 0 + 90), *turning(face, 80)])
        assert enrolment.finish() == progress[-1].decision and enrolment.finish().samples == 8
    assert [(one.prompt, one.box is None) for one in progress[:2]] == [
        ("look_at_camera", True),
        ("move_head_slowly", False),
    ]
    assert empty_door.verify("ada", face).accepted

    with empty_door.begin_enrolment("bob") as left_early:
        fed(left_early, standing(stranger))
    with pytest.raises(edgeface.EnrolmentError, match="left unfinished"):
        left_early.finish()
    with pytest.raises(EdgefaceError, match="badge id is text"):
        empty_door.begin_enrolment("bob", badge=12)
    with pytest.raises(NoFaceError), empty_door.begin_enrolment("nobody") as empty:
        empty.finish()
    with pytest.raises(edgeface.EnrolmentError), empty_door.begin_enrolment("eve") as duplicate:
        fed(duplicate, standing(face))
        duplicate.finish()
    assert [(person.name, person.badge) for person in empty_door.people()] == [("ada", "7")]
