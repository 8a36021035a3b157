"""A face that says too little is neither enrolled nor judged."""

import cv2
import numpy as np
import pytest

import edgeface
from edgeface_runtime.media.images import read_image
from tests import conditions
from tests.scenes import masked, placed
from tests.shared import write_clip


@pytest.fixture
def ada(orl):
    """Somebody whom the detector finds in a mask too."""
    return orl[3]


def wearing(door, condition, paths):
    rng, images = np.random.default_rng(0), [placed(read_image(path)) for path in paths]
    return [condition(image, door.detector.nearest(image), rng) for image in images]


@pytest.mark.parametrize("kind", ["model", "light_model", "papers_model", "neural_model"])
@pytest.mark.parametrize("condition", [masked, conditions.small_in_sunglasses])
def test_every_new_model_refuses_a_hidden_face(request, kind, condition, store, ada):
    with edgeface.Verifier(request.getfixturevalue(kind), store) as door:
        hidden = wearing(door, condition, ada[:5])
        with pytest.raises(edgeface.NoFaceError, match="take off any sunglasses or mask"):
            door.enroll("ada", hidden, force=True)
        enrolment = door.enroll("ada", [*ada[:5], hidden[0]])
        assert enrolment.added == 5 and "too little of the face shows" in enrolment.skipped[0]
        decisions = [door.verify("ada", hidden[0]), door.identify(hidden[0]), door.match(hidden[0])["ada"]]
        assert {(one.reason, one.score, one.exit_code) for one in decisions} == {("face_unclear", None, 3)}


def test_glasses_get_through(door, ada):
    assert all(door.verify("ada", image).accepted for image in wearing(door, conditions.frames, ada[5:8]))


@pytest.mark.parametrize("condition", [conditions.bearded, conditions.in_headscarf])
def test_people_can_enrol_and_pass_in_a_beard_or_headscarf(empty_door, condition, ada):
    images = wearing(empty_door, condition, ada[:8])
    assert empty_door.enroll("ada", images[:5]).added == 5
    assert all(empty_door.verify("ada", image).accepted for image in images[5:])


def test_a_masked_person_is_asked_to_uncover_and_is_not_locked_out(door, cli, ada, tmp_path):
    (hidden,) = wearing(door, masked, ada[6:7])
    clip, prompts = write_clip(tmp_path / "masked.mkv", [hidden] * 12), []
    for _ in range(6):
        assert door.attempt("ada", clip, liveness=False, on_prompt=prompts.append).exit_code == 3
    assert set(prompts) == {"uncover_face"}
    with pytest.raises(edgeface.NoFaceError):
        door.enroll("ada", clip)
    examined = cli("doctor", clip)
    assert examined.code == 3 and "take off any sunglasses or mask" in examined.out


def test_evaluate_counts_hidden_faces_by_group(door, model, orl, tmp_path):
    for name, paths, condition in (("ada", orl[3], masked), ("bob", orl[4], conditions.clean)):
        (tmp_path / "faces" / name).mkdir(parents=True)
        for which, image in enumerate(wearing(door, condition, paths[:3])):
            cv2.imwrite(str(tmp_path / "faces" / name / f"{which}.png"), image)
    (tmp_path / "groups.csv").write_text("person,face\nada,masked\nbob,bare\n")
    result = edgeface.evaluate(model, tmp_path / "faces", groups=tmp_path / "groups.csv")
    assert result.unclear_faces == 3
    assert {group: own.unclear_faces for group, own in result.groups["face"].items()} == {"masked": 3, "bare": 0}


def test_calibration_leaves_hidden_faces_out(door, orl, tmp_path):
    for number, paths in enumerate(orl[3:9]):
        (tmp_path / "faces" / str(number)).mkdir(parents=True)
        for which, image in enumerate(wearing(door, masked if number in (0, 2) else conditions.clean, paths[:2])):
            cv2.imwrite(str(tmp_path / "faces" / str(number) / f"{which}.png"), image)
    with pytest.raises(edgeface.DataError, match="found 4"):
        door.calibrate(tmp_path / "faces")
