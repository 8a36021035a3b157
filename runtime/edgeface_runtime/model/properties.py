"""The metadata as it stands in an ONNX file's properties."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import msgspec

from edgeface_runtime.common.errors import ConfigError, ModelError
from edgeface_runtime.common.validation import parse, require
from edgeface_runtime.model.metadata import Metadata

FORMAT = 2
#: Lists the hashes of the training pictures. Only `evaluate` reads it.
SEEN_KEY = "edgeface.seen"
_FORMAT_KEY, _MODEL_KEY, _CHECKSUM_KEY = "edgeface.format", "edgeface.model", "edgeface.checksum"


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def write_metadata(metadata: Metadata) -> dict[str, str]:
    text = json.dumps(msgspec.to_builtins(metadata), sort_keys=True, allow_nan=False)
    return {_FORMAT_KEY: str(FORMAT), _MODEL_KEY: text, _CHECKSUM_KEY: _checksum(text)}


def read_format(properties: Mapping[str, str], label: str) -> int:
    version = properties.get(_FORMAT_KEY, "")
    if not (version.isascii() and version.isdigit() and len(version) < 9 and int(version)):
        raise ModelError(f"{label}: not an edgeface model; make one with `edgeface export` or `edgeface train`")
    if int(version) > FORMAT:
        raise ModelError(f"{label}: model format {version} is newer than this edgeface reads; upgrade edgeface")
    return int(version)


def read_metadata(properties: Mapping[str, str], label: str) -> Metadata:
    version, text = read_format(properties, label), properties.get(_MODEL_KEY, "")
    try:
        require(properties.get(_CHECKSUM_KEY) == _checksum(text), "it", "does not match its checksum")
        content = json.loads(text)
        if version == 1:
            content["experts"] = [_implied_inputs(one["name"], content["settings"]) | one for one in content["experts"]]
        return parse(Metadata, content)
    except (ConfigError, ValueError, TypeError, LookupError, RecursionError) as error:
        raise ModelError(f"{label}: the model's metadata is damaged ({error}); export it again") from None


def _implied_inputs(expert: str, settings: dict[str, Any]) -> dict[str, Any]:
    """What format 1 says only through its experts' names."""
    if expert == "neural":
        return {"stage": "neural", "input": "portrait", "alignment": "arcface"}
    boxes = settings["regions"]["boxes"]
    if expert == "cfifc":
        regions = {f"cfifc {part}": settings["cfifc"][part] for part in ("eyes", "nose")}
    else:
        regions = {expert: boxes[expert]} if expert in boxes else {}
    return {"stage": "light", "input": "crop", "alignment": "papers", "regions": regions}
