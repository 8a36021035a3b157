"""Nothing but the login answers without a password or a token."""

import io
import json
import re
import socket
import ssl
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from edgeface_runtime.common.errors import StoreError
from edgeface_runtime.door.web import certificate as own
from edgeface_runtime.door.web.app import build
from edgeface_runtime.door.web.config import Brief, WebConfig
from edgeface_runtime.door.web.credentials import Credentials
from edgeface_runtime.door.web.throttle import Throttle, TooManyTriesError
from tests.pages import PASSWORD, Client, door_with_page
from tests.servers import certificate, listening, wait_for


def brief(store):
    return Brief(WebConfig(), "front", "door.onnx", str(store), "claims", None, "claims", True, 10, False, True, False)


def every_route(store):
    """Each method and path."""
    for route in build(brief(store)).routes:
        path = re.sub(r"{.*}", "ada", route.path) if hasattr(route, "methods") else f"{route.path}/page.js"
        yield from ((method, path) for method in getattr(route, "methods", ["GET"]))


def test_every_route_is_closed_and_every_form_needs_its_token(web, store):
    stranger = Client(web.url, token="0" * 64)
    assert "no password yet" in stranger.get("/login").text
    admin, api = web.admin(), web.api()
    routes = [*every_route(store), ("GET", "/nowhere"), ("GET", "/api/nowhere"), ("GET", "/login/../people")]
    assert len(routes) > 60
    for method, path in routes:
        if path.startswith("/api/"):
            assert {client.request(method, path).status_code for client in (stranger, admin)} == {401}, path
        elif path != "/login":
            for answer in (client.request(method, path) for client in (stranger, api)):
                assert (answer.status_code, answer.headers["Location"], answer.content) == (303, "/login", b""), path
        if method == "POST" and not path.startswith("/api/"):
            others = stranger.form_token("/login")
            for form in ({}, {"csrf": others}, {"csrf": "é"}):
                assert admin.post(path, form | {"name": "ada", "password": PASSWORD}).status_code == 403, path
    for path in ("/login", "/static/style.css"):
        assert not any("front" in stranger.request(method, path).text for method in ("GET", "POST", "PUT"))
    assert web.levels() == [1] and not web.errors
    assert [person["name"] for person in api.get("/api/people").json()["people"]] == ["ada"]


def test_passwords_logins_and_tokens_are_hashed_and_can_be_revoked(web, cli, log, monkeypatch):
    def set_password(typed):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(typed)))
        return cli("web", "password", "--config", web.config)

    token = cli("web", "token", "--config", web.config, "--json").json["token"]
    api, admin = Client(web.url, token), Client(web.url)
    assert api.get("/api/status").json()["can_decide"]
    assert set_password(b"short\n").failed_with("8 to 256") and set_password(b"caf\xe9 au lait\n").failed_with("UTF-8")
    assert set_password("\ufeffcafe\u0301 au lait\r\n".encode()).code == 0
    cookie = admin.log_in("caf\xe9 au lait").headers["Set-Cookie"].lower()
    assert "httponly" in cookie and "samesite=strict" in cookie and admin.get("/people").status_code == 200

    stored = b"".join(path.read_bytes() for path in web.folder.glob("people.db*") if path.is_file())
    assert not any(secret.encode() in stored for secret in (token, "au lait", *admin.cookies.values()))
    assert (web.folder / "people.db.web").stat().st_mode & 0o777 == 0o600

    assert set_password(PASSWORD.encode()).code == 0 and admin.get("/camera.jpg").status_code == 303
    admin, thief = web.admin(), Client(web.url)
    thief.cookies.update(admin.cookies)
    admin.submit("/logout")
    assert thief.get("/people").status_code == 303
    admin = web.admin()
    assert cli("web", "password", "--revoke").code == 0 and admin.get("/people").status_code == 303

    assert [one["name"] for one in cli("web", "token", "--list", "--json").json["tokens"]] == ["1"]
    assert cli("web", "token", "--name", "1").failed_with("already")
    assert cli("web", "token", "--revoke", "1").code == 0 and api.get("/api/status").status_code == 401
    assert [entry["detail"] for entry in log(event="credentials")] == [
        *("token 1 made", "password set", "password set", "password revoked", "token 1 revoked")
    ]


