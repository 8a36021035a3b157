"""What the page costs a door, and how fast it answers: python -m tests.benchmarks.web"""

import multiprocessing
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from statistics import median

import requests

import edgeface
from edgeface_runtime.media.images import read_image
from edgeface_runtime.store.audit import KEPT, Record
from tests.benchmarks.common import add_strangers, table, workshop
from tests.pages import Client, door_with_page
from tests.running import RunningDoor
from tests.scenes import standing
from tests.servers import MjpegServer, process_figures, wait_for
from tests.shared import data_set

FLOODERS, CLAIMS, WATCHED_SECONDS = 32, 20, 10
PATHS = ["/", "/people", "/people?search=son 5", "/person?name=ada", "/log", "/log?name=ada&kind=refusals", "/door"]
API = ["GET /api/status", "GET /api/people", "GET /api/log", "GET /api/log.csv", "POST /api/backup"]


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def fill_log(door, each):
    """Each kind is written once and then copied, since trimming the trail after every entry takes minutes."""
    with door.store.transaction() as connection:
        for event, reason in (("accepted", "match"), ("rejected", "mismatch"), ("rejected", "no_head_turn")):
            door.store.audit.record(Record(event, "person 1", reason, 0.5, "front", "claim"))
            _, *entry = connection.execute("SELECT * FROM log ORDER BY id DESC").fetchone()
            connection.executemany(f"INSERT INTO log VALUES (NULL{', ?' * len(entry)})", [entry] * (each - 1))


def flood(url, token, verify, requests_in_turn):
    def keep_asking(number):
        method, path = requests_in_turn[number % len(requests_in_turn)].split()
        while True:
            with suppress(requests.RequestException), Client(url, token, verify) as client:
                client.log_in("a wrong guess") if path == "/login" else client.request(method, path)

    with ThreadPoolExecutor(FLOODERS) as pool:
        list(pool.map(keep_asking, range(FLOODERS)))


@contextmanager
def flooded(web, token, *requests_in_turn):
    arguments = (web.url, token, str(web.store) + ".pem", requests_in_turn)
    flooder = multiprocessing.get_context("spawn").Process(target=flood, args=arguments)
    flooder.start()
    time.sleep(3)
    yield
    flooder.kill()
    flooder.join()


def usage(running, meanwhile=lambda: time.sleep(0.1)):
    """Of the door and its page together: the share of a core, and megabytes."""

    def figures():
        return [process_figures(pid) for pid in (running.process.pid, *getattr(running, "page_processes", list)())]

    before, end = figures(), time.monotonic() + WATCHED_SECONDS
    while time.monotonic() < end:
        meanwhile()
    after = figures()
    used = sum(one.cpu_seconds for one in after) - sum(one.cpu_seconds for one in before)
    return f"{used / WATCHED_SECONDS:.1%}", f"{sum(one.megabytes for one in after):.1f}"


def claims(running):
    taken = sorted(1000 * seconds(lambda: running.claim(name="ada")["accepted"] or 1 / 0) for _ in range(CLAIMS))
    return round(median(taken)), round(taken[-1])


def measure(folder, model, pictures, people, entries):
    folder.mkdir()
    with edgeface.Verifier(model, folder / "people.db") as door:
        door.enroll("ada", pictures[:5])
        add_strangers(door, people - 1, samples=5)
        fill_log(door, entries)
    title = f"{people} people, {3 * entries} decisions in the log"
    with MjpegServer(standing(read_image(pictures[6]))) as camera:
        with door_with_page(folder, model, camera.url, host="0.0.0.0") as web:
            token, verify = web.credentials.new_token()[1], f"{web.store}.pem"
            requests.packages.urllib3.disable_warnings()
            with table(f"The page's cost: {title}", "State", "CPU", "MB") as row:
                row("nobody has come", *usage(web))
                first = seconds(lambda: Client(web.url, token, verify=False).get("/api/status"))
                wait_for(lambda: not web.page_processes())
                row("they have left", *usage(web))
                admin, api = web.admin(verify=verify), Client(web.url, token, verify)
                admin.get("/camera.jpg")
                row("watching Live", *usage(web, lambda: admin.get("/camera.jpg")))
            with table(f"Answers: {title}", "Request", "ms, median of 5") as row:
                row("the first, which starts the process", round(1000 * first))
                for client, request in [*((admin, f"GET {path}") for path in PATHS), *((api, one) for one in API)]:
                    method, path = request.split(maxsplit=1)
                    taken = [seconds(lambda: client.request(method, path).raise_for_status()) for _ in range(5)]  # noqa: B023
                    row(request, round(1000 * median(taken)))
            with table(f"A claim: {title}", "Meanwhile", "Median ms", "Worst ms") as row:
                row("nothing", *claims(web))
                with flooded(web, None, "POST /login", "GET /api/status"):
                    row("strangers flood the login", *claims(web))
                with flooded(web, token, "GET /api/people", "GET /api/log", "GET /api/camera.jpg", "POST /api/unlock"):
                    row("a token floods the API", *claims(web))
                with flooded(web, token, "POST /api/backup"):
                    row("a token floods with backups", *claims(web))
        web.config.write_text(web.config.read_text().partition("[web]")[0])
        with RunningDoor(web.config) as plain, table(f"With no [web]: {title}", "CPU", "MB") as row:
            row(*usage(plain))


if __name__ == "__main__":
    with workshop() as work:
        for size, logged in ((60, 100), (10_000, KEPT)):
            measure(work / str(size), work / "compact.onnx", data_set("orl")["s2"], size, logged)
