"""What the benchmarks share."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import edgeface
from edgeface_runtime.store import people
from edgeface_runtime.store.people import Sample
from tests.shared import SFACE


@contextmanager
def workshop():
    """A temporary folder with the starter as light.onnx and, with SFace, as neural.onnx."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        edgeface.export(None, folder / "light.onnx")
        edgeface.export(None, folder / "neural.onnx", neural=SFACE)
        yield folder


def add_strangers(door, count, samples=1):
    """Fill a store with people made of random vectors."""
    rng = np.random.default_rng(0)
    with door.database.writing():
        for number in range(count):
            vectors = rng.normal(0, 0.06, (samples, door.model.size))
            made = [Sample(str(i), "640x480", vector) for i, vector in enumerate(vectors)]
            people.add(door.database, f"person {number}", door.model.stages, made, None)


def row(*cells):
    print(
        "| " + " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def heading(title, *columns):
    print(f"\n{title}\n")
    row(*columns)
    row(*["---"] * len(columns))
