"""`edgeface serve`, as a real process."""

import json
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import islice

import pytest
from hypothesis import given

from edgeface import ConfigError
from edgeface_runtime.common.validation import parse
from edgeface_runtime.door.config import DoorConfig, load
from edgeface_runtime.media.camera_pool import CameraPool
from edgeface_runtime.media.images import read_image
from tests.mutation import mutated
from tests.running import RELAY, RunningDoor, ask
from tests.scenes import placed, standing, turning
from tests.servers import MjpegServer, free_port, wait_for
from tests.shared import frames_of, write_clip

NASTY = "a'; DROP <b> =1+1 a/# $(touch owned)"


def test_claims_open_the_relay_for_the_owner_only(config, camera, door, ada, stranger):
    door.enroll("ada", ada[0], badge="007")
    with RunningDoor(config(camera.url, RELAY.format(0.2) + "[signals]\npins = { rejected = 22 }")) as running:
        assert running.claims.stat().st_mode & 0o777 == 0o660
        assert (running.folder / "people.db.camera").stat().st_mode & 0o777 == 0o600
        assert [running.claim(badge="7")["reason"], running.claim(name="bob")["reason"]] == ["unknown_person"] * 2
        for bad in (
            b"junk\n",
            b"[]\n",
            b'{"badge": 7}\n',
            b'{"name": "ada", "liveness": false}\n',
            b"{}\n",
            b'{"identify": true, "x` - at `$.identify": 1}\n',
            b"[" * 4000 + b"\n",
            b"\xff\n",
        ):
            assert ask(running.claims, bad)["reason"] == "bad_request"
        assert running.levels() == [1]
        answer = running.claim(badge="007")
        assert (answer["accepted"], answer["name"], answer["door"]) == (True, "ada", "front")
        wait_for(lambda: running.levels() == [1, 0, 1])
        camera.show(standing(stranger))
        sent = camera.sent
        wait_for(lambda: camera.sent > sent + 3)
        assert running.claim(name="ada")["reason"] == "mismatch"
        assert running.levels() == [1, 0, 1] and 1 in running.levels(22)
    assert running.process.returncode == 0 and not running.claims.exists()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_the_door_locks_when_it_is_stopped_mid_pulse(config, camera, number):
    path = config(camera.url, RELAY.format(50))
    with RunningDoor(path) as running:
        running.claim(name="ada")
        wait_for(lambda: running.levels() == [1, 0])
        running.process.send_signal(number)
        running.process.wait(30)
    if number == signal.SIGKILL:
        assert RunningDoor(path, command="lock").process.wait(30) == 0
        with RunningDoor(path):  # Over the sockets that the killed door left behind.
            pass
    assert running.levels() == [1, 0, 1]


@pytest.mark.slow
def test_commands_share_the_camera_and_never_open_the_door(config, camera, cli, stranger, tmp_path):
    with RunningDoor(config(camera.url, RELAY.format(1))) as running:
        assert cli("verify", "ada", "--no-liveness").code == 0
        report = cli("doctor", "--json", "--snapshot", tmp_path / "view.png").json
        assert report["ok"] and report["milliseconds"]["find"] > 0 and (tmp_path / "view.png").exists()
        camera.show(standing(stranger))
        sent = camera.sent
        wait_for(lambda: camera.sent > sent + 3)
        assert cli("enroll", "bob", "--timeout", 1).code == 0
        assert running.levels() == [1] and not running.events("accepted")
        assert wait_for(lambda: running.claim(name="bob")["accepted"])
        assert cli("remove", "bob").code == 0 and running.claim(name="bob")["reason"] == "unknown_person"
        assert (
            RunningDoor(tmp_path / "door.toml").process.wait(30) == 2
            and running.claim(name="ada")["reason"] == "mismatch"
        )


def test_a_claim_is_answered_while_commands_watch_the_camera(cli, config, camera, store):
    with RunningDoor(config(camera.url)) as running, ExitStack() as viewers:
        cameras = [viewers.enter_context(CameraPool(store).open(None, guiding=True)) for _ in range(8)]
        streams = [one.frames() for one in cameras]
        assert all(next(frames).image.any() for frames in streams)
        assert running.claim(name="ada")["accepted"]
        assert all(next(frames).image.any() for frames in streams)
        assert camera.requests == 1
        assert cli("verify", "ada").failed_with("8 commands share it already")


