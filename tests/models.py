"""Copies of a model file with other metadata."""

import hashlib
import re

import onnx


def rewritten(model, path, pattern, replacement):
    changed = onnx.load(model)
    properties = {entry.key: entry.value for entry in changed.metadata_props if entry.key != "edgeface.seal"}
    text, count = re.subn(pattern, replacement, properties["edgeface.model"])
    assert count
    sealed = {"edgeface.model": text, "edgeface.checksum": hashlib.sha256(text.encode()).hexdigest()}
    onnx.helper.set_model_props(changed, properties | sealed)
    onnx.save(changed, path)
    return path


def judging_any_face(model, folder):
    """As 0.1.0's models do, which give no confidence."""
    return rewritten(model, folder / f"any-{model.name}", r'"least_confidence": [\d.]+', '"least_confidence": 0')
