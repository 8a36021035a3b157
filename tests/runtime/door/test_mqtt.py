"""A door on a real broker."""

import json
import shutil

import pytest

from tests.running import RunningDoor
from tests.scenes import standing
from tests.servers import MOSQUITTO, MjpegServer, certificate, free_port, mosquitto, section, subscribed, wait_for

STATUS, HEALTH, EVENTS = (f"edgeface/front/{leaf}" for leaf in ("status", "health", "event"))


@pytest.fixture(autouse=True)
def _needs_a_broker(program):
    program(MOSQUITTO)
    program("openssl")


def test_tls_discovery_a_will_and_a_broker_restart(config, camera, tmp_path):
    public, key = certificate(tmp_path)
    with mosquitto(tmp_path, f"certfile {public}\nkeyfile {key}\n") as broker:
        with RunningDoor(config(camera.url, section(broker, 'ca_file = "ca.pem"'))) as running:
            broker.restart()
            with subscribed(broker.port, public) as messages:
                wait_for(lambda: (STATUS, "online") in messages)
                running.claim(name="ada")
                wait_for(lambda: any('"event_type": "accepted"' in payload for _, payload in messages))
                running.process.kill()
                wait_for(lambda: dict(messages)[STATUS] == "offline")
        with subscribed(broker.port, public) as messages:
            retained = wait_for(lambda: len(messages) == 5 and dict(messages))
    entity, sensor = (
        json.loads(retained[f"homeassistant/{kind}/edgeface_front/config"]) for kind in ("event", "binary_sensor")
    )
    assert entity["state_topic"] == EVENTS not in retained and "accepted" in entity["event_types"]
    # Home Assistant replays an entity's last event when its availability returns.
    assert not [key for key in entity if key.startswith(("avail", "avty"))]
    assert (sensor["state_topic"], sensor["payload_on"], sensor["device_class"]) == (STATUS, "offline", "problem")


@pytest.mark.parametrize(
    ("broker_has", "door_has", "cause"),
    [
        ("tls", "tls = false", "check port and tls"),
        ("tls", "", "certificate verify failed"),
        ("", "", "cannot be reached"),
        ("allow_anonymous false", "tls = false", "check username and password"),
    ],
)
def test_a_broker_that_does_not_take_the_door_is_reported(config, camera, tmp_path, log, broker_has, door_has, cause):
    extra = "certfile {}\nkeyfile {}\n".format(*certificate(tmp_path)) if broker_has == "tls" else broker_has
    with mosquitto(tmp_path, extra) as broker, RunningDoor(config(camera.url, section(broker, door_has))) as running:
        wait_for(lambda: cause in running.errors)
        assert cause in wait_for(lambda: log(event="output_fault", reason="mqtt"))[0]["detail"]


@pytest.mark.slow
def test_two_doors_with_one_id_lose_no_event_and_say_so(config, camera, store, tmp_path):
    (tmp_path / "clone").mkdir()
    with mosquitto(tmp_path) as broker, subscribed(broker.port) as messages:
        path = config(camera.url, section(broker))
        for file in (path, store):
            shutil.copy(file, tmp_path / "clone")
        with RunningDoor(path) as one, RunningDoor(tmp_path / "clone" / "door.toml") as other:
            wait_for(lambda: all("its own id" in door.errors for door in (one, other)))
            assert all(door.claim(name="ada")["accepted"] for door in (one, other) * 3)
            wait_for(lambda: sum('"event": "accepted"' in payload for _, payload in messages) == 6)
            assert "was lost" not in one.errors + other.errors


def test_a_door_is_online_only_while_it_can_decide(config, face, tmp_path):
    port = free_port()
    with mosquitto(tmp_path) as broker, subscribed(broker.port) as messages:
        with RunningDoor(config(f"http://127.0.0.1:{port}/video", section(broker))) as running:
            wait_for(lambda: "cannot open the stream" in dict(messages).get(HEALTH, ""))
            assert (STATUS, "online") not in messages
            with MjpegServer(standing(face), port=port):
                wait_for(lambda: dict(messages).get(STATUS) == "online")
                assert json.loads(dict(messages)[HEALTH])["problem"] is None
                running.process.terminate()
                wait_for(lambda: dict(messages)[STATUS] == "offline")
        assert "MQTT" not in running.errors
