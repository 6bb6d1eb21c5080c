"""Libraries that come with an extra, imported when they are first needed."""

import sys
from importlib import import_module
from typing import Any


def require(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module.partition('.')[0]}: install tensorkit's `{extra}` extra."
        ) from error


def is_instance(value: Any, module: str, name: str) -> bool:
    """`isinstance` for an optional library's class, which cannot be met before it is imported."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))
