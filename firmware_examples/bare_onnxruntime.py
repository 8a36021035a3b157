"""Score a face against templates with no edgeface code.

    edgeface align faces -o crops    # faces has the subfolders probe, ada and bob
    python bare_onnxruntime.py door.onnx crops/probe.npy crops/ada.npy crops/bob.npy

Each .npy file holds aligned grey crops, N x 150 x 130 uint8. Prints the first probe's fused score against each person.
A neural expert in the model goes unused.
"""

import json
import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime

if len(sys.argv) < 4:
    sys.exit(__doc__)
model, probe, *people = sys.argv[1:]
session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
# An input with no elements switches its part of the graph off.
empty = {
    given.name: np.zeros(
        [size if isinstance(size, int) else 0 for size in given.shape],
        np.uint8 if "uint8" in given.type else np.float32,
    )
    for given in session.get_inputs()
}
# A model from 0.1.0 gives no confidence.
least = json.loads(session.get_modelmeta().custom_metadata_map["edgeface.model"]).get("least_confidence")


def crops_in(path: str) -> dict[str, np.ndarray]:
    inputs = empty | {"crop": np.load(path)}
    if least and session.run(["confidence"], inputs)[0].min() < least:
        sys.exit(f"{path}: too little of the face shows")
    return inputs


templates = np.array([session.run(["vectors"], crops_in(path))[0].mean(axis=0) for path in people])
(scores,) = session.run(["scores"], crops_in(probe) | {"templates": templates})
for path, score in zip(people, scores[0], strict=True):
    print(f"{score:.6f} {path}")
