"""A running door under floods, odd claims and outages: it answers truly, and its audit trail says what happened."""

import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

import edgeface
from edgeface_runtime.common.sockets import short_address
from edgeface_runtime.store import audit
from tests.running import RELAY, RunningDoor, ask
from tests.scenes import standing
from tests.servers import MjpegServer, free_port, wait_for


def connected(path):
    connection = socket.socket(socket.AF_UNIX)
    with short_address(path) as address:
        connection.connect(address)
    return connection


def times(entries):
    return sum(entry["count"] for entry in entries)


@pytest.mark.slow
def test_a_flood_is_slowed_and_folded_and_the_owner_gets_in(config, camera, log):
    with RunningDoor(config(camera.url)) as running, ThreadPoolExecutor(4) as pool:
        assert running.claim(name="ada")["accepted"]
        start = time.monotonic()
        flood = [pool.submit(running.claim, badge=str(number)) for number in range(60)]
        wait_for(flood[30].done)
        assert running.claim(name="ada")["accepted"]
        assert {answer.result()["reason"] for answer in flood} == {"unknown_person"}
        assert time.monotonic() - start > 2

        for number in range(10_000):  # These wait for no answer.
            with connected(running.claims) as connection:
                connection.sendall(b'{"badge": "%d"}\n' % number)
        assert wait_for(lambda: running.claim(name="ada")["accepted"])
    assert times(log(event="rejected")) >= 10_060 and len(log()) < 60
    assert len(log(event="enrolled")) == 1 and len(log(event="accepted")) == 3


def test_entries_push_out_only_their_own_kind(cli, door, log, ada, bob, monkeypatch):
    monkeypatch.setattr(audit, "KEPT", 2)
    for path in (ada[6], *bob[:5]):
        cli("verify", "ada", path)
    assert [entry["event"] for entry in log()] == ["enrolled", "accepted", "rejected", "rejected"]


def test_a_test_on_a_still_is_told_from_an_entry(cli, config, camera, log, ada):
    with RunningDoor(config(camera.url)) as running:
        running.claim(name="ada")
        cli("verify", "ada", ada[6])
        cli("verify", "ada", "--no-liveness")
    entries = [(entry["source"], entry["door"]) for entry in log(event="accepted")]
    assert entries == [("claim", "front"), ("still", None), ("camera", None)]


def test_a_lost_camera_is_announced_and_logged(config, face, log):
    port = free_port()
    with RunningDoor(config(f"http://127.0.0.1:{port}/video?user=me@example.com&pwd=s3cret")) as running:
        assert not running.events("ready") and running.events("not_ready")[0]["reason"] == "camera_fault"
        assert running.claim(name="ada")["reason"] == "camera_fault"
        assert "cannot open" in log(name="ada", reason="camera_fault")[0]["detail"]
        with MjpegServer(standing(face), port=port):
            wait_for(lambda: running.events("ready"))
        wait_for(lambda: len(running.events("not_ready")) == 2)
    assert [entry["event"] for entry in log() if "camera" in entry["event"]] == [
        "camera_lost",
        "camera_back",
        "camera_lost",
    ]
    assert "s3cret" not in running.errors + (running.folder / "events").read_text() + json.dumps(log())


def test_a_door_whose_templates_are_all_stale_says_so(cli, config, camera, papers_model, log, ada):
    with RunningDoor(config(camera.url, model=papers_model)) as running:
        assert running.claim(name="ada")["reason"] == "error" and log(name="ada", reason="error")
        (problem,) = running.events("not_ready")
        assert problem["reason"] == "stale_templates" and "another model" in problem["error"]
        assert not running.events("ready")
        cli("enroll", "ada", *ada[:5], "--model", papers_model)
        wait_for(lambda: running.events("ready"))


def test_a_claim_that_met_a_ruined_store_is_logged_when_it_is_back(config, camera, store, log, tmp_path):
    with RunningDoor(config(camera.url)) as running:
        (tmp_path / "whole.db").write_bytes(store.read_bytes())
        store.write_bytes(b"ruined" * 999)
        assert running.claim(name="ada")["reason"] == "error"
        assert wait_for(lambda: running.events("not_ready"))[0]["reason"] == "store_fault"
        (tmp_path / "whole.db").replace(store)
        wait_for(lambda: len(running.events("ready")) == 2)
    assert log(name="ada", reason="error")


def test_a_fault_in_mid_attempt_is_logged_as_well_as_counted(door, stranger, log):
    def unplug(prompt):
        server.hang_up()

    frames = [*standing(stranger, 7), *[frame * 0 + 90 + i for i, frame in enumerate(standing(stranger, 12))]]
    with MjpegServer(frames) as server, pytest.raises(edgeface.CameraError):
        door.attempt("ada", server.url, on_prompt=unplug)
    assert log(name="ada", reason="camera_fault", source="camera")


def test_a_blank_claim_is_a_bad_request_and_cuts_no_pulse(config, camera, log):
    blanks = [{"name": " "}, {"name": ""}, {"badge": ""}, {"badge": "\u200b"}, {"name": "a\x07"}, {"name": "x" * 201}]
    with RunningDoor(config(camera.url, RELAY.format(50))) as running:
        running.claim(name="ada")
        wait_for(lambda: running.levels() == [1, 0])
        assert {running.claim(**claim)["reason"] for claim in [*blanks, {"name": "\ud800"}]} == {"bad_request"}
        assert running.claim(name="nobody")["reason"] == "unknown_person" and running.levels() == [1, 0]
    assert times(log(reason="bad_request")) == 7


def test_silent_clients_hold_up_no_claim(config, camera):
    with RunningDoor(config(camera.url)) as running, ExitStack() as clients:
        silent = [clients.enter_context(connected(running.claims)) for _ in range(200)]
        assert running.claim(name="ada")["accepted"]
        assert json.loads(silent[-1].makefile().readline())["reason"] == "bad_request"


@pytest.mark.slow
def test_a_claim_that_has_waited_3_seconds_is_refused_and_logged(config, camera, log):
    with RunningDoor(config(camera.url, "timeout = 4", liveness="true")) as running, ThreadPoolExecutor() as pool:
        first = pool.submit(running.claim, name="ada")
        wait_for(lambda: running.events("prompt"))
        assert running.claim(name="ada")["reason"] == "busy" and first.result()["reason"] == "no_head_turn"
    assert log(reason="busy")


def test_deleted_sockets_come_back(cli, config, camera):
    with RunningDoor(config(camera.url)) as running:
        sockets = [running.claims, running.folder / "people.db.camera"]
        for path in sockets:
            path.unlink()
        wait_for(lambda: [path.exists() and path.stat().st_mode & 0o777 for path in sockets] == [0o660, 0o600])
        assert ask(running.claims, {"name": "ada"})["accepted"] and cli("doctor").code == 0
