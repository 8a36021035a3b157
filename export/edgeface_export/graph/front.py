"""The fixed front ends that experts share. The trainer runs the same nodes that it exports."""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
import spox
from spox import Var

from edgeface_export.common.workers import in_threads
from edgeface_export.graph.equalise import equalise
from edgeface_export.graph.ops import build
from edgeface_export.graph.texture import texture
from edgeface_runtime.common.arrays import Array
from edgeface_runtime.model.session import open_session
from edgeface_runtime.vision.alignment import PAPERS

_BATCH = 8
#: Reduced experts see every second row and column of the crop.
REDUCED_STEP = 2


class NetworkOutputs(NamedTuple):
    vectors: Var
    #: The logits of a mask or sunglasses.
    covered: Var
    #: Each vector's length as a share of the usual one, up to 1.
    fullness: Var


class Front:
    """Each front end enters the graph once, and only if an expert asks for it."""

    def __init__(self, crops: Var) -> None:
        self.crops = crops
        self._equalised: dict[int, Var] = {}
        #: The compact network's outputs, which give both its vector and the confidence.
        self.network: NetworkOutputs | None = None

    def equalised(self, step: int = 1) -> Var:
        if step not in self._equalised:
            self._equalised[step] = equalise(self.crops, step)
        return self._equalised[step]

    @cached_property
    def texture(self) -> Var:
        return texture(self.crops)


class CropGraph:
    """Runs a graph from crops to one output over many crops, on every core."""

    def __init__(self, output: Callable[[Front], Var]) -> None:
        crops = spox.argument(spox.Tensor(np.uint8, ("N", PAPERS.height, PAPERS.width)))
        self._session: Any = open_session(build({"crop": crops}, {"out": output(Front(crops))}).SerializeToString())

    def __call__(self, crops: Array, rows: Array | None = None) -> Array:
        chosen = np.arange(len(crops)) if rows is None else rows
        first = self._session.run(None, {"crop": crops[:1]})[0]
        out: Array = np.empty((len(chosen), *first.shape[1:]), first.dtype)

        def run(start: int) -> None:
            batch = slice(start, start + _BATCH)
            out[batch] = self._session.run(None, {"crop": crops[chosen[batch]]})[0]

        list(in_threads(run, range(0, len(chosen), _BATCH)))
        return out


@cache
def equaliser(step: int = 1) -> CropGraph:
    return CropGraph(lambda front: front.equalised(step))


@cache
def texturer() -> CropGraph:
    return CropGraph(lambda front: front.texture)
