"""A lowered threshold holds only at the camera that earned it. A raised one holds everywhere."""

import shutil

import cv2
import pytest

import edgeface
from edgeface_runtime.media import identity
from edgeface_runtime.media.images import read_image
from tests.running import RunningDoor
from tests.scenes import placed, standing
from tests.servers import MjpegServer
from tests.stores import as_format_1, enrol_all


@pytest.fixture
def threshold(door, face):
    return lambda camera=None: door.verify("ada", face, camera_name=camera).threshold


@pytest.fixture
def few(orl, tmp_path):
    for number, paths in enumerate(orl[2:]):
        (tmp_path / "few" / str(number)).mkdir(parents=True)
        for path in paths[:5]:
            shutil.copy(path, tmp_path / "few" / str(number))
    return tmp_path / "few"


@pytest.fixture
def alike(orl, tmp_path):
    """A camera at which strangers score high: each face is blended with one and the same."""
    shared = read_image(orl[0][0])
    for number, paths in enumerate(orl[2:]):
        (tmp_path / "alike" / str(number)).mkdir(parents=True)
        for picture, path in enumerate(paths[:4]):
            blend = cv2.addWeighted(read_image(path), 0.6, shared, 0.4, 0)
            cv2.imwrite(str(tmp_path / "alike" / str(number) / f"{picture}.png"), blend)
    return tmp_path / "alike"


def test_a_lowered_threshold_reaches_no_other_camera(cli, door, threshold, few, ada):
    default = threshold()
    result = cli("calibrate", few, "--camera-name", "Front")
    assert "measured: 11 people" in result.out and "at this camera only" in result.out and len(door.people()) == 1
    floor = cli("info", "--json").json["thresholds"]["light"]["floor"]
    assert floor <= threshold("front") < default == threshold() == threshold("back")
    assert cli("verify", "ada", ada[6], "--camera-name", "front", "--json").json["threshold"] == threshold("front")
    assert cli("info", "--json").json["store"]["calibrated"] == {"light at front": threshold("front")}


def test_an_unnamed_calibration_only_raises(cli, door, model, store, threshold, few, alike, face, tmp_path):
    default = threshold()
    assert "--camera-name" in cli("calibrate", few).out and threshold() == threshold("front") == default
    with edgeface.Verifier(model, as_format_1(store, tmp_path / "old.db")) as upgraded:
        assert upgraded.verify("ada", placed(face)).threshold == default
    assert "raised, at every camera" in cli("calibrate", alike).out
    raised = threshold()
    cli("calibrate", few)
    assert threshold() == threshold("front") == raised > default


def test_each_camera_keeps_its_calibration_until_it_is_undone(cli, door, threshold, few, alike, faces):
    default = threshold()
    door.calibrate(few, camera_name="a")
    at_a = threshold("a")
    door.calibrate(faces, camera_name="b")
    assert threshold("a") == at_a < default and threshold("b") < default
    door.calibrate(alike, camera_name="c")
    assert threshold("a") == threshold("c") == threshold() > default
    assert cli("calibrate", "--undo", "--camera-name", "typo").failed_with("has no calibration")
    assert cli("calibrate", "--undo", "--camera-name", "c").code == 0 and threshold("a") == at_a
    assert cli("calibrate", "--undo").code == 0 and threshold("a") == threshold("b") == default


def test_only_a_cameras_own_pictures_calibrate_it(cli, door, threshold, orl):
    default = threshold()
    enrol_all(door, orl[2:6], "a", camera_name="a")
    enrol_all(door, orl[6:9], "b", camera_name="b")
    assert cli("calibrate").failed_with("needs 5 people")
    enrol_all(door, orl[9:], "c", camera_name="a")
    assert cli("calibrate", "--camera-name", "b").failed_with("found 3")
    (measured,) = door.calibrate()
    assert (measured.camera, measured.evidence.people) == ("a", 8)
    at = door.matcher.thresholds().at  # Ada's own threshold also depends on who else is enrolled.
    assert at("a") == measured.threshold != default and at("b") == max(default, measured.threshold)


def test_a_live_camera_is_known_by_its_address_and_not_its_password(cli, door, store, few, face):
    def threshold(url):
        return door.attempt("ada", url, liveness=False).threshold

    with MjpegServer(standing(face)) as server:
        first, second = (f"{server.url}?channel={number}&pwd=s3cret" for number in (1, 2))
        default = threshold(first)
        told = cli("calibrate", few, "--camera-name", first).out + cli("info").out + cli("store", "log").out
        assert threshold(first.replace("s3cret", "new").replace("//", "//me:pw@")) < default == threshold(second)
    assert "s3cret" not in told and b"s3cret" not in store.read_bytes()


@pytest.mark.parametrize(
    "path", ["user=a_password=x_channel={}", "a?profiletoken={}", "a?passage={}", "a?pwd=x;channel={}"]
)
def test_two_channels_of_one_recorder_are_two_cameras(door, threshold, few, path):
    first, second = (f"rtsp://127.0.0.1/{path.format(number)}" for number in (1, 2))
    door.calibrate(few, camera_name=first)
    assert threshold(first) < threshold(second) == threshold()


def test_another_boards_camera_0_is_another_camera(door, threshold, few, tmp_path, monkeypatch):
    default = threshold()
    door.calibrate(few, camera_name="camera:0")
    assert threshold("camera:0") < default
    (tmp_path / "machine-id").write_text("another")
    monkeypatch.setattr(identity, "_MACHINE_ID", tmp_path / "machine-id")
    assert threshold("camera:0") == default


@pytest.mark.parametrize("name", ["", 'camera_name = "front"'])
def test_a_door_is_calibrated_by_those_enrolled_through_it(cli, door, config, camera, orl, face, name):
    with RunningDoor(config(camera.url, name)) as running:
        default = running.claim(name="ada")["threshold"]
        enrol_all(door, orl[3:], camera_name="front" if name else camera.url)
        assert cli("enroll", "ada", "--timeout", 0.5).code == 0  # Through the borrowed camera.
        assert [one.evidence.people for one in door.calibrate()] == [11]
        lowered = running.claim(name="ada")["threshold"]
        assert cli("verify", "ada", "--no-liveness", "--json").json["threshold"] == lowered < default
