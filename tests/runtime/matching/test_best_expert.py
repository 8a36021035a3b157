"""The best expert of a model judges every acceptance."""

import numpy as np
import pytest

import edgeface
from edgeface_runtime.matching import probe
from edgeface_runtime.media.images import read_image
from edgeface_runtime.vision.embedding import pictures_for
from tests.models import judging_any_face
from tests.running import RunningDoor
from tests.scenes import masked, standing, turning
from tests.shared import frames_of, write_clip
from tests.stores import as_format_1, enrol_all, query, run_sql


def swap_vectors(store, model, stage, name, donor):
    """Give a person another's template for one stage, as if that stage could not tell the two apart."""
    with edgeface.Verifier(model, store) as door:
        fingerprint = {one.name: one.fingerprint for one in door.model.stages}[stage]
    of = f"fingerprint = '{fingerprint}' AND person = (SELECT id FROM people WHERE name = '{{}}')"
    run_sql(
        store,
        f"""UPDATE templates SET vector = (SELECT vector FROM templates WHERE {of.format(donor)})
        WHERE {of.format(name)};
        DELETE FROM people WHERE name = '{donor}';""",
    )


def test_a_perfect_light_score_opens_nothing(neural_model, model, store, ada, bob, tmp_path):
    with edgeface.Verifier(neural_model, store) as door:
        enrol_all(door, [ada, bob])
    swap_vectors(store, neural_model, "light", "p0", "p1")
    frames = standing(read_image(bob[0]))
    clip = write_clip(tmp_path / "clip.mkv", frames)
    with edgeface.Verifier(model, store) as light:
        assert light.verify("p0", bob[0]) and light.attempt("p0", clip, liveness=False)
    with edgeface.Verifier(neural_model, store) as door:
        decisions = [door.verify("p0", bob[0]), door.identify(bob[0]), door.match(bob[0])["p0"]]
        decisions += [
            *door.follow("p0", frames[:3]),
            *(door.attempt(name, clip, liveness=False) for name in ("p0", None)),
        ]
        assert {(one.reason, one.experts) for one in decisions} == {("mismatch", ("neural",))}
        assert door.verify("p0", ada[6]).experts == ("neural",) and door.verify("p0", ada[6]).accepted


def test_strangers_in_masks_stay_out(neural_model, store, orl, tmp_path):
    rng = np.random.default_rng(0)
    with edgeface.Verifier(judging_any_face(neural_model, tmp_path), store) as door:
        pictures = [[read_image(path) for path in paths[:4]] for paths in orl]
        owner, *others = [[masked(one, door.detector.nearest(one), rng) for one in own] for own in pictures]
        door.enroll("owner", owner, force=True)
        judged = [one for own in others for image in own if (one := door.verify("owner", image)).score is not None]
    assert len(judged) > 20 and not any(judged)


def test_the_closing_frame_of_an_attempt_is_judged_by_the_best_expert(
    neural_model, store, ada, face, stranger, monkeypatch
):
    turn = turning(face)
    with edgeface.Verifier(neural_model, store) as door:
        door.enroll("ada", ada[:5])
        assert door.attempt("ada", turn).accepted
        other, prompts = door.detector.nearest(stranger), []

        def swapped(stage, face):
            """Once the turn is asked for, only the neural expert sees that somebody else is there."""
            return pictures_for(stage, other if stage is door.model.best and "turn_head" in prompts else face)

        monkeypatch.setattr(probe, "pictures_for", swapped)
        assert not door.attempt("ada", turn, on_prompt=prompts.append) and "turn_head" in prompts


@pytest.mark.slow
def test_an_own_embedder_accepts_nobody_and_says_why(cli, own_model, store, ada, face, tmp_path, config, camera):
    own, clip = ("--model", own_model), write_clip(tmp_path / "clip.mkv", standing(face))
    assert "edgeface calibrate" in cli("enroll", "ada", *ada[:5], *own).err
    for source in (ada[6], *[clip] * 6):  # It is not the person's fault, so there is no lockout.
        result = cli("verify", "ada", source, "--no-liveness", *own)
        assert result.code == 1 and "edgeface calibrate" in result.out
    report = cli("doctor", ada[6], *own)
    assert report.code == 2 and "edgeface calibrate" in report.out
    with RunningDoor(config(camera.url, model=own_model)) as running:
        assert running.claim(name="ada")["reason"] == running.events("not_ready")[0]["reason"] == "not_calibrated"


@pytest.fixture
def own_door(own_model, store, orl):
    with edgeface.Verifier(own_model, store) as door:
        enrol_all(door, orl[1:9], camera_name="front")
        yield door


def test_a_named_calibration_opens_an_own_embedder_at_that_camera_only(own_door, ada, orl):
    own_door.calibrate()
    assert own_door.verify("p0", ada[6], camera_name="front").accepted
    assert not any(own_door.verify("p0", paths[0], camera_name="front") for paths in orl[9:])
    assert {own_door.verify("p0", ada[6], camera_name=name).reason for name in (None, "back")} == {"not_calibrated"}


def test_an_unnamed_calibration_opens_it_with_a_margin_for_other_cameras(own_door, own_model, store, ada, tmp_path):
    own_door.calibrate()
    earned = own_door.verify("p0", ada[6], camera_name="front").threshold
    with edgeface.Verifier(own_model, as_format_1(store, tmp_path / "old.db")) as upgraded:
        decision = upgraded.verify("p0", ada[6])
    assert decision.accepted and decision.threshold > earned + 0.1


def test_enrolment_and_liveness_use_a_calibrated_embedder(own_door, own_model, store, bob, data, tmp_path, monkeypatch):
    turn = data / "scenes" / "turns-head.gif"
    own_door.enroll("turns", turn, camera_name="front")
    swap_vectors(store, own_model, "light", "p0", "p1")
    (samples,) = query(store, "SELECT count(*) FROM samples")
    own_door.calibrate()
    with pytest.raises(edgeface.EnrolmentError, match="do not look like"):
        own_door.enroll("p0", bob[5:])
    assert query(store, "SELECT count(*) FROM samples") == [samples]

    # The light experts lose every turned face, so only the embedder can follow the turn.
    prompts = []

    def blinded(stage, face):
        is_blind = stage is own_door.model.cheapest and prompts[-1:] == ["turn_head"]
        return pictures_for(stage, face) * (not is_blind)

    monkeypatch.setattr(probe, "pictures_for", blinded)
    images = frames_of(turn)
    frames = [(image, step / 12) for step, image in enumerate([images[9]] * 4 + images[9:] + images[::-1])]
    assert own_door.attempt("turns", frames, camera_name="front", on_prompt=prompts.append).liveness == "passed"
    assert "turn_head" in prompts
