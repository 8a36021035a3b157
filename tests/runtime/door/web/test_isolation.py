"""Whatever befalls the page, the door decides."""

import os
import signal
import socket
from contextlib import ExitStack

import pytest

from tests.pages import DoorWithPage
from tests.servers import listening, wait_for


def test_a_stopped_flooded_or_killed_page_holds_up_no_claim(web, log):
    assert not web.page_processes()
    api = web.api()
    with ExitStack() as held:
        for start in [b"", b"GET /log", b"POST /login HTTP/1.1\r\nHost: x\r\nContent-Length: 99\r\n\r\n"] * 40:
            held.enter_context(socket.create_connection(("127.0.0.1", web.port))).sendall(start)
        assert api.get("/api/camera.jpg").status_code == 200
        (page,) = web.page_processes()
        assert os.getpriority(os.PRIO_PROCESS, page) > os.getpriority(os.PRIO_PROCESS, web.process.pid)
        os.kill(page, signal.SIGSTOP)
        assert web.claim(name="ada")["accepted"]
        (web.folder / "people.db.download").mkdir()  # As in the middle of a backup.
        os.kill(page, signal.SIGKILL)
    assert web.claim(name="ada")["accepted"]
    assert "signal 9" in wait_for(lambda: log(event="output_fault", reason="web"))[0]["detail"]
    assert not (web.folder / "people.db.download").exists()
    wait_for(lambda: listening(web.port))
    assert api.get("/api/status").json()["web"] == {"address": web.url, "problem": None}

    web.process.kill()
    wait_for(lambda: not listening(web.port))


def test_an_order_that_its_client_gave_up_on_opens_nothing(web):
    api = web.api()
    assert api.get("/api/status").status_code == 200
    (page,) = web.page_processes()
    os.kill(page, signal.SIGSTOP)
    with socket.create_connection(("127.0.0.1", web.port)) as impatient:
        token = api.headers["Authorization"]
        impatient.sendall(f"POST /api/open HTTP/1.1\r\nHost: x\r\nAuthorization: {token}\r\n\r\n".encode())
    os.kill(page, signal.SIGCONT)
    assert api.post("/api/tries").json()["accepted"] and web.levels() == [1]


def test_a_port_that_is_taken_stops_only_the_page(config, camera, cli):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        with DoorWithPage(config(camera.url, f'[web]\nlisten = "127.0.0.1:{port}"'), port) as web:
            assert web.claim(name="ada")["accepted"] and "Address already in use" in cli("status").out
            other.close()
            wait_for(lambda: listening(port))
            assert "nothing would open" in web.api().post("/api/open").json()["error"]


@pytest.mark.slow
def test_the_page_leaves_when_nobody_watches_and_a_login_outlasts_it(web):
    admin = web.admin()
    assert admin.get("/camera.jpg").status_code == 200
    wait_for(lambda: not web.page_processes())
    assert admin.get("/people").status_code == 200 and not web.errors
