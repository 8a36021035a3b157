"""install.sh with no model, staged under DESTDIR. test_debian_root.py runs it for real."""

import os
import pty
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import edgeface
from edgeface_runtime.door.config import load
from edgeface_runtime.door.web.credentials import Credentials
from tests.conftest import Result
from tests.pages import PASSWORD, door_with_page
from tests.servers import free_port, model_hub, own_hub
from tests.shared import ROOT, SFACE

INSTALL = ROOT / "firmware_examples" / "install.sh"
WEBCAM, READER = "/dev/v4l/by-id/usb-Cam-video-index0", "/dev/input/by-id/usb-Reader-event-kbd"


class Card:
    """A board's blank SD card, with no hub in reach."""

    def __init__(self, root, executable):
        self.root, self.store = root, root / "var/lib/edgeface/people.db"
        self.config, self.model = root / "etc/edgeface/door.toml", root / "etc/edgeface/door.onnx"
        self._path, self.hub = f"{root}/bin:{Path(executable).parent}:{os.environ['PATH']}", free_port()

    def plug(self, path, content=""):
        file = self.root / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content)
        file.chmod(0o755)

    def install(self, *arguments, typed=None):
        """What is `typed` comes from a terminal."""
        env = os.environ | own_hub(self.hub, self.root / "hub") | {"DESTDIR": str(self.root), "PATH": self._path}
        env = {name: value for name, value in env.items() if value is not None}
        keyboard, terminal = pty.openpty()
        stdin = subprocess.DEVNULL if typed is None else terminal
        streams = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        shown = ""
        with subprocess.Popen([INSTALL, *arguments], env=env, start_new_session=True, **streams) as run:
            for question, answer in typed or ():
                start = len(shown)
                while question not in shown[start:]:
                    shown += (part := os.read(run.stdout.fileno(), 4096).decode())
                    assert part, shown
                os.write(keyboard, f"{answer}\n".encode())
            shown += run.communicate(timeout=120)[0].decode()
        os.close(keyboard)
        os.close(terminal)
        return Result(run.returncode, shown, shown)


@pytest.fixture
def card(tmp_path, executable):
    return Card(tmp_path / "card", executable)


def test_with_no_answers_it_finds_the_camera_and_drives_no_pin(card):
    card.plug(WEBCAM)
    card.plug(WEBCAM.replace("index0", "index1"))
    done = card.install()
    assert done.code == 0 and "Cannot use SFace: cannot get SFace" in done.out and "uses the compact model" in done.out
    config = load(card.config)
    assert (config.camera, config.mode, config.liveness) == (WEBCAM, "hands-free", "challenge")
    assert not config.outputs and config.web.uses_tls and re.search(r"page: +https://.*:8443", done.out)
    assert Credentials(card.store).log_in(re.search(r"password is (\S+)", done.out)[1], "here")

    card.config.unlink()
    assert card.install().code == 0 and load(card.config).id != config.id


def test_it_asks_until_the_locked_level_is_named(card, model):
    card.plug("/bin/rpicam-vid", "#!/bin/sh\necho 'Available cameras'; echo '0 : imx708 [4608x2592] (/base/i2c@1/x)'")
    for device in (WEBCAM, READER):
        card.plug(device)
    talk = [("badge reader?", "1"), ("Which camera", "7"), ("Which camera", "1"), ("relay on?", "17")]
    talk += [("LOCKED", ""), ("LOCKED", "high"), ("LEDs", "y"), ("local network?", "no")]
    talk += [("A password", "short"), ("A password", PASSWORD), ("Once more", PASSWORD)]
    done = card.install("--model", model, typed=talk)
    assert done.code == 0 and PASSWORD not in done.out and Credentials(card.store).log_in(PASSWORD, "here")
    config = load(card.config)
    assert (config.camera, config.mode, config.relay.pin, config.relay.active_high) == ("picamera", "claims", 17, False)
    assert config.signals.pins["turn_left"] == 5 and config.web.listen == "127.0.0.1:8080"
    unit = card.root / "etc/systemd/system/edgeface-badge.service"
    assert f"READER={READER}\n" in unit.read_text()

    unit.write_text(unit.read_text().replace("usb-Reader", "usb-Another"))
    assert card.install("--uninstall").code == 0 and not unit.exists()
    assert card.install().code == 0 and "usb-Another" in unit.read_text()
    assert "no badge reader" in card.install("--badge-reader", "none").out and not unit.exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name one with --camera"),
        (["--camera", "csi", "--relay-pin", "17"], "needs --locked-level"),
        (["--camera", "csi", "--leds"], "--leds needs --relay-pin"),
        (["--camera", "csi", "--id", 'a"\n[relay]'], "id must be letters"),
        (["--camera", "csi", "--listen", "8443"], "web.listen"),
        (["--camera", "csi", "--password-file", os.devnull], "8 characters"),
        (["--camera", "csi", "--restore", INSTALL], "not a database"),
    ],
)
def test_a_wrong_call_writes_no_settings(card, arguments, message):
    assert card.install(*arguments).failed_with(message, code=1) and not card.config.exists()