@pytest.mark.parametrize("mode", ["claims", "hands-free"])
def test_a_head_turn_opens_the_relay(config, face, mode):
    with MjpegServer(turning(face)) as camera:
        path = config(camera.url, f'mode = "{mode}"\n{RELAY.format(0.1)}', liveness="true")
        with RunningDoor(path) as running:
            if mode == "claims":
                running.claim(name="ada")
            wait_for(lambda: running.levels() == [1, 0, 1])
    assert [(event["name"], event["liveness"]) for event in running.events("accepted")] == [("ada", "passed")]


@pytest.mark.slow
def test_hands_free_pauses_while_someone_is_guided_at_the_camera(config, face, store):
    with (
        MjpegServer(standing(face * 0 + 90)) as camera,
        RunningDoor(config(camera.url, 'mode = "hands-free"', liveness="true")) as running,
    ):
        with CameraPool(store).open(None, guiding=True) as shared:
            frames = shared.frames()
            next(frames)
            camera.show(turning(face))
            assert len(list(islice(frames, 90))) == 90 and not running.events("accepted")
        camera.show(standing(face * 0 + 90))
        sent = camera.sent
        wait_for(lambda: camera.sent > sent + 30)
        assert not running.events("accepted")
        camera.show(turning(face))
        wait_for(lambda: running.events("accepted"))


@pytest.mark.slow
def test_a_hands_free_attempt_ends_when_a_command_starts_to_guide(config, face, stranger, store):
    """The stranger's turn starts an attempt, and they leave before it has spent its trials."""
    visit = turning(stranger, 22)[7:18] + standing(stranger * 0 + 90) * 100
    with MjpegServer(standing(stranger * 0 + 90)) as camera:
        with RunningDoor(config(camera.url, 'mode = "hands-free"\ntimeout = 60', liveness="true")) as running:
            camera.show(visit)
            wait_for(lambda: "look_at_camera" in [event["prompt"] for event in running.events("prompt")])
            assert not running.events("rejected")
            with CameraPool(store).open(None, guiding=True):
                camera.show(turning(face))
                wait_for(lambda: running.events("accepted") or running.events("rejected"))
        assert not running.events("accepted")


@pytest.mark.slow
def test_two_writers_backup_and_restore_beside_a_running_door(config, camera, process, orl, door, tmp_path):
    with RunningDoor(config(camera.url)) as running, ThreadPoolExecutor(2) as pool:
        writers = [pool.submit(process, "enroll", f"p{i}", *orl[i][:4]) for i in range(2, 8)]
        assert all(running.claim(name="ada")["accepted"] for _ in range(5))
        assert [writer.result().code for writer in writers] == [0] * 6 and len(door.people()) == 7
        assert process("store", "backup", tmp_path / "backup.db").code == process("remove", "ada").code == 0
        assert not running.claim(name="ada")["accepted"]
        assert process("store", "restore", tmp_path / "backup.db", "--force").code == 0
        assert running.claim(name="ada")["accepted"]


def test_a_lost_camera_or_a_ruined_store_rejects_and_the_door_recovers(config, face, store):
    port = free_port()
    with RunningDoor(config(f"http://user:s3cret@127.0.0.1:{port}/video", RELAY.format(0.1))) as running:
        assert running.claim(name="ada")["reason"] == "camera_fault" and running.levels() == [1]
        with MjpegServer(standing(face), port=port):
            wait_for(lambda: running.events("camera_back"))
            content = store.read_bytes()
            store.write_bytes(b"ruined" * 999)
            assert running.claim(name="ada")["reason"] == "error" and running.levels() == [1]
            store.write_bytes(content)
            assert running.claim(name="ada")["accepted"]
    assert "s3cret" not in running.errors + (running.folder / "events").read_text()


def test_hands_free_gives_one_attempt_to_a_turn_and_none_to_a_passer_by(config, door, data, face, tmp_path):
    turn = frames_of(data / "scenes" / "turns-head.gif")
    door.enroll("turns", data / "scenes" / "turns-head.gif")
    away = [turn[0] * 0 + 90] * 25
    passer_by = [placed(face, 120, (100 + 8 * i, 135), away[0]) for i in range(30)]
    visit = turn + turn[::-1] + turn
    clip = write_clip(tmp_path / "day.mkv", passer_by + away + visit + away + visit, 12)
    with RunningDoor(config(clip, 'mode = "hands-free"', "true")) as running:
        wait_for(lambda: len(running.events("accepted")) == 2)
        running.claim(name="nobody")
    assert [event["name"] for event in running.events("accepted")] == ["turns"] * 2
    assert [event["reason"] for event in running.events("rejected")] == ["unknown_person"]
    assert running.events("prompt")[0]["prompt"] == "turn_head"


