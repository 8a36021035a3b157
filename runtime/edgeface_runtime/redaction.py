"""Keeping stream passwords out of messages and logs."""

import re


def redact(text: str) -> str:
    """Cut every URL down to its host. Cameras take passwords before the host, in the path and in the query."""
    return re.sub(r"(\w+:/+)(?:.*@)?([^/?#\s]*)\S*", r"\1\2", text) if "://" in text else text
