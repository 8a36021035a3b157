"""The HTTP API of a running door."""

import csv
import io
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import quote

import pytest
import requests

from edgeface_runtime.store.store import Store
from tests.pages import door_with_page, photos
from tests.scenes import standing, turning
from tests.servers import MjpegServer, free_port, wait_for


def test_it_answers_as_the_commands_do(web, cli):
    api = web.api()
    assert api.post("/api/claims", json={"name": "ada"}).json()["accepted"]
    web.wait_for_pulses(1)
    assert api.post("/api/claims", data='{"badge": "007"}').json()["reason"] == "unknown_person"
    for wrong in (b"", b"{", b'{"name": " "}', b'{"name": "ada", "badge": "1"}', b"\xff"):
        answer = api.post("/api/claims", data=wrong)
        assert (answer.status_code, answer.json()["accepted"], answer.json()["reason"]) == (400, False, "bad_request")

    assert api.get("/api/people").json() == cli("list", "--json").json
    assert api.get("/api/people/ADA").json() == cli("list", "ada", "--json").json
    assert api.get("/api/log").json() == cli("store", "log", "--json").json
    assert api.get("/api/log.csv").content.decode("utf-8-sig") == cli("store", "log", "--csv").out
    assert api.get("/api/status").json() | {"clock": 0} == cli("status", "--json").json | {"clock": 0}
    assert [one["badge"] for one in api.get("/api/log?limit=2").json()["entries"]] == [None, "007"]
    assert [one["name"] for one in api.get("/api/log?event=accepted&name=ada").json()["entries"]] == ["ada"]
    assert api.get("/api/log?since=yesterday").status_code == api.get("/api/log?limit=-1").status_code == 400
    assert api.get("/api/people/bob").status_code == 404
    assert api.get("/api/camera.jpg").content.startswith(b"\xff\xd8") and not web.errors


def test_changes_and_open_now_are_on_record_with_their_token(web, log, tmp_path):
    api, name = web.api(), "=Zoë/<b> 100%?"
    path = f"/api/people/{quote(name, safe='')}"
    assert api.post("/api/people", json={"name": name, "badges": ["7"]}).status_code == 422
    assert api.post("/api/people", json={"name": name, "badges": ["7"], "badge_only": True}).json()["name"] == name
    assert "not a known key" in api.patch(path, json={"suspend": True}).json()["error"]
    assert api.patch(path, json={"suspended": True}).json()["changes"] == ["suspended"]
    assert api.post("/api/claims", json={"badge": "7"}).json()["rule"] == "suspended"
    assert [one["name"] for one in api.get("/api/people?search=zoe\u0308").json()["people"]] == [name]
    assert f"'{name}" in [row[2] for row in csv.reader(io.StringIO(api.get("/api/log.csv").content.decode()))]
    assert api.post("/api/unlock").json() == {"unlocked": None}
    assert api.post("/api/open").json() == {"opened": True}
    web.wait_for_pulses(1)

    (tmp_path / "copy.db").write_bytes(api.post("/api/backup").content)
    assert Store.restore(tmp_path / "new.db", tmp_path / "copy.db").appeared == [name, "ada"]
    assert api.delete(f"{path}?erase=perhaps").status_code == api.delete(path, json={"erase": True}).status_code == 400
    assert api.delete(f"{path}?erase=true").json()["removed"] == name
    assert [entry["event"] for entry in log(source="token 1")] == [
        *("added", "edited", "edited", "edited", "unlocked", "open_now", "backed_up", "removed")
    ]
    assert not any("Zoë".encode() in file.read_bytes() for file in tmp_path.glob("people.db*") if file.is_file())


def test_open_now_stays_shut_if_it_cannot_be_recorded_and_the_page_says_why(web, store):
    api, admin = web.api(), web.admin()
    store.write_bytes(b"ruined" * 1000)
    assert api.post("/api/open").status_code == 503
    assert "Cannot decide" in admin.get("/door").text and "restore a backup" in admin.get("/parts/checks").text
    assert "cannot use the store" in web.admin().get("/people").text and web.levels() == [1]


@pytest.mark.slow
def test_open_now_is_dropped_if_a_reader_of_the_store_holds_it_up(web, store, log):
    api = web.api()
    assert api.get("/api/status").ok
    with ThreadPoolExecutor() as pool, closing(sqlite3.connect(store)) as reader:
        reader.executescript("BEGIN; SELECT * FROM people")
        order = pool.submit(api.post, "/api/open")
        wait_for(store.with_name("people.db-journal").exists)
        time.sleep(3.1)
    assert order.result().status_code == 503 and web.levels() == [1]
    assert "dropped" in log(event="output_fault")[0]["detail"] and not log(event="open_now")


