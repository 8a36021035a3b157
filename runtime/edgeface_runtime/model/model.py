"""A model file, running: aligned faces to vectors, and vectors to scores."""

from __future__ import annotations

import os
from typing import NamedTuple

import numpy as np

from edgeface_runtime.common.arrays import Array
from edgeface_runtime.common.errors import EdgefaceError, ModelError
from edgeface_runtime.common.files import PathLike
from edgeface_runtime.model.properties import SEEN_KEY, read_format, read_metadata
from edgeface_runtime.model.seal import SEAL_KEY, seal_of
from edgeface_runtime.model.session import empty_inputs, open_session
from edgeface_runtime.model.stage import Stage, stages_of

#: Bounds the memory of one call.
_PAIRS_A_CALL = 1 << 20


class Embedded(NamedTuple):
    """One stage's work on a batch of pictures."""

    #: The other stages' columns are zero.
    vectors: Array
    #: One column for each template, if any were given.
    scores: Array | None
    #: From 0 to 1, if the model gives it and this is its first stage.
    confidence: Array | None


class Model:
    """Threads may share one."""

    def __init__(self, source: PathLike | bytes, threads: int = 1, provider: str = "cpu") -> None:
        self.label = "the model" if isinstance(source, bytes) else os.fspath(source)
        if not isinstance(source, bytes) and not os.path.isfile(source):
            raise ModelError(f"{self.label}: no such model file; make one with `edgeface export -o FILE`")
        content = source if isinstance(source, bytes) else self.label
        try:
            self._session = open_session(content, threads, provider)
            properties = self._session.get_modelmeta().custom_metadata_map
            is_intact = SEAL_KEY not in properties or properties[SEAL_KEY] == seal_of(content)
        except EdgefaceError:
            raise
        except Exception:  # onnxruntime's errors share no base class.
            raise ModelError(f"{self.label}: cannot be loaded; it is cut short, unreadable or not ONNX") from None
        self.format = read_format(properties, self.label)
        self.metadata = read_metadata(properties, self.label)
        if not is_intact:
            raise ModelError(f"{self.label}: the model file is damaged or was changed; copy or export it again")
        self.stages = stages_of(self.metadata)
        #: The stage that follows a face from frame to frame.
        self.cheapest = self.stages[0]
        #: The stage that judges every face.
        self.best = self.stages[-1]
        #: The length of a vector, which has the columns of every stage.
        self.size = int(self.best.columns.stop)
        self.fingerprint = "+".join(stage.fingerprint for stage in self.stages)
        self._empty_inputs = empty_inputs(self._session)
        self.inputs = self._empty_inputs.keys()
        if any(stage.input not in self.inputs for stage in self.stages):
            raise ModelError(f"{self.label}: the model's metadata is damaged (an input is unknown); export it again")

    @property
    def training_pictures(self) -> set[str]:
        """Short hashes of the pictures that shaped the model."""
        properties = self._session.get_modelmeta().custom_metadata_map
        return set(properties.get(SEEN_KEY, "").split())

    def run(self, outputs: list[str], inputs: dict[str, Array]) -> list[Array]:
        try:
            results: list[Array] = self._session.run(outputs, self._empty_inputs | inputs)
        except Exception as error:
            raise ModelError(f"{self.label}: the model failed to run ({' '.join(str(error).split())})") from None
        return results

    def embed(self, stage: Stage, pictures: Array, templates: Array | None = None) -> Embedded:
        """For aligned pictures, in one call of the graph."""
        inputs, names = {stage.input: pictures}, ["vectors"]
        if templates is not None:
            inputs["templates"] = templates
            names += ["scores", "expert_scores"]
        if stage is self.cheapest and self.metadata.least_confidence:
            names.append("confidence")
        outputs = dict(zip(names, self.run(names, inputs), strict=True))
        scores = None if templates is None else stage.select(outputs["scores"], outputs["expert_scores"])
        return Embedded(outputs["vectors"], scores, outputs.get("confidence"))

    def compare(self, probes: Array, templates: Array) -> tuple[Array, Array]:
        """The fused scores, N x M, and each expert's, N x E x M."""
        step = max(1, _PAIRS_A_CALL // max(len(templates), self.size))
        bands = [
            self.run(["scores", "expert_scores"], {"probes": probes[start : start + step], "templates": templates})
            for start in range(0, len(probes), step)
        ]
        fused, by_expert = bands[0] if len(bands) == 1 else map(np.concatenate, zip(*bands, strict=True))
        return fused, by_expert

    def scores(self, stage: Stage, probes: Array, templates: Array) -> Array:
        """One stage's scores, N x M."""
        return stage.select(*self.compare(probes, templates))
