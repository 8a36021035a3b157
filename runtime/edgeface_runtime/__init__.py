"""The device side of edgeface: images, sources, finder, model, store, decisions and the door service."""

import os

# onnxruntime reads this once, when it is imported; no later call stops its telemetry.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# OpenCV's warnings would print a stream's address, password included.
os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
