"""A real `edgeface serve` process on mock pins, whose levels are written to a file."""

import json
import os
import socket
import subprocess
import sys

from edgeface_runtime.common.sockets import short_address
from tests.servers import wait_for

WITH_LOGGED_PINS = """
import os, sys
from gpiozero.pins.mock import MockPin
from edgeface.cli import main
drive = MockPin._set_state
def logged(pin, value):
    with open(os.environ["PIN_LOG"], "a") as log:
        log.write(f"{pin.info.name} {int(value)}\\n")
    drive(pin, value)
MockPin._set_state = logged
main()
"""


RELAY = "[relay]\npin = 17\nactive_high = false\nseconds = {}\n"


def ask(path, request):
    with socket.socket(socket.AF_UNIX) as connection, short_address(path) as address:
        connection.connect(address)  # With a time-out this would not wait for room in the backlog.
        connection.settimeout(60)
        connection.sendall(request if isinstance(request, bytes) else json.dumps(request).encode() + b"\n")
        return json.loads(connection.makefile().readline())


class RunningDoor:
    def __init__(self, config, *arguments, env=(), command="serve", script=WITH_LOGGED_PINS):
        self.folder = config.parent
        self.claims = self.folder / "people.db.claims"
        (self.folder / "pins").touch()
        environment = {**os.environ, "GPIOZERO_PIN_FACTORY": "mock", "PIN_LOG": str(self.folder / "pins"), **dict(env)}
        with (self.folder / "events").open("w") as out, (self.folder / "errors").open("w") as err:
            line = [sys.executable, "-c", script, command, "--config", config, *arguments]
            self.process = subprocess.Popen(line, env=environment, stdout=out, stderr=err)

    def __enter__(self):
        wait_for(lambda: self.events("ready") or self.events("not_ready") or self.process.poll() is not None)
        assert self.process.poll() is None, self.errors
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait(30)

    @property
    def errors(self):
        return (self.folder / "errors").read_text()

    def events(self, kind):
        lines = (self.folder / "events").read_text().split("\n")[:-1]
        return [event for event in map(json.loads, lines) if event["event"] == kind]

    def levels(self, pin=17):
        """Each change of level."""
        driven = [
            int(line[-1]) for line in (self.folder / "pins").read_text().splitlines() if line.startswith(f"GPIO{pin} ")
        ]
        return [level for level, last in zip(driven, [None, *driven], strict=False) if level != last]

    def claim(self, **request):
        return ask(self.claims, request)
