"""The workstation side of edgeface: data sets, experts, fusion, the graph, evaluation and reports."""

# Imported first, because it turns telemetry off before skl2onnx or spox can import onnxruntime.
import edgeface_runtime  # noqa: F401
