"""Each example, staged by the install script and run with stand-in cameras and mock pins."""

import os
import struct
import subprocess
import sys

import pytest

import edgeface
from tests.running import RunningDoor
from tests.scenes import placed
from tests.servers import wait_for
from tests.shared import ROOT, frames_of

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
    keys = b"".join(struct.pack("llHHi", 0, 0, 1, code, down) for code in (11, 11, 8, 30, 28) for down in (1, 0))
    (tmp_path / "reader").write_bytes(keys)
    with RunningDoor(config) as running:
        reader = [
            sys.executable,
            tmp_path / "opt/edgeface/badge_reader.py",
            tmp_path / "reader",
            tmp_path / "run/edgeface/claims",
        ]
        assert subprocess.check_output(reader, text=True) == "match\n"
        wait_for(lambda: running.levels() == [0, 1])
    assert running.levels() == [0, 1, 0] and running.events("accepted")[0]["liveness"] == "passed"


def test_the_kiosk_falls_back_to_the_cpu_and_greets(deploy, tmp_path):
    screen = tmp_path / "run/edgeface/screen.txt"
    with RunningDoor(deploy("jetson_kiosk", 800), "--provider", "cuda") as running:
        wait_for(lambda: screen.exists() and screen.read_text() == "Welcome, ada\n")
        assert "running on the CPU" in running.errors
