"""The parts of the ONNX file, written with spox."""