@pytest.mark.parametrize("between", ["a portrait on the wall", "nothing"])
def test_hands_free_gives_each_new_face_an_attempt(config, door, face, stranger, bob, orl, tmp_path, between):
    door.enroll("bob", bob[1:6])
    if between == "nothing":
        scene = turning(face) + standing(face, 10) + turning(stranger, reach=0.5) * 2
    else:
        wall = placed(read_image(orl[5][0]), 90, (70, 100))
        visit = turning(face, canvas=wall)
        scene = visit + standing(stranger, 25, width=1, canvas=wall) + visit
    with RunningDoor(config(write_clip(tmp_path / "day.mkv", scene), 'mode = "hands-free"', "true")) as running:
        wait_for(lambda: len(running.events("accepted")) >= 2)
        running.claim(name="nobody")
    assert [event["name"] for event in running.events("accepted")] == ["ada", "bob" if between == "nothing" else "ada"]


@pytest.mark.slow
def test_a_stuck_hook_and_a_dead_broker_delay_nothing_and_names_stay_text(config, camera, door, ada, tmp_path):
    door.remove("ada")
    door.enroll(NASTY, ada[:5])
    script = (
        f"import os, time; open({str(tmp_path / 'name')!r}, 'w').write(os.environ['EDGEFACE_NAME']); time.sleep(500)"
    )
    outputs = f"[hook]\ncommand = {json.dumps([sys.executable, '-c', script])}\ntimeout = 500\n"
    outputs += f'[mqtt]\nhost = "127.0.0.1"\nport = {free_port()}'
    with RunningDoor(config(camera.url, outputs)) as running:
        assert all(running.claim(name=NASTY)["accepted"] for _ in range(3))
        wait_for(lambda: (tmp_path / "name").exists() and (tmp_path / "name").read_text() == NASTY)


def test_systemd_hears_ready_watchdog_and_stopping(config, camera, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{tmp_path}"[:100])
        systemd.settimeout(30)
        with RunningDoor(config(camera.url), env={"NOTIFY_SOCKET": f"@{tmp_path}"[:100], "WATCHDOG_USEC": "400000"}):
            assert [systemd.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
        wait_for(lambda: systemd.recv(99) == b"STOPPING=1")


@pytest.mark.parametrize(
    ("extra", "named"),
    [
        ("[relay]\npin = 17", "relay.active_high is required"),
        ('[relay]\npin = 17\nactive_high = "false"', "relay.active_high must be true or false"),
        ("[relay]\npin = 17\nactive_high = true\nseconds = nan", "relay.seconds"),
        ("timeuot = 3", "timeuot is not a known key; the keys here are model, store,"),
        ("[mqtt]\nhost = 'h'\nprot = 1", "mqtt.prot is not a known key; the keys here are host, port,"),
        (
            "[signals]\npins = { turn_head = 3, rejected = 2.5 }",
            "signals.pins.rejected must be a whole number, or text",
        ),
        ('mode = "auto"', "mode must be one of 'claims', 'hands-free'"),
        ('[relay]\npin = "a\\u0000"\nactive_high = true', "relay.pin must not hold a NUL"),
        ('[hook]\ncommand = "echo hi"', "hook.command must be a list"),
        ('mode = "hands-free"', "liveness"),
        ("\nmode = claims", "line 7"),
    ],
)
def test_a_wrong_config_names_its_key(cli, config, extra, named):
    assert cli("serve", "--config", config("camera:0", extra)).failed_with(named)


def test_a_config_from_notepad_reads_like_a_clean_one(config):
    path = config("camera:0", RELAY.format(2))
    clean = load(path)
    path.write_bytes(path.read_text().replace("\n", " \r\n\r\n").replace(" = ", "\t=\t").encode("utf-8-sig"))
    assert load(path) == clean


FULL = {
    "model": "m",
    "store": "s",
    "camera": "camera:0",
    "relay": {"pin": 17, "active_high": False, "seconds": 3},
    "signals": {"pins": {"turn_head": 4}},
    "mqtt": {"host": "h", "port": 1, "prefix": "p"},
    "hook": {"command": ["c"], "events": ["accepted"]},
}


@given(mutated(FULL))
def test_a_damaged_config_is_refused_or_still_safe(changed):
    try:
        parsed = parse(DoorConfig, changed)
    except ConfigError as error:
        assert "must" in str(error) or " is " in str(error)
    else:
        assert parsed.liveness and (not parsed.relay or parsed.relay.active_high is changed["relay"]["active_high"])
