"""Each example, staged by the install script and run with stand-in cameras and mock pins."""

import os
import random
import runpy
import shutil
import subprocess
import sys
from itertools import count, islice

import numpy as np
import pytest

import edgeface
from edgeface_runtime.door.config import load
from edgeface_runtime.liveness import challenge
from edgeface_runtime.media.images import read_image
from tests.firmware.reader import badge_reader
from tests.needs import need
from tests.running import RunningDoor
from tests.scenes import Actor, placed, sideways, turning
from tests.servers import wait_for
from tests.shared import ROOT, frames_of, write_clip

EXAMPLES = ROOT / "firmware_examples"


def stage(example, model, root):
    subprocess.run(
        [EXAMPLES / "install.sh", EXAMPLES / example, model], env={**os.environ, "DESTDIR": str(root)}, check=True
    )


@pytest.fixture
def deploy(tmp_path, neural_model, data, stand_in_cameras):
    """Stages an example with one person enrolled, who stands before the camera and turns. Returns its config."""

    def install(example, width):
        stage(example, neural_model, tmp_path)
        (tmp_path / "run/edgeface").mkdir(parents=True)
        config, turn = tmp_path / "etc/edgeface/door.toml", frames_of(data / "scenes" / "turns-head.gif")
        config.write_text(config.read_text().replace('"/', f'"{tmp_path}/'))
        stand_in_cameras([placed(frame, width) for frame in turn + turn[::-1]])
        with edgeface.Verifier(neural_model, tmp_path / "var/lib/edgeface/people.db") as door:
            door.enroll("ada", data / "scenes" / "turns-head.gif", badge="007A")
        return config

    return install


@pytest.mark.parametrize("example", ["raspberry_pi_door", "jetson_kiosk"])
def test_the_units_pass_systemd_analyze(example, model, tmp_path, program, executable):
    stage(example, model, tmp_path)
    for unit in (tmp_path / "etc/systemd/system").iterdir():
        unit.write_text(unit.read_text().replace("/opt/edgeface/bin/edgeface", executable))
        verdict = subprocess.run([program("systemd-analyze"), "verify", unit], capture_output=True, text=True)
        assert verdict.returncode == 0 and "edgeface" not in verdict.stderr


def test_the_pi_door_opens_for_a_badge_and_a_head_turn(deploy, cli, tmp_path):
    config = deploy("raspberry_pi_door", 800)
    assert cli("serve", "--config", config).failed_with("relay.active_high is required")
    config.write_text(config.read_text().replace("# active_high", "active_high"))
    claims = tmp_path / "run/edgeface/claims"
    with RunningDoor(config) as running, badge_reader(tmp_path, claims) as reader:
        reader.type("007A\n")
        assert reader.answer() == "match"
        wait_for(lambda: running.levels() == [0, 1])
    assert running.levels() == [0, 1, 0] and running.events("accepted")[0]["liveness"] == "passed"


def test_the_kiosk_service_falls_back_to_the_cpu_and_greets(deploy, tmp_path):
    """The stand-in camera plays a loop, which cannot follow the example's challenge."""
    screen, config = tmp_path / "run/edgeface/screen.txt", deploy("jetson_kiosk", 800)
    assert load(config).liveness == "challenge"
    config.write_text(config.read_text().replace('"challenge"', "true"))
    with RunningDoor(config, "--provider", "cuda") as running:
        wait_for(lambda: screen.exists() and screen.read_text() == "Welcome, ada\n")
        assert "running on the CPU" in running.errors


def test_the_kiosk_program_enrols_and_then_greets_someone_who_follows_its_cues(empty_door, face, monkeypatch):
    monkeypatch.setattr(challenge, "_CHANCE", random.Random(0))  # The actor misses some of the possible cues.
    kiosk = runpy.run_path(str(EXAMPLES / "jetson_kiosk" / "kiosk.py"))
    actor, clock, texts = Actor(sideways(face), np.random.default_rng(0)), count(0, 1 / 15), []

    def camera():
        for time in islice(clock, 400):
            actor.hear(texts and texts[-1].lower().replace(" ", "_"), time)
            yield actor.frame(time), time

    def show(picture, text):
        assert picture.shape == (480, 640, 3)
        texts.append(text)

    kiosk["enrol"](empty_door, "ada", zip(turning(face, 80), clock, strict=False), show)
    assert texts[-1] == "Enrolled ada" and "Move head slowly" in texts
    assert kiosk["check"](empty_door, camera(), show).accepted and texts[-1] == "Welcome, ada"


