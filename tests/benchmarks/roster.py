"""What a roster of 10,000 people costs, with three real doors on mosquitto:  python -m tests.benchmarks.roster"""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np

import edgeface
from edgeface_runtime.door.roster.keys import make_keys
from edgeface_runtime.store.store import Store
from tests.benchmarks.common import add_strangers, table, workshop
from tests.rosters import Site, tapped
from tests.scenes import standing
from tests.servers import MjpegServer, mosquitto, process_figures, wait_for
from tests.stores import query

FOLLOWERS = ("back", "side")
REPEATS = 5


def seconds_until(condition):
    start = time.perf_counter()
    wait_for(condition, 300)
    return time.perf_counter() - start


def are_up_to_date(site):
    return [one["up_to_date"] for one in site.roster("front")["followers"]] == [True] * len(FOLLOWERS)


def measure(folder, model, count, camera, row):
    make_keys(folder / "keys")
    with ExitStack() as stack:
        site = Site(folder, stack.enter_context(mosquitto(folder)), model, camera.url)
        front = stack.enter_context(edgeface.Verifier(model, site.store("front")))
        add_strangers(front, count, samples=5)
        tap = stack.enter_context(tapped(site.broker))
        start = time.perf_counter()
        doors = [stack.enter_context(site.door(name)) for name in ("front", *FOLLOWERS)]
        wait_for(lambda: are_up_to_date(site), 300)
        first = time.perf_counter() - start
        stores = [stack.enter_context(Store(site.store(name))) for name in FOLLOWERS]

        def published(work):
            """What the work returns, and the kilobytes that every door together sent to the broker meanwhile."""
            time.sleep(1)
            tap.messages.clear()
            result = work()
            time.sleep(1)
            wait_for(lambda: are_up_to_date(site))
            return result, sum(len(payload) for _, payload in tap.messages) / 1000

        def change(act, has_arrived):
            start = time.time()
            with ThreadPoolExecutor(1) as pool:
                arrival = pool.submit(seconds_until, lambda: all(map(has_arrived, stores)))
                call, answering = seconds_until(act), arrival.result()
            newest = "SELECT max(time) FROM log WHERE event IN ('edited', 'removed')"
            return call, max(query(site.store(name), newest)[0][0] for name in FOLLOWERS) - start, answering

        def suspend(name):
            return change(
                lambda: front.edit(name, suspended=True), lambda one: one.people.standing(name).rules.suspended
            )

        def remove(name, erase=False):
            return change(lambda: front.remove(name, erase=erase), lambda one: not one.people.find(name))

        record = max(len(payload) for topic, payload in tap.messages if "/people/" in topic)
        row(count, f"start three doors and copy the list, at {record / 1000:.1f} kB a record", "", "", first, "")
        names = (f"person {number}" for number in range(count))
        for work, act in (("suspend", suspend), ("remove", remove), ("erase", lambda name: remove(name, True))):
            runs = [published(lambda act=act: act(next(names))) for _ in range(REPEATS)]
            row(count, work, *np.max([seconds for seconds, _ in runs], axis=0).tolist(), max(size for _, size in runs))
        site.broker.restart()
        row(count, "remove, just after the broker lost everything", *remove(next(names)), "")
        peaks = ", ".join(f"{process_figures(door.process.pid).peak_megabytes:.0f}" for door in doors)
        print(f"{count} people: peak MB of the source and its followers: {peaks}")


def main():
    columns = (
        "People",
        "Work",
        "Seconds in the call",
        "From its start until both followers have it",
        "Until both answer again",
        "kB published",
    )
    empty_view = MjpegServer(standing(np.full((112, 92), 90, np.uint8)), fps=5)
    with workshop() as folder, empty_view as camera, table(f"The roster; the worst of {REPEATS}", *columns) as row:
        for count in (60, 10_000):
            (folder / str(count)).mkdir()
            measure(folder / str(count), folder / "compact.onnx", count, camera, row)


if __name__ == "__main__":
    main()
