"""Count aarch64 instructions a frame on an emulated Cortex-A72: python -m tests.benchmarks.arm ARM_PYTHON

Set QEMU_BIN and QEMU_PLUGIN first, as docs/speed.md shows. The plugin prints its count at each getppid().
"""

import os
import subprocess
import sys
from pathlib import Path

import cv2

from edgeface import Verifier
from edgeface_runtime.media.images import read_image
from tests.benchmarks.peers import OpenCv, write_plain_sface
from tests.shared import DATA, ROOT, data_set, frames_of


def guest(folder):
    cv2.setNumThreads(1)
    people = data_set("caltech")
    fresh, clip = [read_image(paths[-1]) for paths in people.values()], frames_of(DATA / "clips" / "b" / "please.mkv")
    compact, neural = (Verifier(folder / f"{kind}.onnx", folder / "people.db") for kind in ("compact", "neural"))
    peer = OpenCv(folder / "sface.onnx")
    for label, frames, work in (
        ("OpenCV, fresh", fresh[:3], lambda frames: [peer(frame) for frame in frames]),
        ("compact, fresh", fresh, lambda frames: [compact.verify("c01", frame) for frame in frames]),
        ("compact, follow", clip, lambda frames: list(compact.follow("c01", frames))),
        ("neural, fresh", fresh[1:4], lambda frames: [neural.verify("c01", frame) for frame in frames]),
    ):
        work(frames[:1])
        os.getppid()
        work(frames)
        os.getppid()
        print(f"{label}\t{len(frames)}", flush=True)


def host(python):
    from tests.benchmarks.common import table, workshop

    with workshop() as folder:
        write_plain_sface(folder / "sface.onnx")
        with Verifier(folder / "neural.onnx", folder / "people.db") as door:
            door.enroll("c01", data_set("caltech")["c01"][:5])
        environment = os.environ | {"PYTHONPATH": f"{ROOT}:{ROOT / 'runtime'}", "OPENBLAS_NUM_THREADS": "1"}
        command = [python, "-m", "tests.benchmarks.arm", "--guest", folder]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    work = [line.split("\t") for line in done.stdout.splitlines()]
    counts = [int(line.split()[1]) for line in done.stderr.splitlines() if line.startswith("insns ")][-2 * len(work) :][
        1::2
    ]
    each = [count / int(frames) / 1e6 for (_, frames), count in zip(work, counts, strict=True)]
    with table("aarch64 instructions", "Work", "Millions a frame", "Ratio") as row:
        for (label, _), millions in zip(work, each, strict=True):
            row(label, millions, f"{each[0] / millions:.1f}x")


if __name__ == "__main__":
    guest(Path(sys.argv[2])) if sys.argv[1] == "--guest" else host(sys.argv[1])
