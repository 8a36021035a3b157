"""Live attempts: the budget of trials, the head turn and the lockout."""

import copy
import subprocess
import time
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import edgeface
from edgeface_runtime.access.attempt import MOST_TRIALS, Attempt, AttemptOptions, State
from edgeface_runtime.access.lockout import Lockout
from edgeface_runtime.access.record import Occasion
from edgeface_runtime.liveness import choices
from edgeface_runtime.liveness.check import LivenessCheck
from edgeface_runtime.liveness.head_turn import Sweep
from edgeface_runtime.media.frames import Frame
from edgeface_runtime.media.images import read_image
from edgeface_runtime.vision.tracker import Sighting, Tracker
from tests.scenes import photo_slid_over, placed, standing, turning, waved_photo
from tests.shared import frames_of, write_clip

TURN = [0, 0.01, 0.02, 0.03, 0.08, 0.16, 0.24, 0.3, 0.32, 0.22, 0.1, 0.04]


@pytest.fixture
def play(door, face, stranger, monkeypatch):
    """Shows an attempt real faces with scripted poses. Returns its decision, its trials and its failed rechecks."""
    found = {"owner": door.detector.nearest(placed(face)), "stranger": door.detector.nearest(placed(stranger))}
    compared, decide = {}, door.matcher.decide

    def counted(probe, *rest):
        compared[probe] = decide(probe, *rest)
        return compared[probe]

    monkeypatch.setattr(door.matcher, "decide", counted)

    def posed(who, yaw, squeeze):
        one = copy.copy(found[who])
        one.__class__ = type("Posed", (type(one),), {"yaw": yaw, "nose_offset": yaw, "proportion": 1 - squeeze * yaw})
        return one

    def run(script, liveness=True, nearest=True, squeeze=0.0):
        compared.clear()
        door.store.lockouts.unlock(None)
        tracker = SimpleNamespace(is_nearest=lambda face: nearest)
        attempt = Attempt(door.matcher, door.store, tracker, "ada", Occasion("clip"), AttemptOptions(liveness))
        for step, (who, yaw, track) in enumerate(script):
            attempt.observe(Sighting(who and posed(who, yaw, squeeze), track, step / 10))
        decision = attempt.finish()
        trials = [
            probe for probe in compared if len(probe.vectors(door.model.cheapest)) > 1
        ]  # A recheck has one frame.
        return decision, len(trials), sum(not made for probe, made in compared.items() if probe not in trials)

    return run


def doing(who, yaws, track=1):
    return [(who, yaw, track) for yaw in yaws]


def test_only_the_recognised_faces_own_turn_counts(play):
    still = doing("owner", [0] * 8)
    assert play(doing("owner", TURN))[0].liveness == "passed"
    assert play(still)[0].reason == "no_head_turn"
    assert not play(doing("stranger", TURN[3:]) + still)[0]
    assert not play(still + doing("stranger", TURN) + still)[0]
    assert not play(doing("owner", TURN[:9]) + doing("stranger", [0] * 8))[0]
    assert not play(still + doing("owner", [0.3] * 8) + still)[0]
    assert not play(doing("owner", TURN), nearest=False)[0]
    assert not play(doing("owner", TURN), squeeze=1.0)[0]


def test_standing_longer_gives_a_stranger_no_more_trials(play):
    decision, trials, _ = play(doing("stranger", [0] * 60) + doing("owner", [0] * 9), liveness=False)
    assert (decision.reason, trials) == ("mismatch", MOST_TRIALS)


RUNS = st.tuples(
    st.sampled_from(["owner", "stranger", None]), st.sampled_from([TURN, [0] * 4, [0.4], TURN[5:]]), st.integers(1, 2)
)


@settings(max_examples=60)
@given(st.lists(RUNS, max_size=6), st.booleans())
def test_no_script_is_accepted_without_the_owner_or_their_turn(play, runs, liveness):
    script = [step for run in runs for step in doing(*run)]
    decision, trials, failed_rechecks = play(script, liveness)
    yaws = [yaw for who, yaw, _ in script if who == "owner"]
    assert (decision.exit_code == 0) == decision.accepted and max(trials, failed_rechecks) <= MOST_TRIALS
    assert not decision.accepted or (len(yaws) >= 3 and (not liveness or np.ptp(yaws) >= 0.2))


def is_turn(offsets, fps=30):
    sweep = Sweep()
    for step, offset in enumerate(offsets):
        sweep.add(offset, step / fps)
    return sweep.is_turn


def test_one_stray_landmark_is_no_turn():
    assert not is_turn([0, 0.01, 0.02, 0.11, 0.25]) and is_turn(TURN)


def test_a_slow_camera_may_see_larger_steps_but_two_photos_are_never_a_turn():
    quick = [0, 0, 0.2, 0.4, 0.4]
    assert is_turn(quick, fps=5) and not is_turn(quick, fps=30)
    assert not any(is_turn([0] * 5 + [0.28] * 5, fps) for fps in (2, 5, 30))


