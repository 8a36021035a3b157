"""Libraries that only some doors need."""

import importlib
from types import ModuleType

from edgeface_runtime.common.errors import ConfigError


def missing(module: str, section: str, name: str) -> ConfigError:
    remedy = f'in the edgeface checkout, run: pip install ".[{name}]"'
    return ConfigError(f"[{section}] needs {module.partition('.')[0]}; {remedy}")


def extra(module: str, section: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise missing(module, section, "door") from None
