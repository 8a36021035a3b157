"""Importing the workstation side, with the install line if it is missing."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

from edgeface_runtime.common.errors import EdgefaceError


@contextmanager
def training_libraries(extra: str = "train") -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        remedy = f'in the edgeface checkout, run: pip install ".[{extra}]"'
        raise EdgefaceError(f"this needs the training libraries ({error.name} is missing); {remedy}") from None


def load(module: str, extra: str = "train") -> ModuleType:
    with training_libraries(extra):
        return importlib.import_module(module)
