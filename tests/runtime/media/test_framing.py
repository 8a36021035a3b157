"""Cameras as people mount them, and what `doctor` says of each."""

import struct
import subprocess

import cv2
import numpy as np
import pytest

from edgeface_runtime.media.images import read_image
from edgeface_runtime.media.setup import Framing
from tests.running import RunningDoor
from tests.scenes import noisy, placed, standing, turning
from tests.servers import MjpegServer
from tests.shared import write_clip


def advice(report):
    return " ".join(check["advice"] for check in report.json["checks"])


@pytest.mark.parametrize("rotate", [90, 180, 270])
@pytest.mark.slow
def test_doctor_names_the_rotation_that_mends_a_camera(cli, door, face, tmp_path, rotate):
    clip = write_clip(tmp_path / "clip.mkv", [Framing(360 - rotate).apply(frame) for frame in turning(face)])
    assert cli("verify", "ada", clip).code != 0
    for given in ([], ["--rotate", rotate % 270 + 90]):
        report = cli("doctor", clip, "--json", *given)
        assert report.code == 3 and f"--rotate {rotate}," in advice(report)
    for command in (["doctor"], ["verify", "ada"], ["identify"], ["enroll", "ada"]):
        assert cli(*command, clip, "--rotate", rotate).code == 0


def test_aspect_mends_a_squeezed_camera(cli, empty_door, caltech, tmp_path):
    door, (probe, *enrolled) = empty_door, caltech["c01"][:6]
    door.enroll("ada", enrolled)
    frames = standing(read_image(probe), width=640)
    wide = [cv2.copyMakeBorder(frame, 0, 0, 107, 106, cv2.BORDER_REPLICATE) for frame in frames]
    clip = write_clip(tmp_path / "clip.mkv", [cv2.resize(frame, (704, 576)) for frame in wide])
    assert "--aspect 16:9" in advice(cli("doctor", clip, "--json"))
    assert "--aspect" not in advice(cli("doctor", clip, "--json", "--aspect", "16:9"))
    plain, mended = (door.attempt("ada", clip, liveness=False, aspect=aspect) for aspect in (None, "16:9"))
    assert mended.accepted and mended.score > (plain.score or 0)


def test_crop_leaves_out_a_larger_face(cli, door, face, stranger, tmp_path):
    poster = placed(stranger, 240, (500, 240))
    clip = write_clip(tmp_path / "clip.mkv", standing(face, width=150, centre=(150, 240), canvas=poster))
    verify = ["verify", "ada", clip, "--no-liveness"]
    assert (cli(*verify).code, cli(*verify, "--crop", "0,0,320,480").code) == (1, 0)
    assert cli(*verify, "--crop", "400,0,320,480").failed_with("which is 640x480")


@pytest.mark.parametrize("option", ["--rotate=45", "--aspect=16", "--aspect=1:0", "--crop=1,2,3", "--crop=0,0,0,9"])
def test_a_wrong_framing_is_named(cli, door, option):
    assert cli("verify", "ada", "clip.mkv", option).failed_with(option[2:].partition("=")[0] + " must be")


def test_a_framing_is_never_passed_over_for_a_still(cli, door, ada):
    for command in (["verify", "ada"], ["doctor"], ["enroll", "ada"]):
        result = cli(*command, ada[6], "--rotate", "90")
        assert result.code == 2 and "for a camera or a clip" in result.out + result.err


@pytest.mark.slow
def test_commands_beside_a_door_get_its_framing_unless_they_have_their_own(cli, config, face):
    sideways = [Framing(270).apply(frame) for frame in standing(face)]
    with (
        MjpegServer(sideways) as camera,
        RunningDoor(config(camera.url, "rotate = 90\ncrop = [99, 0, 440, 480]")) as running,
    ):
        assert running.claim(name="ada")["accepted"]
        assert "440x480" in cli("doctor").out
        assert "--rotate 90," in advice(cli("doctor", "--json", "--rotate", "180"))


def test_a_phones_rotation_tag_is_followed(door, face, tmp_path, program):
    stored = write_clip(tmp_path / "stored.mkv", [Framing(90).apply(frame) for frame in standing(face)])
    subprocess.run([program("ffmpeg"), "-v", "error", "-i", stored, tmp_path / "a.mp4"], check=True)
    upright, tagged = (struct.pack(">9i", a, b, 0, -b, a, 0, 0, 0, 1 << 30) for a, b in ((1 << 16, 0), (0, -1 << 16)))
    before, _, after = (tmp_path / "a.mp4").read_bytes().rpartition(upright)  # The track's matrix.
    (tmp_path / "b.mp4").write_bytes(before + tagged + after)
    assert door.attempt("ada", tmp_path / "b.mp4", liveness=False).accepted


@pytest.mark.parametrize(("width", "reason"), [(105, "match"), (42, "face_too_small")])
def test_a_far_face_in_a_large_picture(door, face, width, reason):
    frame, prompts = placed(face, width, (1500, 700), np.full((1920, 2560, 3), 90, np.uint8)), []
    frames = [(frame, step / 10) for step in range(6)]
    assert door.attempt("ada", frames, liveness=False, on_prompt=prompts.append).reason == reason
    assert prompts == ([] if reason == "match" else ["come_closer"])


def test_a_nearer_face_counts_even_if_both_are_far(door, face, stranger):
    alone = placed(face, 105, (1500, 700), np.full((1920, 2560, 3), 90, np.uint8))
    both = placed(stranger, 160, (600, 700), alone)
    assert not door.attempt(
        "ada", [(frame, step / 10) for step, frame in enumerate([alone] + [both] * 5)], liveness=False
    )


def test_infrared_frames_between_unlit_ones_with_a_lamp(cli, empty_door, face, tmp_path):
    rng, lamp = np.random.default_rng(0), cv2.circle(np.full((480, 640, 3), 8, np.uint8), (560, 60), 30, (255,) * 3, -1)
    clip = write_clip(tmp_path / "clip.mkv", [one for lit in turning(face) for one in (noisy(lamp, rng), lit)], 30)
    assert cli("enroll", "ada", clip).err.splitlines() == ["move head slowly"]
    assert cli("verify", "ada", clip).code == cli("doctor", clip).code == 0


def test_doctor_fails_where_an_attempt_would(cli, door, face, tmp_path):
    slow = write_clip(tmp_path / "slow.mkv", standing(face), fps=1)
    glimpses = write_clip(tmp_path / "glimpses.mkv", [placed(face)] + [placed(face * 0 + 90)] * 29)
    for clip, named in ((slow, "frame rate"), (glimpses, "stand still")):
        report = cli("doctor", clip, "--json")
        assert cli("verify", "ada", clip, "--no-liveness").code != 0
        assert report.code != 0 and named in advice(report)