def test_a_nod_or_a_lost_face_spends_no_trial_and_a_turn_before_the_match_counts(play):
    still, gone = doing("owner", [0] * 4), doing(None, [0] * 3)
    visits = [step for track in range(2, 6) for step in gone + doing("owner", [0] * 4, track)]
    assert play(still + visits + doing("owner", TURN, 5))[0].accepted
    assert play(still + doing("stranger", [0] * 30) + doing("owner", TURN))[0].accepted
    assert play(doing("owner", [0.45, 0.4, 0.33, 0.27, 0.15, 0.05, 0, 0]))[0].accepted


def test_a_look_alike_who_takes_the_place_of_the_owners_photo_must_match_too(empty_door, data):
    """Of all of ORL's pairs, this one comes nearest to passing for one person from frame to frame."""
    empty_door.enroll("owner", sorted((data / "orl" / "s17").iterdir()))
    photo, other = (read_image(data / "orl" / person / "5.pgm") for person in ("s17", "s7"))
    blank = standing(photo * 0 + 90, 2)
    frames = standing(photo, 5) + blank + turning(other) + blank + standing(photo, 5)
    assert not empty_door.attempt("owner", [(frame, step / 15) for step, frame in enumerate(frames)]).accepted


def test_photos_that_are_held_up_one_after_another_are_no_turn(play):
    offsets = (0, 0.13, 0.26, 0)
    assert not play([step for track, yaw in enumerate(offsets) for step in doing("owner", [yaw] * 5, track)])[0]


def test_a_turning_head_takes_an_attempt_through_its_states(door, face):
    tracker = Tracker(door.detector)
    with Attempt(door.matcher, door.store, tracker, "ada", Occasion("clip"), AttemptOptions()) as attempt:
        progress = [attempt.feed(Frame(image, step / 15)) for step, image in enumerate(turning(face))]
    assert list(dict.fromkeys(one.state for one in progress)) == list(State)
    assert "turn_head" in {one.prompt for one in progress if one.state is State.CHECKING_LIVENESS}
    assert progress[-1].decision.accepted and progress[-1].decision.liveness == "passed"


def test_a_whole_attempt_passes_the_owners_turn_and_not_a_strangers(cli, door, face, stranger, tmp_path):
    owner, other = (write_clip(tmp_path / f"{i}.mkv", turning(one)) for i, one in enumerate((face, stranger)))
    assert cli("verify", "ada", owner, "--json").json["liveness"] == "passed"
    assert cli("identify", owner, "--json").json["name"] == "ada"
    assert cli("verify", "ada", other, "--json").json["reason"] == "mismatch"


def test_a_new_liveness_check_is_one_class_and_one_line(door, face, tmp_path, monkeypatch):
    class Wait(LivenessCheck):
        failure_reason, prompt, frames = "face_changed", "wait", 0
        passed = property(lambda self: self.frames >= 10)

        def needs(self, face):
            return True

        def observe(self, face, time):
            self.frames += 1

    monkeypatch.setitem(choices.CHECKS, "wait", Wait)
    short, long = (write_clip(tmp_path / f"{count}.mkv", standing(face, count)) for count in (8, 20))
    prompts = []
    assert door.attempt("ada", long, liveness="wait", on_prompt=prompts.append).accepted and prompts[0] == "wait"
    assert door.attempt("ada", short, liveness="wait").liveness == "failed"
    with pytest.raises(edgeface.EdgefaceError, match="liveness is one of"):
        door.attempt("ada", long, liveness="off")


def test_an_attempt_is_stricter_than_a_still_and_skips_black_frames(cli, door, face, tmp_path):
    clip = write_clip(tmp_path / "clip.mkv", [one for frame in standing(face) for one in (frame * 0, frame)])
    live = cli("verify", "ada", clip, "--no-liveness", "--json", "--snapshot", tmp_path / "seen.jpg").json
    assert live["accepted"] and live["liveness"] == "off" and live["threshold"] > door.verify("ada", face).threshold
    assert (tmp_path / "seen.jpg").stat().st_mode & 0o777 == 0o600
    default = cli("verify", "ada", clip)
    assert default.code == 1 and "turn head" in default.err


def test_someone_who_steps_in_front_before_the_acceptance_stops_it(door, face, stranger, tmp_path):
    frames = standing(face, 20, width=120, centre=(150, 240))
    frames[2:] = [placed(stranger, 140, (450, 240), frame) for frame in frames[2:]]
    assert not door.attempt("ada", write_clip(tmp_path / "clip.mkv", frames), liveness=False)


def test_lockout_counts_judged_faces_and_ignores_the_clock(cli, door, face, stranger, tmp_path, monkeypatch):
    owner, other = (write_clip(tmp_path / f"{i}.mkv", standing(one, 6)) for i, one in enumerate((face, stranger)))
    nobody = write_clip(tmp_path / "nobody.mkv", [placed(face * 0)] * 6)

    def codes(*clips, claim=("verify", "ada")):
        return [cli(*claim, clip, "--no-liveness").code for clip in clips]

    assert codes(*[other] * 5, owner, claim=["identify"]) == [1] * 5 + [4]
    assert codes(*[other] * 4, owner, *[other] * 4, nobody, other, owner) == [1, 1, 1, 1, 0, 1, 1, 1, 1, 3, 1, 4]
    monkeypatch.setattr(time, "time", lambda: 4e9)
    assert codes(owner) == [4] and door.verify("ada", face).accepted
    assert cli("store", "unlock", "ada").code == 0 and codes(owner) == [0]


