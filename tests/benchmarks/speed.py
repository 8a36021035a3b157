"""Time every feature: python -m tests.benchmarks.speed [frames] [experts] [api] [cli] [serve] [train]

Everything runs on one thread, except training. Run nothing else beside it.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import compileall
import json
import platform
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
from msgspec.structs import replace

from edgeface import Verifier
from edgeface_export.experts.weights import Weights
from edgeface_export.training.model_file import model_bytes
from edgeface_runtime.media.images import read_image
from edgeface_runtime.model.model import Model
from edgeface_runtime.vision.embedding import detector_of, pictures_for, without_frame
from tests.benchmarks.common import add_strangers, table, workshop
from tests.benchmarks.frames import frames
from tests.benchmarks.timing import CALTECH, enrolled, mean_ms, raced, widened
from tests.servers import MjpegServer, process_figures
from tests.shared import DATA, ROOT, SFACE, frames_of

EDGEFACE = str(Path(sys.executable).with_name("edgeface"))


def experts(folder):
    """The network alone is timed inside a model that has no other expert."""
    starter = Weights.starter("compact")
    alone = Model(model_bytes(Weights([starter.network], replace(starter.about, fusion=(1.0,)))))
    compact, neural = Model(folder / "compact.onnx"), Model(folder / "neural.onnx")
    stages = {"the network": (alone, alone.best), "compact": (compact, compact.best), "SFace": (neural, neural.best)}
    found = [detector_of(compact).nearest(read_image(paths[0])) for paths in CALTECH.values()]
    faces = [without_frame(neural, face) for face in found] * 20  # Their views are cut, so that cutting is not timed.
    work = [lambda face, m=model, s=stage: m.embed(s, pictures_for(s, face)) for model, stage in stages.values()]
    costs = raced(work, faces)
    with table("An aligned face to its vector", "Experts", "ms", "SFace costs") as row:
        for label, cost in zip(stages, costs, strict=True):
            row(label, cost, f"{costs[-1] / cost:.0f}x")


def big_photo(folder):
    path = folder / "photo.jpg"
    cv2.imwrite(str(path), widened(read_image(CALTECH["c01"][6]), (4000, 3000)))
    return path


def api(folder):
    few, many = (enrolled(folder, "compact", list(CALTECH)[:10], store) for store in ("few.db", "many.db"))
    add_strangers(many, 9990)
    images = [read_image(path) for paths in list(CALTECH.values())[:10] for path in paths[5:]]
    with table("Python API", "Work", "ms") as row:
        small, large = raced([few.identify, many.identify], images)
        row("identify among 10", small)
        row(f"identify among 10,000 ({large / small:.2f}x)", large)
        row("match among 10", mean_ms(few.match, images))
        row("verify a 640x480 JPEG", mean_ms(lambda path: few.verify("c01", path), CALTECH["c01"]))
        row("verify a 12-megapixel JPEG", mean_ms(lambda path: few.verify("c01", path), [big_photo(folder)] * 10))
        for label, door in (("10", few), ("10,000", many)):
            cost = mean_ms(lambda name, door=door: door.enroll(name, CALTECH[name][:5], force=True), list(CALTECH)[10:])
            row(f"enroll 5 pictures beside {label} people", cost)
        for count in (50, 500):
            views = [np.roll(images[0], divmod(shift, 25), (0, 1)) for shift in range(count)]
            row(f"enroll {count} arrays at once", mean_ms(lambda views: many.enroll("c01", views), [views]))
        row("calibrate on 26 people", mean_ms(lambda _: few.calibrate(), range(5)))
        clip = DATA / "clips" / "b" / "milk.mkv"
        row("enroll from a clip of 51 frames", mean_ms(lambda _: few.enroll("b", clip), range(3)))
        row("attempt on a clip, no liveness", mean_ms(lambda _: few.attempt("b", clip, liveness=False), range(5)))
        row(
            "open a Verifier", mean_ms(lambda _: Verifier(folder / "compact.onnx", folder / "few.db").close(), range(5))
        )


def cli(folder):
    for package in ("edgeface", "runtime"):  # As pip does, but not for an editable install.
        compileall.compile_dir(ROOT / package, quiet=2)
    for model, store, extra in (("compact", "cli.db", 0), ("neural", "cli.db", 0), ("compact", "long.db", 9990)):
        with enrolled(folder, model, list(CALTECH)[:10], store) as door:
            add_strangers(door, extra)

    def command(*arguments, model="compact", store="cli.db"):
        return [EDGEFACE, *arguments, "--model", folder / f"{model}.onnx", "--store", folder / store]

    def runner(arguments):
        return lambda _: subprocess.run(arguments, capture_output=True, check=True)

    photo = CALTECH["c01"][6]
    commands = {
        "import numpy, cv2, onnxruntime": [sys.executable, "-c", "import numpy, cv2, onnxruntime"],
        "verify a 640x480 photo": command("verify", "c01", photo),
        "verify a 12-megapixel photo": command("verify", "c01", big_photo(folder)),
        "verify, neural model": command("verify", "c01", photo, model="neural"),
        "identify among 10": command("identify", photo),
        "identify among 10,000": command("identify", photo, store="long.db"),
        "enroll 5 pictures": command("enroll", "c01", *CALTECH["c01"][:5]),
        "calibrate": command("calibrate"),
        "list": command("list"),
        "info": command("info"),
        "doctor on a clip": command("doctor", DATA / "clips" / "b" / "milk.mkv"),
        "store backup": command("store", "backup", folder / "copy.db"),
        "store log": command("store", "log"),
    }
    costs = raced([runner(arguments) for arguments in commands.values()], list(range(9)), rounds=3)
    with table("Command line, whole process", "Command", "ms", "Against the imports") as row:
        for label, cost in zip(commands, costs, strict=True):
            row(label, round(cost), f"{cost / costs[0]:.2f}x")


def load_of(arguments, seconds=15, then=None):
    """Percent of a core once started, and peak megabytes."""
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL) as process:
        try:
            time.sleep(3)
            before = process_figures(process.pid).cpu_seconds
            time.sleep(seconds)
            used = process_figures(process.pid).cpu_seconds - before
            extra = then() if then else None
            return 100 * used / seconds, process_figures(process.pid).peak_megabytes, extra
        finally:
            process.terminate()


def serve(folder):
    clip = frames_of(DATA / "clips" / "b" / "milk.mkv")
    with Verifier(folder / "neural.onnx", folder / "serve.db") as door:
        door.enroll("b", clip[::10])
    rng, wall = np.random.default_rng(0), cv2.resize(clip[0][:180, 400:], (640, 480))
    empty = [np.clip(wall + rng.normal(0, 3, wall.shape), 0, 255).astype(np.uint8) for _ in range(10)]

    def claim(_):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(folder / "serve.db.claims"))
            connection.sendall(b'{"name": "b"}\n')
            assert json.loads(connection.makefile().readline())["accepted"]

    def claims():
        return round(mean_ms(claim, range(10)))

    with table("serve, 640x480 MJPEG at 10 fps", "Scene", "% of a core", "Peak MB", "ms from claim to answer") as row:
        for label, kind, scene, settings, then in (
            ("empty, hands-free", "compact", empty, 'mode = "hands-free"', None),
            ("a face in view, hands-free", "compact", clip, 'mode = "hands-free"', None),
            ("claims, no liveness", "compact", clip, "liveness = false", claims),
            ("the same, neural", "neural", clip, "liveness = false", claims),
        ):
            with MjpegServer(scene, fps=10) as camera:
                (folder / "door.toml").write_text(
                    f'model = "{kind}.onnx"\nstore = "serve.db"\ncamera = "{camera.url}"\n{settings}'
                )
                load, peak, answer = load_of([EDGEFACE, "serve", "--config", folder / "door.toml"], then=then)
            row(label, load, round(peak), answer or "")


def train(folder):
    environment = {key: value for key, value in os.environ.items() if key != "OPENBLAS_NUM_THREADS"}
    out, compact, tenth = folder / "out.onnx", folder / "compact.onnx", folder / "tenth"
    for person in sorted((DATA / "lfw").iterdir())[::10]:
        shutil.copytree(person, tenth / person.name, copy_function=os.symlink)
    badges = folder / "badges.csv"
    badges.write_text("name,badges\n" + "".join(f"person {number},{number}\n" for number in range(10_000)))

    def distill(faces, steps):
        return ["distill", faces, "--teacher", SFACE, "--steps", str(steps), "-o", folder / "network.npz"]

    def store_import(people):
        return ["store", "import", people, "--model", compact, "--store", folder / f"{people.stem}.db"]

    with table("Workstation, every core", "Command", "Seconds", "Peak MB") as row:
        for label, arguments in {
            "export": ["export", "-o", out],
            "train on orl": ["train", DATA / "orl", "-o", out],
            "train on a tenth of lfw, papers": ["train", tenth, "-o", out, "--recipe", "papers"],
            "train on lfw, papers": ["train", DATA / "lfw", "-o", out, "--recipe", "papers"],
            "train on lfw": ["train", DATA / "lfw", "-o", out],
            "evaluate on caltech, with a report": [
                "evaluate",
                compact,
                DATA / "caltech",
                "--report",
                folder / "report.html",
            ],
            "evaluate on lfw": ["evaluate", compact, DATA / "lfw"],
            "evaluate on a tenth of lfw, neural": ["evaluate", folder / "neural.onnx", tenth],
            "distill on orl, 32 steps": distill(DATA / "orl", 32),
            "distill on a tenth of lfw, 32 steps": distill(tenth, 32),
            "store import of orl": store_import(DATA / "orl"),
            "store import of lfw": store_import(DATA / "lfw"),
            "store import of 10,000 badges from a CSV file": store_import(badges),
        }.items():
            start, peak = time.perf_counter(), 0
            quiet = subprocess.DEVNULL
            with subprocess.Popen([EDGEFACE, *arguments], env=environment, stdout=quiet, stderr=quiet) as process:
                while process.poll() is None:
                    with suppress(KeyError, OSError):  # It may have just ended.
                        peak = process_figures(process.pid).peak_megabytes
                    time.sleep(0.1)
            assert process.returncode == 0 or (arguments[0], process.returncode) == ("store", 2)  # Some are refused.
            row(label, round(time.perf_counter() - start), round(peak))


if __name__ == "__main__":
    import onnxruntime

    cv2.setNumThreads(1)
    print(f"{platform.machine()}, onnxruntime {onnxruntime.__version__}, OpenCV {cv2.__version__}")
    with workshop() as place:
        for part in (frames, experts, api, cli, serve, train):
            if part.__name__ in (sys.argv[1:] or [part.__name__]):
                part(place)
