"""The exit button and the door contact, on mock pins that follow files."""

import json
import time

import pytest

from tests.running import RELAY, WITH_LOGGED_PINS, RunningDoor
from tests.servers import MOSQUITTO, free_port, mosquitto, section, subscribed, wait_for

_GROUNDED_BY_FILES = """
import os
from gpiozero.pins.mock import MockPin
read = MockPin._get_state
def level(pin):
    grounded = os.path.exists(os.path.join(os.path.dirname(os.environ["PIN_LOG"]), pin.info.name))
    return not grounded if pin.function == "input" else read(pin)
MockPin._get_state = level
"""


def wired(path):
    return RunningDoor(path, script=_GROUNDED_BY_FILES + WITH_LOGGED_PINS)


def test_the_exit_button_opens_once_a_press_even_with_no_camera(config, tmp_path, log):
    button = tmp_path / "GPIO27"
    button.touch()  # Stuck since before the start.
    dead_camera = f"http://127.0.0.1:{free_port()}/video"
    with wired(config(dead_camera, RELAY.format(50) + "[exit_button]\npin = 27\n")) as running:
        time.sleep(0.3)
        assert running.levels() == [1]
        button.unlink()
        time.sleep(0.5)
        button.touch()
        wait_for(lambda: running.levels() == [1, 0])
        assert running.claim(name="ada")["reason"] == "camera_fault"
        time.sleep(0.3)
        assert running.levels() == [1, 0] and len(running.events("exit")) == 1
    assert running.levels() == [1, 0, 1] and len(log(event="exit")) == 1


def test_a_door_that_is_held_open_and_the_last_person_reach_home_assistant(cli, config, camera, tmp_path, log, program):
    program(MOSQUITTO)
    shut = tmp_path / "GPIO26"
    shut.touch()

    def heard(topic):
        return json.loads(dict(messages).get(topic, "{}"))

    with mosquitto(tmp_path) as broker:
        path = config(camera.url, section(broker) + "[contact]\npin = 26\nheld_open_seconds = 0.4\n")
        with subscribed(broker.port) as messages, wired(path) as running:
            sensor = wait_for(lambda: heard("homeassistant/binary_sensor/edgeface_front/held_open/config"))
            wait_for(lambda: heard(sensor["state_topic"]) == {"open": False, "held_open": False})
            running.claim(name="ada")
            person = heard("homeassistant/sensor/edgeface_front/person/config")["state_topic"]
            wait_for(lambda: heard(person).get("name") == "ada")
            shut.unlink()
            wait_for(lambda: heard(sensor["state_topic"]) == {"open": True, "held_open": True})
            assert "held open" in cli("status").out and "connected to localhost" in cli("status").out
            shut.touch()
            wait_for(lambda: len(running.events("door_closed")) == 2)
        with subscribed(broker.port) as messages:
            wait_for(lambda: len(messages) == 8)
            assert "ada" not in str(messages)
    assert len(running.events("door_opened")) == len(log(event="held_open")) == 1


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        (RELAY.format(3) + "[exit_button]\npin = 17", "exit_button.pin is already used"),
        ("[exit_button]\npin = 4\n[contact]\npin = 4", "contact.pin is already used"),
        ('[roster]\nrole = "source"\nkey_file = "k"', "roster needs [mqtt]"),
        ("log_days = 0", "log_days must be above 0"),
    ],
)
def test_a_wrong_section_is_named(cli, config, extra, cause):
    assert cli("status", "--config", config("camera:0", extra)).failed_with(cause)
