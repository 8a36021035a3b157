"""A hands-free door under claims, camera drops and broker restarts: python -m tests.benchmarks.soak [FRAMES]"""

import sys
import time

import cv2

from edgeface import Verifier
from tests.benchmarks.common import table, workshop
from tests.running import RunningDoor
from tests.servers import MjpegServer, mosquitto, process_figures, wait_for
from tests.shared import DATA, frames_of

if __name__ == "__main__":
    total, gif = int((sys.argv[1:] or [100_000])[0]), DATA / "scenes" / "turns-head.gif"
    turn = frames_of(gif)
    empty = [cv2.add(turn[0] * 0, (level,) * 4) for level in (90, 91)]
    scene = [frame for frame in turn + turn[::-1] for _ in range(4)] * 2 + empty * 400
    with workshop() as folder, MjpegServer(scene, fps=500) as camera, mosquitto(folder) as broker:
        with Verifier(folder / "compact.onnx", folder / "people.db") as door:
            door.enroll("ada", gif)
        (folder / "door.toml").write_text(
            f'model = "compact.onnx"\nstore = "people.db"\ncamera = "{camera.url}"\nmode = "hands-free"\ntimeout = 2\n'
            f'[relay]\npin = 17\nactive_high = true\nseconds = 0.1\n[hook]\ncommand = ["true"]\n'
            f'[mqtt]\nhost = "127.0.0.1"\nport = {broker.port}\ntls = false\n'
        )
        with (
            table(
                "Soak", "Frames", "Camera drops", "Broker restarts", "Decisions", "MB", "Descriptors", "Threads"
            ) as row,
            RunningDoor(folder / "door.toml") as running,
        ):
            for part in range(1, 21):
                wait_for(lambda part=part: camera.sent >= total * (part - 0.5) / 20, 600)
                camera.hang_up()
                broker.restart()
                running.claim(name="ada")
                wait_for(lambda part=part: camera.sent >= total * part / 20, 600)
                if part % 4 == 0 or part == 1:
                    # The least of several looks, since a pulse or a hook holds a thread or a pipe for a moment.
                    looks = [time.sleep(0.1) or process_figures(running.process.pid) for _ in range(10)]
                    figures = [
                        round(min(getattr(look, key) for look in looks))
                        for key in ("megabytes", "descriptors", "threads")
                    ]
                    row(
                        camera.sent,
                        part,
                        part,
                        len(running.events("accepted") + running.events("rejected")),
                        *figures,
                    )
