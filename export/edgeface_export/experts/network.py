"""The compact network as an expert. `edgeface distill` trains it; the other experts are fitted around it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import spox.opset.ai.onnx.v17 as op
from spox import Var

from edgeface_export.experts import cohort
from edgeface_export.experts.expert import Expert
from edgeface_export.graph import network
from edgeface_export.graph.front import CropGraph, Front, NetworkOutputs
from edgeface_export.graph.integers import linear
from edgeface_export.graph.ops import floats, ints, unit_rows
from edgeface_runtime.common.arrays import Array, unit

#: Below this a face is refused. It lets ordinary glasses, beards and headscarves through.
LEAST_CONFIDENCE = 0.5
_COHORT = 1024
#: A face's offset is a `share` of any unusual likeness to the cohort, plus `doubt` times what its fullness lacks of
#: `enough`. Faces that say little then match nobody. These are kept with the weights, since templates depend on them.
_OFFSET = {"share": 0.4, "doubt": 0.2, "enough": 0.9}


class Network(Expert):
    """Its outputs are a vector, whose length says how much the face tells, and the logit of a mask or sunglasses."""

    kind = "network"
    offset = True

    @classmethod
    def of(cls, layers: dict[str, Array], crops: Array, seed: int) -> Network:
        """From its quantised layers, and the crops of training faces, which show what is usual."""
        vectors = CropGraph(lambda front: cls(cls.kind, layers)._vectors_and_logits(front)[0])(crops)
        usual_length = np.median(np.linalg.norm(vectors, axis=1))
        scales = {name: np.array(value, np.float32) for name, value in (_OFFSET | {"length": usual_length}).items()}
        return cls(cls.kind, layers | scales | cohort.fit(unit(vectors), unit(vectors), _COHORT, seed))

    @property
    def size(self) -> int:
        """The offset takes the logit's place."""
        return len(self.arrays["bias"])

    def graph(self, front: Front) -> Var:
        vectors, _, fullness = self._outputs(front)
        directions = unit_rows(vectors)
        likeness = op.relu(cohort.offset(directions, self.arrays, self.arrays["share"]))
        lack = op.relu(op.sub(floats(self.arrays["enough"]), fullness))
        doubt = op.mul(lack, floats(self.arrays["doubt"]))
        return op.concat([directions, op.add(likeness, doubt)], axis=1)

    def confidence(self, front: Front) -> Var:
        """For each face, from 0 to 1."""
        _, covered, fullness = self._outputs(front)
        return op.squeeze(op.mul(fullness, op.sigmoid(op.neg(covered))), ints(1))

    def _outputs(self, front: Front) -> NetworkOutputs:
        if front.network is None:
            vectors, covered = self._vectors_and_logits(front)
            share = op.div(op.reduce_l2(vectors, axes=[1]), floats(self.arrays["length"]))
            front.network = NetworkOutputs(vectors, covered, op.min([share, floats(1)]))
        return front.network

    def _vectors_and_logits(self, front: Front) -> Sequence[Var]:
        outputs = linear(network.features(front.crops, self.arrays), self.arrays)
        return op.split(outputs, ints(self.size - 1, 1), outputs_count=2, axis=1)
