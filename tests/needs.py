"""What a test needs from outside: it skips where that is missing, and fails instead in CI."""

import os

import pytest


def need(present, what):
    if not present:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")
