"""A checksum of the whole model file, since one with damaged weights still loads and still gives scores."""

from __future__ import annotations

import io
import zlib
from functools import partial

#: The file's last property. Its value, in so many hexadecimal digits, is the file's last bytes.
SEAL_KEY, SEAL_DIGITS = "edgeface.seal", 8
_CHUNK = 1 << 16


def seal_of(source: str | bytes) -> str:
    """The CRC-32 of all that comes before the seal. A file is read in pieces, to spare a door's memory."""
    checksum, unsummed = 0, b""
    with io.BytesIO(source) if isinstance(source, bytes) else open(source, "rb") as file:
        for chunk in iter(partial(file.read, _CHUNK), b""):
            unsummed += chunk
            checksum, unsummed = zlib.crc32(unsummed[:-SEAL_DIGITS], checksum), unsummed[-SEAL_DIGITS:]
    return f"{checksum:0{SEAL_DIGITS}x}"
