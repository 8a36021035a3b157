"""Doors that share a roster on a real broker."""

import json
from contextlib import contextmanager

import paho.mqtt.client as paho

from edgeface_runtime.diagnostics.status import status
from tests.running import RunningDoor
from tests.servers import wait_for


class Site:
    """Each door has a folder of its own name. The one named front is the source, unless told otherwise."""

    def __init__(self, folder, broker, model, camera):
        self.folder, self.broker, self._model, self._camera = folder, broker, model, camera

    def store(self, door):
        (self.folder / door).mkdir(exist_ok=True)
        return self.folder / door / "people.db"

    def door(self, name, role=None, keys="keys", model=None, extra=""):
        role = role or ("source" if name == "front" else "follower")
        config = self.store(name).with_name("door.toml")
        config.write_text(
            f'id = "{name}"\nmodel = "{model or self._model}"\nstore = "people.db"\ncamera = "{self._camera}"\n'
            f'liveness = false\n[mqtt]\nhost = "localhost"\nport = {self.broker.port}\ntls = false\n'
            f'[roster]\nrole = "{role}"\nkey_file = "../{keys}/{role}.key"\n{extra}'
        )
        return RunningDoor(config)

    def roster(self, door):
        return status(self.store(door))["roster"]

    def problems(self, door):
        return json.dumps(self.roster(door)["problems"])


class Tap:
    """Whoever controls the broker: it hears every message, and can send any."""

    def __init__(self, client):
        self.client, self.messages = client, []

    def replay(self, messages):
        for topic, payload in messages:
            self.client.publish(topic, payload, qos=1, retain=True).wait_for_publish()

    def settle(self):
        """Returns once everything that was sent before has arrived."""
        marks = self.messages.count(("mark", b""))
        self.client.publish("mark")
        wait_for(lambda: self.messages.count(("mark", b"")) > marks)


@contextmanager
def tapped(broker):
    client = paho.Client(paho.CallbackAPIVersion.VERSION2)
    tap = Tap(client)
    client.on_message = lambda _, __, message: tap.messages.append((message.topic, message.payload))
    client.connect("localhost", broker.port)
    client.subscribe([("edgeface/roster/#", 0), ("mark", 0)])
    client.loop_start()
    try:
        tap.settle()
        yield tap
    finally:
        client.disconnect()
        client.loop_stop()


def retained(broker):
    with tapped(broker) as tap:
        return {topic: payload for topic, payload in tap.messages if "/people/" in topic or topic.endswith("/head")}
