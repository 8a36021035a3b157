"""The optional neural expert: SFace from its hub, or the user's own embedder."""

from __future__ import annotations

import hashlib
import logging
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import spox
import spox.opset.ai.onnx.v17 as op
from onnx import numpy_helper
from spox import Var

from edgeface_export.common.workers import in_threads
from edgeface_export.experts.expert import fingerprint
from edgeface_export.graph import sface
from edgeface_export.graph.assemble import ARCFACE_INPUT
from edgeface_export.graph.embedder import plain_graph
from edgeface_export.graph.ops import as_float, floats, ints
from edgeface_runtime.common.arrays import Array, unit
from edgeface_runtime.common.errors import EdgefaceError, ModelError
from edgeface_runtime.common.files import PathLike
from edgeface_runtime.model.metadata import ExpertInfo
from edgeface_runtime.model.session import open_session
from edgeface_runtime.vision.alignment import ARCFACE

SFACE_REPO, SFACE_FILE = "opencv/face_recognition_sface", "face_recognition_sface_2021dec_int8bq.onnx"
SFACE_SHA256 = "fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee"
_HUB_SECONDS = 5
#: The name of the expert, and of its stage.
_NAME = "neural"


@dataclass(frozen=True)
class Scaling:
    """The embedder takes (pixel - mean) / std, with pixels from 0 to 255. The defaults are SFace's."""

    mean: float = 0.0
    std: float = 1.0
    bgr: bool = False

    def __post_init__(self) -> None:
        if not (np.isfinite([self.mean, self.std]).all() and self.std > 0):
            raise EdgefaceError("the embedder's mean must be a number, and its std a positive one")


def _is_sface(path: Path) -> bool:
    return hashlib.sha256(path.read_bytes()).hexdigest() == SFACE_SHA256


def fetch_sface() -> Path:
    """SFace from the hub client's cache, or else from the hub. Its hash is checked either way."""
    import huggingface_hub as hub

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    by_hand = f"download {SFACE_FILE} from huggingface.co/{SFACE_REPO} and give that file in place of `sface`"
    path = hub.try_to_load_from_cache(SFACE_REPO, SFACE_FILE)
    if not isinstance(path, str):
        try:
            # Asked first, because the download itself retries a dead connection for minutes.
            hub.get_session().head(hub.hf_hub_url(SFACE_REPO, SFACE_FILE), timeout=_HUB_SECONDS)
            path = hub.hf_hub_download(SFACE_REPO, SFACE_FILE, token=False)
        except Exception as error:  # The client's HTTP library, and so its errors, change between releases.
            raise ModelError(f"cannot get SFace from its hub ({type(error).__name__}); {by_hand}") from None
    if not _is_sface(Path(path)):
        raise ModelError(f"{path} does not have SFace's SHA-256; delete it, or {by_hand}")
    return Path(path)


def _test_card() -> Array:
    y, x, colour = np.mgrid[: ARCFACE.height, : ARCFACE.width, :3]
    return np.asarray(128 + 60 * np.sin(x / 7 + colour) + 60 * np.cos(x * y / 500), np.uint8)


class Embedder:
    def __init__(self, source: PathLike, scaling: Scaling | None = None) -> None:
        path = fetch_sface() if source == "sface" else Path(source)
        if not os.path.isfile(path):
            raise ModelError(f"{path}: no such file; an embedder is `sface` or an ONNX file")
        self.scaling = scaling or Scaling()
        try:
            self._original = original = onnx.load(path, format="protobuf")
            self._model = plain_graph(original)
            self._session = self._open_alone()
            #: The answer to a fixed picture. It tells SFace, in any of its files, from other embedders.
            self.signature = unit(self.vector(_test_card()))
        except Exception as error:  # onnx, spox and onnxruntime each have their own.
            cause = " ".join(str(error).split())[:200]
            raise ModelError(f"{path}: not an ONNX embedder with one 1x3x112x112 float input ({cause})") from None
        if not (np.isfinite(self.signature).all() and self.signature.any() and len(self.signature) > 1):
            raise ModelError(f"{path}: the embedder gives no usable vector")
        self._is_sface = _is_sface(path)
        self.arrays = {tensor.name: numpy_helper.to_array(tensor) for tensor in original.graph.initializer}
        self.arrays["/scaling"] = np.array([self.scaling.mean, self.scaling.std, self.scaling.bgr], np.float64)
        self.arrays["/nodes"] = np.frombuffer(b"".join(n.SerializeToString() for n in original.graph.node), np.uint8)

    def _open_alone(self) -> Any:
        batch = spox.argument(spox.Tensor(np.uint8, (1, *ARCFACE.shape)))
        alone = spox.build({"picture": batch}, {"vector": self.graph(batch)})
        alone.ir_version = self._model.ir_version
        return open_session(alone.SerializeToString())

    def vector(self, picture: Array) -> Array:
        """Of one aligned RGB picture, at the embedder's own length."""
        vector: Array = self._session.run(None, {"picture": picture[None]})[0][0]
        return vector

    def vectors(self, pictures: Array) -> Array:
        return np.array(list(in_threads(self.vector, pictures)))

    @property
    def fingerprint(self) -> str:
        return fingerprint(_NAME, self.arrays, aligned=False)

    def plain(self) -> onnx.ModelProto:
        """Its own operators, with float32 weights."""
        return plain_graph(self._original, tuned=False)

    def info(self, aligned: bool, common: tuple[float, ...]) -> ExpertInfo:
        """Its entry in the model's metadata. It is a stage of its own, and no part of the fusion."""
        return ExpertInfo(
            name=_NAME,
            size=len(self.signature),
            weight=0.0,
            fingerprint=fingerprint(_NAME, self.arrays, aligned),
            stage=_NAME,
            input=ARCFACE_INPUT,
            alignment="arcface",
            common=common,
        )

    def graph(self, picture: Var) -> Var:
        (vector,) = spox.inline(self._model)(self._scaled(picture)).values()
        return op.reshape(vector, ints(1, -1))

    def fastest_graph(self, picture: Var) -> Var:
        """On a processor. Only SFace is known to bear whole numbers."""
        return sface.quantised(self.plain(), self._scaled(picture)) if self._is_sface else self.graph(picture)

    def _scaled(self, picture: Var) -> Var:
        batch_of_one = op.reshape(picture, ints(1, *ARCFACE.shape))
        pixels = as_float(op.transpose(batch_of_one, perm=[0, 3, 1, 2]))
        if self.scaling.bgr:
            pixels = op.gather(pixels, ints(2, 1, 0), axis=1)
        return op.div(op.sub(pixels, floats(self.scaling.mean)), floats(self.scaling.std))
