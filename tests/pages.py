"""A running door with its page, and clients for it."""

import re
from contextlib import contextmanager
from pathlib import Path

import requests

from edgeface_runtime.door.web.credentials import Credentials
from tests.running import RELAY, RunningDoor
from tests.servers import free_port, wait_for

PASSWORD = "correct horse battery"
SHORT_PULSE = RELAY.format(0.3)


def photos(paths):
    return [("photos", (path.name, path.read_bytes())) for path in paths]


class Client(requests.Session):
    """Takes paths, and follows no redirect."""

    def __init__(self, base, token=None, verify=True):
        super().__init__()
        self.base, self.verify, self.trust_env = base, verify, False
        if token:
            self.headers["Authorization"] = f"Bearer {token}"

    def request(self, method, url, **options):
        return super().request(method, self.base + url, **options | {"allow_redirects": False, "timeout": 60})

    def form_token(self, page):
        return re.search(r'name="csrf" value="(\w+)"', self.get(page).text)[1]

    def log_in(self, password=PASSWORD):
        return self.post("/login", {"csrf": self.form_token("/login"), "password": password})

    def submit(self, path, files=None, **fields):
        """Returns the text of the page that the form leads to."""
        answer = self.post(path, fields | {"csrf": self.form_token("/log")}, files=files)
        assert answer.status_code == 303, answer.text
        return self.get(answer.headers["Location"]).text


class DoorWithPage(RunningDoor):
    def __init__(self, config, port, scheme="http"):
        super().__init__(config)
        self.config, self.port, self.url = config, port, f"{scheme}://127.0.0.1:{port}"
        self.store = self.folder / "people.db"
        self.credentials = Credentials(self.store)

    def api(self, **options):
        return Client(self.url, self.credentials.new_token()[1], **options)

    def admin(self, **options):
        if not self.credentials.has_password:
            self.credentials.set_password(PASSWORD)
        client = Client(self.url, **options)
        assert client.log_in().status_code == 303
        return client

    def wait_for_pulses(self, count):
        wait_for(lambda: self.levels() == [1, *[0, 1] * count])

    def page_processes(self):
        lists = Path(f"/proc/{self.process.pid}/task").glob("*/children")
        return [int(child) for children in lists for child in children.read_text().split()]


@contextmanager
def door_with_page(folder, model, camera, top="liveness = false", web="", host="127.0.0.1", relay=SHORT_PULSE):
    port, config = free_port(), folder / "door.toml"
    start = f'id = "front"\nmodel = "{model}"\nstore = "people.db"\ncamera = "{camera}"\n{top}\n'
    config.write_text(f'{start}{relay}[web]\nlisten = "{host}:{port}"\n{web}\n')
    with DoorWithPage(config, port, "http" if host == "127.0.0.1" and "cert_file" not in web else "https") as running:
        yield running
