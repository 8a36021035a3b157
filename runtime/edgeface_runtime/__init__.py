"""The device side of edgeface: images, sources, finder, model, store, decisions and the door service."""

import os

# onnxruntime reads this once, when it is imported; no later call stops its telemetry.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