def test_the_kiosk_shows_that_it_refuses_a_replay(door, model, store, face, tmp_path, monkeypatch, capsys):
    clip = write_clip(tmp_path / "replay.mkv", turning(face) * 2)
    command = [EXAMPLES / "jetson_kiosk" / "kiosk.py", model, store, clip, tmp_path / "screen.jpg"]
    monkeypatch.setattr(sys, "argv", [str(part) for part in command])
    monkeypatch.setattr(challenge, "_CHANCE", random.Random(0))  # A replay happens to fit a few of the possible cues.
    runpy.run_path(sys.argv[0], run_name="__main__")
    shown = capsys.readouterr().out.splitlines()
    assert shown.count("Step away and try again") == 1 and "Welcome, ada" not in shown
    assert read_image(tmp_path / "screen.jpg").shape == (480, 640, 3)


def test_the_units_leave_the_hook_to_the_door():
    for unit in EXAMPLES.glob("*/edgeface.service"):
        assert "\nKillMode=mixed\n" in unit.read_text()


def test_installing_again_keeps_the_readers_path(model, tmp_path):
    stage("raspberry_pi_door", model, tmp_path)
    unit = tmp_path / "etc/systemd/system/edgeface-badge.service"
    unit.write_text(unit.read_text().replace("usb-badge-reader", "mine"))
    stage("raspberry_pi_door", model, tmp_path)
    assert "mine" in unit.read_text()


def test_the_installer_names_offline_cores_when_onnxruntime_aborts(model, tmp_path):
    for path, content in (
        ("opt/edgeface/bin/python", "#!/bin/sh\nkill -ABRT $$"),
        ("sys/devices/system/cpu/offline", "4-5"),
    ):
        (tmp_path / path).parent.mkdir(parents=True)
        (tmp_path / path).write_text(content)
        (tmp_path / path).chmod(0o755)
    command = [EXAMPLES / "install.sh", EXAMPLES / "jetson_kiosk", model]
    done = subprocess.run(
        command, env={**os.environ, "DESTDIR": str(tmp_path)}, capture_output=True, text=True, cwd=tmp_path
    )
    assert done.returncode == 1 and "Cores 4-5 are offline" in done.stderr and "nvpmodel" in done.stderr


def test_the_wrapper_works_from_the_admins_home(model, tmp_path, executable, ada):
    need(os.geteuid() == 0, "root, to give files to other users")
    admin, service = 4001, 4002
    stage("raspberry_pi_door", model, tmp_path)
    wrapper, state, home = tmp_path / "usr/local/bin/door", tmp_path / "var/lib/edgeface", tmp_path / "home"
    text = wrapper.read_text().replace("=/", f"={tmp_path}/").replace("/opt/edgeface/bin/edgeface", executable)
    wrapper.write_text(text)
    home.mkdir(0o700)
    selfie = shutil.copy(ada[0], home)
    for path, owner in ((state, service), (home, admin), (selfie, admin)):
        os.chown(path, owner, owner)

    def door(*arguments):
        sudo = {**os.environ, "SUDO_UID": str(admin), "SUDO_GID": str(admin)}
        subprocess.run([wrapper, *arguments], cwd=home, env=sudo, check=True)

    door("enroll", "ada", ada[0].name, "--save-faces", "kept/faces")
    door("verify", "ada", ada[0].name, "--snapshot", "view.jpg")
    door("store", "backup", "backup.db")
    door("store", "restore", "backup.db", "--force")
    assert {path.stat().st_uid for path in state.iterdir()} == {service}
    (state / "people.db").write_bytes(b"ruined")
    door("store", "restore", "backup.db", "--force")
    assert {path.stat().st_uid for path in state.iterdir()} == {service}
    assert {path.stat().st_uid for path in home.rglob("*")} == {admin} and len(list(home.rglob("*"))) == 7
