"""Real servers on loopback, and a look at a running process."""

import hashlib
import os
import socket
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path
from typing import NamedTuple

import cv2
import paho.mqtt.client as paho


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def own_hub(port, cache):
    """Changes to the environment that point the hub's client at a loopback port, and drop the machine's settings."""
    dropped = dict.fromkeys(name for name in os.environ if name.startswith("HF_"))
    return dropped | {"HF_ENDPOINT": f"http://127.0.0.1:{port}", "HF_HOME": str(cache)}


@contextmanager
def model_hub(content):
    """A hub that gives `content[0]` for any file. Yields its port."""

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            digest = hashlib.sha256(content[0]).hexdigest()
            for header in (
                ("X-Repo-Commit", digest[:40]),
                ("ETag", f'"{digest}"'),
                ("Content-Length", len(content[0])),
            ):
                self.send_header(*header)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            with suppress(OSError):
                self.wfile.write(content[0])

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, args=[0.05], daemon=True).start()
        yield hub.server_port
        hub.shutdown()


def wait_for(condition, seconds=30):
    end = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < end, "the condition never came true"
        time.sleep(0.02)
    return result


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Figures(NamedTuple):
    cpu_seconds: float
    megabytes: float
    peak_megabytes: float
    descriptors: int
    threads: int


def process_figures(pid):
    folder = Path(f"/proc/{pid}")
    status = dict(line.split(":", 1) for line in (folder / "status").read_text().splitlines())
    ticks = sum(map(int, (folder / "stat").read_text().rpartition(")")[2].split()[11:13]))
    now, peak = (int(status[key].split()[0]) / 1024 for key in ("VmRSS", "VmHWM"))
    return Figures(ticks / os.sysconf("SC_CLK_TCK"), now, peak, len(os.listdir(folder / "fd")), int(status["Threads"]))


class MjpegServer:
    """An HTTP camera that loops over frames. It can change scene, fall silent and hang up."""

    def __init__(self, frames, fps=15, port=0, certificate=None):
        self.show(frames)
        self.requests = 0
        self.sent, self.silent, self._generation = 0, False, 0
        camera = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                camera.requests += 1
                generation = camera._generation
                self.send_response(200)
                self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
                self.end_headers()
                with suppress(OSError):
                    while generation == camera._generation:
                        time.sleep(1 / fps)
                        if not camera.silent:
                            jpeg = next(camera._scene)
                            head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                            self.wfile.write(head.encode() + jpeg + b"\r\n")
                            camera.sent += 1

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/video"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
            self.url = f"https://localhost:{self._server.server_port}/video"

    def show(self, frames):
        jpegs = [cv2.imencode(".jpg", frame)[1].tobytes() for frame in frames]
        self._scene = map(lambda index: jpegs[index % len(jpegs)], count())  # noqa: C417 (threads cannot share a generator)

    def hang_up(self):
        self._generation += 1

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.hang_up()
        self._server.shutdown()
        self._server.server_close()


class Daemon:
    """A program that listens on a loopback port."""

    def __init__(self, command, port):
        self._command, self.port = command, port

    def __enter__(self):
        self._process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        wait_for(lambda: listening(self.port))
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def restart(self):
        self.__exit__()
        self.__enter__()


MOSQUITTO = "/usr/sbin/mosquitto"


def mosquitto(folder, extra=""):
    port, config = free_port(), folder / "mosquitto.conf"
    user = "user root\n" if os.geteuid() == 0 else ""  # Or it drops to a user who cannot read the test's files.
    config.write_text(f"{user}listener {port} 127.0.0.1\nallow_anonymous true\n{extra}")
    return Daemon([MOSQUITTO, "-c", config], port)


@contextmanager
def subscribed(port, ca_file=None):
    messages, client = [], paho.Client(paho.CallbackAPIVersion.VERSION2)
    if ca_file:
        client.tls_set(ca_file)
    client.on_connect = lambda *_: client.subscribe("#")
    client.on_message = lambda _, __, message: messages.append((message.topic, message.payload.decode()))
    client.connect("localhost", port)
    client.loop_start()
    try:
        yield messages
    finally:
        client.loop_stop()


def section(broker, extra="tls = false"):
    return f'[mqtt]\nhost = "localhost"\nport = {broker.port}\n{extra}\n'


def certificate(folder, names="DNS:localhost"):
    """A self-signed certificate and its key."""
    public, key = folder / "ca.pem", folder / "key.pem"
    request = ["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=test"]
    files = ["-addext", f"subjectAltName={names}", "-keyout", key, "-out", public]
    subprocess.run(["openssl", *request, *files], check=True, capture_output=True)
    return public, key