def test_strangers_shut_owners_out_of_identify_only_briefly(cli, door, face):
    for _ in range(12):
        Lockout(door.store, None).count_failure()
    assert 0 < door.attempt(None, standing(face), liveness=False).retry_after <= 30
    assert cli("store", "unlock", "ada").code == 0 and door.attempt(None, standing(face), liveness=False).accepted


def test_a_store_fault_rejects_an_owner_and_is_not_counted_against_them(door, face, tmp_path, monkeypatch):
    def full(*entry):
        raise edgeface.StoreError("the disk is full")

    monkeypatch.setattr(door.store.audit, "record", full)
    with pytest.raises(edgeface.StoreError):
        door.attempt("ada", write_clip(tmp_path / "clip.mkv", turning(face)))
    assert door.store.lockouts.get("ada") is None


def test_guided_enrolment_prompts_and_refuses_a_crowd(empty_door, face, stranger, tmp_path):
    crowd = [placed(stranger, 180, (520, 240), frame) for frame in standing(face, 8, centre=(150, 240))]
    dark, prompts = [frame // 10 for frame in standing(face, 8)], []
    with pytest.raises(edgeface.NoFaceError, match="one person at a time"):
        empty_door.enroll("ada", write_clip(tmp_path / "crowd.mkv", crowd))
    clip = write_clip(tmp_path / "clip.mkv", [*dark, *crowd, *standing(face, 30)])
    assert empty_door.enroll("ada", clip, on_prompt=prompts.append).samples == 8
    assert prompts == ["too_dark", "one_person_at_a_time", "move_head_slowly"]


def test_waved_photos_are_recognised_but_not_accepted(door, face, tmp_path):
    for seed in range(4):
        clip = write_clip(tmp_path / "clip.mkv", waved_photo(face, np.random.default_rng(seed), 30))
        assert door.attempt("ada", clip).reason == "no_head_turn"


@pytest.mark.parametrize("kind", ["model", "neural_model"])
def test_a_real_turn_passes_and_a_photo_slid_in_does_not(request, kind, store, data, ada, face, tmp_path):
    turn, forward = (data / "scenes" / f"{name}.gif" for name in ("turns-head", "faces-forward"))
    with edgeface.Verifier(request.getfixturevalue(kind), store) as door:
        for name, source in (("turns", turn), ("forward", forward), ("ada", ada[:5])):
            door.enroll(name, source)
        assert door.attempt("turns", turn).liveness == "passed"
        assert door.attempt("forward", forward).reason == "no_head_turn"
        frames = frames_of(turn)[8:19]
        slide = photo_slid_over(frames, face, door.detector.nearest(frames[-1]), 8)
        held = [slide[-1]] * 15
        assert door.attempt("ada", write_clip(tmp_path / "held.mkv", held), liveness=False).accepted
        for attack in (frames + slide + held, held + slide[::-1] + frames[::-1] + frames + slide + held):
            assert not door.attempt("ada", write_clip(tmp_path / "attack.mkv", attack)).accepted


@pytest.mark.parametrize("quality", ["18", "23", "28", "33"])
def test_a_wide_turn_enrols_as_one_person(empty_door, data, tmp_path, program, quality):
    encode = ["-i", data / "scenes" / "turns-head.gif", "-pix_fmt", "yuv420p", "-crf", quality, tmp_path / "turn.mp4"]
    subprocess.run([program("ffmpeg"), "-v", "error", *encode], check=True)
    assert empty_door.enroll("turns", tmp_path / "turn.mp4").samples >= 3


@pytest.mark.slow
def test_real_clips_open_for_owners_only(empty_door, data):
    clips = {folder.name: sorted(folder.iterdir()) for folder in (data / "clips").iterdir()}
    own = []
    for name, paths in clips.items():
        empty_door.store.path.unlink(missing_ok=True)
        empty_door.enroll(name, paths[0])
        own += [empty_door.attempt(name, path, liveness=False).accepted for path in paths[1:]]
        assert {
            empty_door.attempt(name, clips[other][-1], liveness=False).reason for other in clips if other != name
        } == {"mismatch"}
    assert np.mean(own) >= 0.7


def test_a_face_that_waits_is_recognised_only_now_and_then(door, face, monkeypatch):
    runs, embed = [], door.model.embed
    monkeypatch.setattr(door.model, "embed", lambda *given: runs.append(1) or embed(*given))
    waiting = standing(face, 60)
    decision = door.attempt("ada", [(frame, step / 30) for step, frame in enumerate(waiting)])
    assert decision.reason == "no_head_turn" and len(runs) < len(waiting) / 3
