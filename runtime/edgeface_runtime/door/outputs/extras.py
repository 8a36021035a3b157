"""Libraries that only some doors need."""

import importlib
from types import ModuleType

from edgeface_runtime.common.errors import ConfigError


def extra(module: str, section: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError:
        remedy = 'in the edgeface checkout, run: pip install ".[door]"'
        raise ConfigError(f"[{section}] needs {module.partition('.')[0]}; {remedy}") from None
