"""The user's own code, named as `py:module:name` or, in Python, given as it is."""

import contextlib
import importlib
import sys
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cloudpickle  # type: ignore[import-untyped, unused-ignore]

from blokus_agents import trust

PREFIX = "py:"

_given: dict[str, Callable[..., Any]] = {}
"""By name, the latest objects that were given in place of one. Some cannot be imported."""
_importing: list[str] = []
_named_packages: set[str] = set()
_OURS = ("blokus_env", "blokus_agents")
_BY_NAME = (
    "Name it as `import` would: py:mine:Agent for mine.py in the current folder, or "
    "py:bots.mine:Agent for bots/mine.py. PYTHONPATH adds other folders"
)


class Named(str):
    """The name of an object, which carries the object along: two lambdas share a name."""

    target: Callable[..., Any]


def name_of(value: Any) -> Any:
    """For a class or function, the `py:module:name` that files store. Other values stay."""
    if not callable(value):
        return value
    owner = value if hasattr(value, "__qualname__") else type(value)
    module = _main_name() if owner.__module__ == "__main__" else owner.__module__
    name = Named(f"{PREFIX}{module}:{owner.__qualname__}")
    name.target = _given[str(name)] = value
    trust.named.add(str(name))
    return name


def find(spec: str) -> Callable[..., Any]:
    """The class or function that a name stands for. Its module may be in the current folder."""
    if isinstance(spec, Named):
        return spec.target
    module_name, name = _split(spec)
    in_main = module_name in ("__main__", _main_name())
    found = _member(sys.modules["__main__"], name) if in_main else None
    if found is not None:  # a notebook's cell may have defined it anew
        _given[spec] = found
    found = _given.get(spec)
    if found is None and not in_main:
        found = _member(_import(spec, module_name), name)
    if found is None and (in_main or "<locals>" in name):
        raise ValueError(
            f"{spec} was defined in a notebook or inside a function, and this program does not "
            "have it; define or import it first, or keep it at the top of a module"
        )
    if found is None:
        raise ValueError(f"{spec}: module {module_name!r} has no function or class {name!r}")
    return found


def refuse_during_import(action: str) -> None:
    """A script that defines a model is imported by whoever loads the weights."""
    if _importing:
        raise ValueError(
            f"importing {_importing[-1]!r} {action}; put that under `if __name__ == '__main__':`"
        )


def is_users(module_name: str) -> bool:
    """Whether a module is neither ours, Python's nor a library that no spec has named."""
    package = module_name.partition(".")[0]
    if package in _OURS or package in sys.stdlib_module_names:
        return False
    file = getattr(sys.modules.get(module_name), "__file__", None) or ""
    installed = not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)
    return package in _named_packages or not installed


def raised_by_user(error: BaseException) -> bool:
    """Whether an error, or its cause, came through the user's code, here or in a worker."""
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    if any(is_users(frame.f_globals.get("__name__") or "builtins") for frame in frames):
        return True
    cause = error.__cause__
    return getattr(error, "raised_by_user", False) or (cause is not None and raised_by_user(cause))


@contextlib.contextmanager
def exit_as_error() -> Iterator[None]:
    """`sys.exit()` in the user's code is a failure like any other, even with status 0."""
    try:
        yield
    except SystemExit as error:
        if type(error) is not SystemExit or not raised_by_user(error):
            raise
        called = "" if error.code is None else repr(error.code)
        raise RuntimeError(f"an agent or other code of yours called sys.exit({called})") from error


def pack_given() -> tuple[dict[str, bytes], set[str]]:
    """What another process needs in order to find and trust the names that this one does."""
    packed = {}
    for name, target in _given.items():
        with contextlib.suppress(Exception):  # most are not needed, and `find` names one that is
            packed[name] = cloudpickle.dumps(target)
    return packed, trust.named


def unpack_given(given: tuple[dict[str, bytes], set[str]]) -> None:
    packed, named = given
    trust.named.update(named)
    for name, data in packed.items():
        with contextlib.suppress(Exception):
            _given[name] = cloudpickle.loads(data)


def _split(spec: str) -> tuple[str, str]:
    module_name, _, name = spec.removeprefix(PREFIX).partition(":")
    if not spec.startswith(PREFIX) or not module_name or not name:
        raise ValueError(f"{spec!r} must have the form py:module:factory")
    return module_name, name


def _main_name() -> str:
    """The name under which another program could import the running script."""
    main = sys.modules["__main__"]
    if main.__spec__ is not None:
        return main.__spec__.name
    if not (file := getattr(main, "__file__", None)) or not file.endswith(".py"):
        return "__main__"
    path = Path(file).resolve().with_suffix("")
    parts = path.relative_to(Path.cwd()).parts if path.is_relative_to(Path.cwd()) else [path.name]
    return ".".join(parts) if not any("." in part or ":" in part for part in parts) else "__main__"


def _member(module: Any, name: str) -> Callable[..., Any] | None:
    for part in name.split("."):
        module = getattr(module, part, None)
    return module if callable(module) else None


def _import(spec: str, module_name: str) -> Any:
    if not all(module_name.split(".")) or {"/", "\\"} & set(module_name):
        raise ValueError(f"{spec}: {module_name!r} is not the name of a module. {_BY_NAME}")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    importlib.invalidate_caches()
    _importing.append(module_name)
    _named_packages.add(module_name.partition(".")[0])
    try:
        return importlib.import_module(module_name)
    except ImportError as error:
        itself = f"{module_name}.".startswith(f"{error.name}.")  # and no module that it imports
        if itself and isinstance(error, ModuleNotFoundError):
            raise ValueError(
                f"{spec}: cannot import {module_name!r}, which is neither in the current folder, "
                f"{Path.cwd()}, nor on Python's path. {_BY_NAME}"
            ) from None
        raise ValueError(f"{spec}: cannot import {module_name!r}: {error}") from error
    finally:
        _importing.pop()
