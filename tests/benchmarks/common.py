"""What the benchmarks share."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from tabulate import tabulate

import edgeface
from edgeface_runtime.store.samples import Sample
from tests.shared import SFACE


@contextmanager
def workshop():
    """A temporary folder with the starters as compact.onnx and light.onnx, and the first with SFace as neural.onnx."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for recipe in ("compact", "light"):
            edgeface.export(None, folder / f"{recipe}.onnx", recipe=recipe)
        edgeface.export(None, folder / "neural.onnx", neural=SFACE)
        yield folder


def add_strangers(door, count, samples=1):
    """Fill a store with people made of random vectors."""
    rng = np.random.default_rng(0)
    with door.store.transaction():
        for number in range(count):
            vectors = rng.normal(0, 0.06, (samples, door.model.size))
            made = [Sample(f"{number}/{i}", "640x480", vector) for i, vector in enumerate(vectors)]
            door.store.people.add(f"person {number}", door.model.stages, made, None)


@contextmanager
def table(title, *columns):
    """Yields the function that adds a row. The table is printed, in Markdown, when the block ends."""
    rows = []
    try:
        yield lambda *cells: rows.append([f"{cell:.2f}" if isinstance(cell, float) else cell for cell in cells])
    finally:
        print(f"\n{title}\n\n{tabulate(rows, columns, 'github', disable_numparse=True)}", flush=True)
