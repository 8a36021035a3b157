"""The challenge: people who follow its cues pass, and recordings do not."""

import random
from itertools import count
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from edgeface_runtime.liveness import challenge
from tests.running import RunningDoor
from tests.scenes import Actor, sideways, standing, turning
from tests.servers import MjpegServer, wait_for
from tests.shared import write_clip


def test_the_cues_come_from_the_systems_secure_source():
    assert isinstance(challenge._CHANCE, random.SystemRandom)


@pytest.fixture
def seeded(monkeypatch):
    monkeypatch.setattr(challenge, "_CHANCE", random.Random(0))


@pytest.mark.parametrize("mirrored", [False, True])
def test_the_cues_mean_the_persons_own_left_and_right(door, face, seeded, mirrored):
    turns = sideways(face)
    left = door.verify("ada", turns["turn_left"][-1]).landmarks
    assert left[2][0] > (left[0][0] + left[1][0]) / 2 + 10, "a person's left is the picture's right"
    if mirrored:
        turns = {cue: [cv2.flip(frame, 1) for frame in frames] for cue, frames in turns.items()}
    rng = np.random.default_rng(0)
    assert Actor(turns, rng).attempt(door, "ada", 10, mirrored=mirrored).liveness == "passed"
    wrong = Actor(turns, rng).attempt(door, "ada", 10, mirrored=not mirrored)
    assert (wrong.reason, wrong.liveness, wrong.exit_code) == ("challenge_failed", "failed", 1)
    assert door.store.lockouts.get("ada").in_a_row == 1


def test_a_late_turn_a_photo_and_a_strangers_turn_fail(door, face, stranger, seeded):
    rng, own = np.random.default_rng(0), sideways(face)
    assert Actor(own, rng, reaction=(2, 2)).attempt(door, "ada", 10).reason == "challenge_failed"
    photo = {cue: standing(face, 2) for cue in own}
    assert Actor(photo, rng).attempt(door, "ada", 10).reason == "challenge_failed"
    swapped = {cue: [own[cue][0], *theirs[1:]] for cue, theirs in sideways(stranger).items()}
    assert Actor(swapped, rng).attempt(door, "ada", 10).reason == "challenge_failed"


def posed(offset):
    return SimpleNamespace(yaw=offset, nose_offset=offset, proportion=1)


def test_only_the_recognised_person_can_answer_a_cue(seeded):
    """Somebody else turns to the cued side, and the owner's clip then moves a little to both."""
    check, time = challenge.Challenge([posed(0)], mirrored=False), 0
    while check.prompt == "look_at_camera":
        check.watch(posed(0), time := time + 0.1)
    check.watch(posed(0.3 if check.prompt == "turn_left" else -0.3), time := time + 0.5)
    for offset in [0, 0.05, 0.11, 0.11, 0.05, 0, -0.05, -0.11, -0.11, -0.05] * 4:
        check.watch(posed(offset), time := time + 0.1)
        check.observe(posed(offset), time)
    assert check.failed and len(check._rounds) == 2


@pytest.mark.parametrize(
    ("offsets", "passes"),
    [((0, 0.24, 0.3, 0.38, 0.38), True), ((0, 0.24, 0.24, 0.24), False), ((0, 0.3, 0.4, 0.45, 0.45), False)],
)
def test_a_quick_turn_answers_a_cue_but_a_change_of_photo_does_not(seeded, offsets, passes):
    check, time = challenge.Challenge([posed(0)], mirrored=False), 0
    while check.prompt == "look_at_camera":
        check.watch(posed(0), time := time + 0.1)
    side = 1 if check.prompt == "turn_left" else -1
    for offset in (0, 0, 0, *offsets):
        check.watch(posed(side * offset), time := time + 0.1)
        check.observe(posed(side * offset), time)
    assert len(check._rounds) == (1 if passes else 2)


def test_a_replay_at_identify_locks_the_person_whom_it_shows(cli, door, face):
    for _ in range(5):
        assert door.attempt(None, standing(face), liveness="challenge").reason == "challenge_failed"
    door.store.lockouts.clear(None)
    assert door.attempt(None, turning(face)).reason == "locked_out"
    assert cli("store", "unlock", "ada").code == 0 and door.attempt(None, turning(face)).accepted


def recording_passes(offset_at):
    check = challenge.Challenge([posed(0)], mirrored=False)
    for time in (step / 15 for step in count()):
        check.watch(posed(offset_at(time)), time)
        if check.failed or check.passed:
            return check.passed
        check.observe(posed(offset_at(time)), time)


@pytest.mark.parametrize("pause", [1, 2, 3, 3.6, 5])
def test_no_cut_of_a_recording_passes_more_than_once_in_twenty(seeded, pause):
    """It starts just as the face is recognised, and has the same pause before each turn."""

    def offset_at(time):
        return 0.4 * np.sin(np.pi * max(time % (pause + 1) - pause, 0))

    passes = sum(recording_passes(offset_at) for _ in range(1000))
    assert passes <= 62 and (passes > 20 or pause != 3)


def test_the_commands_take_the_challenge(cli, door, face, ada, seeded, tmp_path):
    replay = write_clip(tmp_path / "replay.mkv", turning(face) * 2)
    assert cli("verify", "ada", replay).code == 0
    assert cli("identify", replay, "--challenge", "--json").json["reason"] == "challenge_failed"
    assert cli("verify", "ada", replay, "--challenge", "--no-liveness").failed_with("exclude each other")
    assert cli("verify", "ada", ada[0], "--challenge").failed_with("needs a camera")


@pytest.mark.slow
def test_a_door_gives_the_cue_on_two_leds(config, face):
    signals = "[signals]\npins = { turn_left = 5, turn_right = 6 }"
    with MjpegServer(standing(face)) as camera, RunningDoor(config(camera.url, signals, '"challenge"')) as running:
        assert running.claim(name="ada")["reason"] == "challenge_failed"
        (cue,) = [event["prompt"] for event in running.events("prompt") if event["prompt"].startswith("turn")]
        lit, dark = (5, 6) if cue == "turn_left" else (6, 5)
        wait_for(lambda: running.levels(lit) == [0, 1, 0])
        assert running.levels(dark) == [0]


def test_a_slight_turn_that_is_held_is_not_taken_for_rest(door, face, seeded):
    turns, rng = sideways(face), np.random.default_rng(0)
    assert all(Actor(turns, rng, reaction=(0.8, 0.9)).attempt(door, "ada", 10) for _ in range(4))