def test_another_camera_inherits_nothing_and_any_store_is_backed_up(card, model):
    card.plug("/etc/edgeface/door.toml", 'model = "door.onnx"\n  store = "own/front.db"\n')
    card.plug("/etc/edgeface/own/front.db")
    assert card.install("--camera", "/dev/vidoe0").code == 2
    assert card.install("--camera", "csi", "--model", model).code == 0 and load(card.config).camera == "csi"
    assert list(card.config.parent.glob("own/front.db.before-upgrade-*"))
    card.config.write_text(f'camera_name = "front"\n{card.config.read_text()}')
    assert card.install("--camera", WEBCAM).failed_with("--camera changed nothing", code=1)


def test_a_mistake_in_the_installed_file_is_named(card):
    card.plug(
        "/etc/edgeface/door.toml", 'model = "m"\nstore = "s"\ntimeout = 0\n[relay]\npin = 17\nactive_high = true\n'
    )
    assert card.install().failed_with("timeout must be above 0", code=1)


def test_two_arguments_ask_nothing_at_a_terminal(card, model):
    example = INSTALL.with_name("raspberry_pi_door")
    assert card.install(example, model, typed=[]).code == 0
    assert card.config.read_text() == (example / "door.toml").read_text()
    card.store.write_text("damaged" * 100)
    assert card.install().failed_with("needs --locked-level", code=1)
    other_wiring = card.install("--relay-pin", "22", "--locked-level", "low")
    assert other_wiring.failed_with("relay on pin 17", code=1) and "\nactive_high" not in card.config.read_text()
    assert card.install("--locked-level", "high").code == 0 and load(card.config).relay.active_high is False
    assert {copy.read_text() for copy in card.store.parent.glob("*.before-*")} == {"damaged" * 100}


def test_an_upgrade_backs_up_keeps_everything_and_adds_only_what_is_asked(card, model, cli):
    released = [ROOT / "tests/fixtures" / name for name in ("model-1.onnx", "store-1.db")]
    assert card.install(INSTALL.with_name("jetson_kiosk"), released[0]).code == 0
    shutil.copyfile(released[1], card.store)
    settings = card.config.read_text()

    assert "keeps its model" in card.install().out and card.config.read_text() == settings
    assert "nvargus" in (card.root / "etc/systemd/system/edgeface.service").read_text()
    (copy,) = card.store.parent.glob("*.before-upgrade-*")
    assert copy.read_bytes()[100:] == released[1].read_bytes()[100:]  # Still in the format that 0.1.0 reads.
    assert card.install("--model", model).failed_with("enrolled with another model", code=1)
    assert card.model.read_bytes() == released[0].read_bytes()

    wired = ["--relay-pin", "PR.04", "--locked-level", "low", "--listen", "0.0.0.0:8443"]
    assert "password is" in card.install(*wired).out and card.config.read_text().startswith(settings)
    again = card.install(*wired)
    assert again.code == 0 and "password" not in again.out
    changed = card.install("--locked-level", "high", "--camera", WEBCAM)
    assert changed.failed_with("so --locked-level changed nothing", code=1)
    assert load(card.config).relay.active_high and load(card.config).camera == WEBCAM

    assert cli("add", "newcomer", "--badge", "1", "--badge-only", "--store", card.store).code == 0
    assert cli("remove", "newcomer", "--erase", "--store", card.store).code == 0
    assert copy.read_bytes()[100:] == released[1].read_bytes()[100:]
    name = cli("list", "--store", card.store, "--json").json["people"][0]["name"]
    assert str(copy) in cli("remove", name, "--store", card.store).out
    assert cli("remove", name, "--erase", "--store", card.store).code == 0 and name.encode() not in copy.read_bytes()


@pytest.mark.slow
def test_a_downloaded_backup_brings_back_a_dead_card(card, tmp_path, model, door, camera, ada, bob, data):
    """The old door had the compact model. SFace is in reach now, and would have made everyone enrol again."""
    door.edit("ada", add_badges="007", valid_until="2099-01-01")
    backup = tmp_path / "backup.db"
    with door_with_page(tmp_path, model, camera.url) as old:
        assert old.claim(badge="007")["accepted"]
        backup.write_bytes(old.api().post("/api/backup").content)

    with model_hub([SFACE.read_bytes()]) as card.hub:
        done = card.install("--restore", backup, "--camera", camera.url)
    assert done.code == 0 and "enrolled with another model" in done.out and "People restored: 1." in done.out
    with edgeface.Verifier(card.model, card.store) as new:
        assert new.people() == door.people() and [entry.badge for entry in new.log() if entry.event == "accepted"]
        assert new.verify("ada", ada[6]) and not new.verify("ada", bob[0])
    assert not Credentials(card.store).tokens()
    assert card.install("--restore", backup).failed_with("has people already", code=1)