def test_guessing_is_slowed_whatever_its_headers_and_a_token_goes_on_working(web, log):
    web.credentials.set_password(PASSWORD)
    api = web.api()

    def guess(number):
        guesser = Client(web.url)
        guesser.headers["X-Forwarded-For"] = f"10.0.0.{number}"
        return guesser.log_in(f"guess {number}").status_code

    with ThreadPoolExecutor(12) as pool:
        assert sorted(pool.map(guess, range(12))) == [401] * 5 + [429] * 7
    refused = Client(web.url).log_in()
    assert refused.status_code == 429 and 0 < int(refused.headers["Retry-After"]) <= 30
    assert api.get("/api/status").status_code == 200 and len(log(event="login_failed")) == 5
    with pytest.raises(TooManyTriesError):  # So a new process of the page goes on where this one ended.
        web.credentials.log_in(PASSWORD, "127.0.0.1")


def test_guessers_who_change_address_share_a_limit_that_spares_the_admin(monkeypatch):
    throttle = Throttle()
    throttle.count_try("admin")
    throttle.forgive("admin")
    with pytest.raises(TooManyTriesError):
        for number in range(21):
            throttle.require_turn(str(number))
            throttle.count_try(str(number))
    throttle.require_turn("admin")
    later = time.time() + 61
    monkeypatch.setattr(time, "time", lambda: later)
    throttle.require_turn("another")


def test_a_login_makes_no_store_in_the_place_of_one_that_is_gone(store):
    credentials = Credentials(store)
    credentials.set_password(PASSWORD)
    store.unlink()
    assert credentials.log_in(PASSWORD, "here") and not store.exists()


def test_a_login_ends_after_twelve_hours_and_a_damaged_file_admits_nobody(store, monkeypatch):
    credentials = Credentials(store)
    credentials.set_password(PASSWORD)
    secret, (_, token), later = credentials.log_in(PASSWORD, "here"), credentials.new_token(), time.time() + 12 * 3600
    assert credentials.is_logged_in(secret)
    monkeypatch.setattr(time, "time", lambda: later)
    assert not credentials.is_logged_in(secret) and credentials.token_name(token) == "1"
    store.with_name("people.db.web").write_text("{")
    with pytest.raises(StoreError, match="delete it"):
        credentials.token_name(token)


def test_beyond_loopback_it_speaks_only_tls(tmp_path, model, camera):
    with door_with_page(tmp_path, model, camera.url, host="0.0.0.0") as web:
        with socket.create_connection(("127.0.0.1", web.port)) as plain:
            plain.sendall(b"GET /login HTTP/1.1\r\nHost: door\r\n\r\n")
            assert b"HTTP" not in plain.recv(100)
        trusted = tmp_path / "trusted.pem"
        trusted.write_text(ssl.get_server_certificate(("127.0.0.1", web.port)))
        (cookie,) = (one for one in web.admin(verify=trusted).cookies if "login" in one.name)
        assert cookie.secure and cookie.name.startswith("__Host-")
        assert (tmp_path / "people.db.pem").stat().st_mode & 0o777 == 0o600 and not web.errors


def test_a_damaged_certificate_of_its_own_is_named(tmp_path, model, camera, cli):
    (tmp_path / "people.db.pem").write_text("junk")
    with door_with_page(tmp_path, model, camera.url, host="0.0.0.0") as web:
        assert listening(web.port)
        wait_for(lambda: "delete it to get a new one" in cli("status").out)


def test_a_given_certificate_is_used_and_a_missing_one_stops_only_the_page(tmp_path, model, door, camera, cli, program):
    program("openssl")
    with door_with_page(tmp_path, model, camera.url, web='cert_file = "ca.pem"\nkey_file = "key.pem"') as web:
        assert "cannot be read" in cli("status", "--json").json["web"]["problem"] and web.claim(name="ada")["accepted"]
        api = web.api(verify=tmp_path / "ca.pem")
        certificate(tmp_path, "IP:127.0.0.1")
        wait_for(lambda: cli("status", "--json").json["web"]["problem"] is None)
        assert api.get("/api/status").status_code == 200


def test_its_own_certificate_is_kept_until_near_its_end_and_the_key_for_good(store, monkeypatch):
    monkeypatch.setattr(own, "_LIFE", timedelta(days=20))
    short_lived = own.own_certificate(brief(store)).read_text()
    monkeypatch.undo()
    renewed, kept = (own.own_certificate(brief(store)).read_text() for _ in range(2))
    assert short_lived != renewed == kept
    assert short_lived.partition("END CERTIFICATE")[2] == renewed.partition("END CERTIFICATE")[2] != ""


@pytest.mark.parametrize("listen", ["8080", "door.local:80", "0.0.0.0:0", "1.2.3:80", "::1:80"])
def test_a_wrong_address_is_named(config, cli, listen):
    assert cli("serve", "--config", config("camera:0", f"[web]\nlisten = {json.dumps(listen)}")).failed_with(
        "web.listen"
    )
