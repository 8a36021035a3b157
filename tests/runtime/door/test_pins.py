"""Pins, at the calls that reach libgpiod. The real Python bindings run; only their C extension is a stand-in."""

import json
import signal

import pytest

from tests.running import RELAY, RunningDoor
from tests.servers import wait_for

_WITH_A_STAND_IN_KERNEL = """
import errno, glob, json, os, types
from gpiod import _ext, ChipInfo
from gpiod.line import Value
from edgeface.cli import main

chips = json.loads(os.environ["CHIPS"])
real_glob = glob.glob
glob.glob = lambda pattern, **options: list(chips) if "gpiochip" in pattern else real_glob(pattern, **options)

def record(*words):
    with open(os.environ["PIN_LOG"], "a") as log:
        print(*words, file=log)

def fail(number):
    raise OSError(number, os.strerror(number))

class LineConfig(dict):
    def add_line_settings(self, offsets, settings):
        self.update(dict.fromkeys(offsets, settings))

class Chip:
    def __init__(self, path):
        self.path, self.label = path, chips[path]
        if self.label == "denied":
            fail(errno.EACCES)
    def get_info(self):
        return ChipInfo(self.path, self.label, 164)
    def get_line_name(self, offset):
        return ""
    def line_offset_from_id(self, name):
        return 112 if (self.label, name) == ("tegra234-gpio", "PR.04") else fail(errno.ENOENT)
    def request_lines(self, config, consumer, buffer):
        if os.environ.get("BUSY"):
            fail(errno.EBUSY)
        ((offset, settings),) = config.items()
        assert not settings["active_low"]
        if settings["direction"] == _ext.DIRECTION_OUTPUT:
            record("claim", self.path, offset, settings["output_value"])
        else:
            assert (settings["direction"], settings["bias"]) == (_ext.DIRECTION_INPUT, _ext.BIAS_PULL_UP)
        def get_values(offsets, values):
            values[0] = Value.ACTIVE
        return types.SimpleNamespace(
            chip_name=self.path,
            offsets=[offset],
            set_values=lambda values: record("set", values[offset].value),
            get_values=get_values,
            release=lambda: record("release"),
        )
    def close(self):
        pass

_ext.Chip, _ext.LineConfig, _ext.LineSettings = Chip, LineConfig, dict
main()
"""
PI_5 = {"/dev/gpiochip0": "gpio-brcmstb@107d508500", "/dev/gpiochip15": "pinctrl-rp1", "/dev/gpiochip4": "other"}
JETSON = {"/dev/gpiochip0": "tegra234-gpio-aon", "/dev/gpiochip1": "tegra234-gpio"}
LOCKED = ["claim /dev/gpiochip15 17 1", "release"]


def on_board(path, command="serve", chips=PI_5, **env):
    env |= {"GPIOZERO_PIN_FACTORY": "", "CHIPS": json.dumps(chips)}
    return RunningDoor(path, command=command, env=env, script=_WITH_A_STAND_IN_KERNEL)


def calls(running):
    return (running.folder / "pins").read_text().splitlines()


def lock(folder, content, command="lock", **options):
    """The exit code, the kernel's calls and the error."""
    (folder / "door.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    running = on_board(folder / "door.toml", command, **options)
    return running.process.wait(30), calls(running), running.errors


@pytest.mark.parametrize(("active_high", "locked"), [("false", 1), ("true", 0)])
def test_a_pin_is_claimed_at_its_locked_level_and_leaves_it_only_for_a_pulse(config, camera, active_high, locked):
    with on_board(config(camera.url, RELAY.format(0.2).replace("false", active_high))) as running:
        assert calls(running) == [f"claim /dev/gpiochip15 17 {locked}"]
        running.claim(name="ada")
        wait_for(lambda: calls(running)[1:] == [f"set {1 - locked}", f"set {locked}"])
    assert set(calls(running)[2:-1]) == {f"set {locked}"} and calls(running)[-1] == "release"


def test_an_input_is_pulled_up_and_read(config, camera):
    with on_board(config(camera.url, "[contact]\npin = 26")) as running:
        wait_for(lambda: running.events("door_opened"))


def test_a_door_killed_in_a_pulse_is_locked_despite_a_typo(config, camera):
    path = config(camera.url, RELAY.format(50))
    with on_board(path) as running:
        running.claim(name="ada")
        wait_for(lambda: calls(running)[-1] == "set 0")
        running.process.send_signal(signal.SIGKILL)
    path.write_text("timeuot = 3\n" + path.read_text())
    assert on_board(path, "lock").process.wait(30) == 0 and calls(running)[-3:] == ["set 0", *LOCKED]


@pytest.mark.parametrize(
    "content",
    [
        "mode = claims\n" + RELAY.format(3),
        RELAY.format(3) + "[signals\npin = 22\nactive_high = true\n",
        RELAY.format(3) + "signals]\nactive_high = true\n",
        RELAY.format(3) + "#[signals]\nactive_high = true\n",
        RELAY.format('"three') + "secnds = 3\n",
        'model = "open\nrelay = { pin = 17, active_high = false }\n',
        "relay.pin = 17\nrelay.active_high = false\n= oops\n",
        ("# Tür\n[ relay ] # the strike\r\npin=17\r\nactive_high=false\r\n").encode("latin-1"),
    ],
)
def test_lock_needs_only_the_pin_and_its_level(tmp_path, content):
    assert lock(tmp_path, content)[:2] == (0, LOCKED)


def test_a_door_that_cannot_start_is_locked(tmp_path):
    assert lock(tmp_path, "timeuot = 3\n" + RELAY.format(3), "serve")[:2] == (2, LOCKED)


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("[relay]\npin = 17\nactive_high = flase", {}, "relay.active_high is required"),
        (RELAY.format(3) + "active_high = true", {}, "two values"),
        ('model = "m"\nstore = "s"\n[rely]\npin = 17\nactive_high = true', {}, "rely is not a known key"),
        (RELAY.format(3), {"chips": {}}, "no /dev/gpiochip"),
        (RELAY.format(3), {"chips": {"/dev/gpiochip0": "denied"}}, "Permission denied"),
        (RELAY.format(3), {"BUSY": "1"}, "busy"),
        (RELAY.format(3), {"chips": JETSON}, "give the line's name"),
        (RELAY.format(3).replace("17", '"PX.99"'), {"chips": JETSON}, "no line has that name"),
    ],
)
def test_lock_guesses_nothing_and_names_the_true_cause(tmp_path, content, options, cause):
    code, driven, error = lock(tmp_path, content, **options)
    assert (code, driven) == (2, []) and cause in error and ("gpio group" in error) == ("denied" in cause)


def test_a_jetsons_pin_is_found_by_its_name(tmp_path):
    content = RELAY.format(3).replace("17", '"PR.04"')
    assert lock(tmp_path, content, chips=JETSON)[:2] == (0, ["claim /dev/gpiochip1 112 1", "release"])