def test_open_now_says_so_if_only_a_lost_broker_could_open(tmp_path, model, camera):
    broker = f'[mqtt]\nhost = "127.0.0.1"\nport = {free_port()}\ntls = false\n'
    with door_with_page(tmp_path, model, camera.url, relay=broker) as web:
        assert "nothing would open" in web.api().post("/api/open").json()["error"]


def test_uploads_need_consent_have_limits_and_are_not_kept(web, door, bob, ada, log, tmp_path):
    api, before = web.api(), set(tmp_path.iterdir())

    def enrol(name, files, **fields):
        return api.post("/api/enrolments", {"name": name, "consent": "true"} | fields, files=files)

    assert "consent" in enrol("bob", photos(bob[:3]), consent="false").json()["error"]
    assert "looks like 'ada'" in enrol("bob", photos(ada[5:8])).json()["error"]
    assert "choose at least one" in enrol("bob", None).json()["error"]
    assert "Too many files" in enrol("bob", photos(bob[:1] * 21)).json()["error"]
    assert enrol("bob", [("photos", ("big.jpg", bytes(64_000_000)))]).status_code == 413
    assert api.post("/api/claims", data=bytes(20_000)).status_code == 413

    playlist = ("photos", ("../list.m3u8", f"#EXTM3U\n#EXTINF:1,\n{web.url}/login\n"))
    done = enrol("bob", [*photos(bob[:3]), playlist, ("photos", ("cut.pgm", bob[3].read_bytes()[:99]))]).json()
    assert done["added"] == 3 and [cause.split(":")[0] for cause in done["skipped"]] == ["../list.m3u8", "cut.pgm"]
    assert door.verify("bob", bob[6]) and [bool(one.consented) for one in door.people()] == [False, True]
    assert enrol("bob", photos(bob[3:5]), consent="").json()["samples"] == 5
    assert log(event="enrolled", name="bob")[0]["detail"] == "consent given"

    (page,) = web.page_processes()
    assert not any("/dev/shm" in str(link.resolve()) for link in Path(f"/proc/{page}/fd").iterdir())
    assert set(tmp_path.iterdir()) == before


def test_a_try_moves_no_lockout_and_is_no_entry(web, door, camera, stranger, face, log):
    api = web.api()
    assert api.post("/api/tries").json()["name"] == "ada"
    camera.show(standing(stranger))
    door.attempt("ada", standing(stranger), liveness=False)
    counted = door.store.lockouts.get("ada")
    assert api.post("/api/tries", json={"name": "ada"}).json()["reason"] == "mismatch"
    camera.show(standing(face))
    assert api.post("/api/tries", json={"name": "ada"}).json()["accepted"]
    assert door.store.lockouts.get("ada") == counted and counted.in_a_row == 1
    assert len(log(source="try")) == 3 and door.people()[0].last_entry is None
    assert web.levels() == [1] and not web.events("accepted")


@pytest.mark.slow
def test_neither_an_enrolment_nor_a_try_opens_a_hands_free_door(tmp_path, model, face, log):
    empty = standing(face * 0 + 90)
    with MjpegServer(empty) as camera, door_with_page(tmp_path, model, camera.url, 'mode = "hands-free"') as web:
        api, admin = web.api(), web.admin()
        with ThreadPoolExecutor() as pool:
            enrolment = pool.submit(api.post, "/api/enrolments", {"name": "ada", "consent": "true", "camera": "true"})
            wait_for(lambda: admin.get("/camera.jpg").headers["X-Prompt"])
            camera.show(turning(face))
        assert enrolment.result().json()["added"] == 8
        assert api.post("/api/tries").json()["liveness"] == "passed"
        sent = camera.sent
        wait_for(lambda: camera.sent > sent + 60)
        assert web.levels() == [1] and not log(source="hands-free")

        camera.show(empty)  # The door itself still works.
        wait_for(lambda: camera.sent > sent + 90)
        camera.show(turning(face))
        web.wait_for_pulses(1)


def test_an_enrolment_ends_when_its_client_leaves(web, door, camera, stranger, face):
    camera.show(standing(face * 0 + 90))
    admin, token = web.admin(), web.api().headers
    form = {"name": "bob", "consent": "true", "camera": "true"}
    request = requests.Request("POST", f"{web.url}/api/enrolments", token, data=form).prepare()
    with closing(HTTPConnection("127.0.0.1", web.port)) as leaving:
        leaving.request(request.method, request.path_url, request.body, request.headers)
        wait_for(lambda: admin.get("/camera.jpg").headers["X-Prompt"] == "Look at the camera")
    camera.show(turning(stranger))
    wait_for(lambda: not admin.get("/camera.jpg").headers["X-Prompt"])
    assert [person.name for person in door.people()] == ["ada"]
