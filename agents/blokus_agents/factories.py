"""Finds the user's own code from a name of the form `py:module:factory`."""

import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

PREFIX = "py:"


def find_factory(spec: str) -> Callable[..., Any]:
    """The callable that a spec names. The module is also looked for in the current folder."""
    module_name, _, name = spec.removeprefix(PREFIX).partition(":")
    if not spec.startswith(PREFIX) or not module_name or not name:
        raise ValueError(f"{spec!r} must have the form py:module:factory")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    importlib.invalidate_caches()
    try:
        module = importlib.import_module(module_name)
    except ImportError as error:
        raise ValueError(f"{spec}: cannot import {module_name!r}: {error}") from error
    factory: Callable[..., Any] | None = getattr(module, name, None)
    if not callable(factory):
        raise ValueError(f"{spec}: module {module_name!r} has no function or class {name!r}")
    return factory
