"""Telling cameras apart, so that a threshold that one earned reaches no other."""

from __future__ import annotations

import hashlib
import os
import re
from pathlib import Path

from edgeface_runtime.common import names
from edgeface_runtime.common.redaction import label

_MACHINE_ID = Path("/etc/machine-id")
#: Only what is surely a password. Leaving out more could make two channels of one recorder the same camera.
_PASSWORD = re.compile(r"(?<=://)[^/?]*@|(?<=[?&;/])(?:password|passwd|pass|pwd)=[^&;=/]*(?=[&;]|$)", re.IGNORECASE)


def of_address(address: str) -> str:
    """The address as it may be shown, and a hash of the rest. A new password leaves it the same."""
    if "://" in address:
        distinct = _PASSWORD.sub("", address).encode(errors="surrogateescape")
    else:  # Every board has its own camera:0, and a store may be copied from one to another.
        distinct = os.fsencode(address) + (_MACHINE_ID.read_bytes() if _MACHINE_ID.is_file() else b"")
    return f"{label(address)} #{hashlib.sha256(distinct).hexdigest()[:8]}"


def of_name(name: str) -> str:
    return names.key(names.tidy(name, "camera name"))
