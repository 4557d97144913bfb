"""Checksums of a user's agent, of which a name says little."""

import ast
import contextlib
import functools
import hashlib
import inspect
import logging
import os
import random
import sys
import textwrap
import types
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from blokus_agents import factories
from blokus_env import Rules

_SCALARS = (type(None), bool, int, float, complex, str, bytes, range)
_NO_IDENTITY = (random.Random, np.random.Generator, np.random.RandomState, logging.Logger)
_originals: dict[str, str] = {}


def fingerprint(agent: Any, rules: Rules) -> str:
    """A checksum of the code and the data that an agent can reach, the same in every process.

    A pickle would not do: it names functions instead of holding them, and differs between runs.
    """
    digest = hashlib.sha256()
    for thing in reachable(agent, rules):
        if isinstance(thing, _SCALARS):
            digest.update(thing if isinstance(thing, bytes) else ascii(thing).encode())
    return digest.hexdigest()[:32]


@contextlib.contextmanager
def before_playing(agent: Any, rules: Rules) -> Iterator[str | None]:
    """An agent's fingerprint from before any game in this process filled its caches and counters.

    None has no fingerprint.
    """
    if agent is None:
        yield None
        return
    found = fingerprint(agent, rules)
    original = _originals.get(found, found)
    try:
        yield original
    finally:
        _originals[fingerprint(agent, rules)] = original


def reachable(agent: Any, rules: Rules) -> Iterator[Any]:
    """Each object within an agent once, down to numbers and texts, in a repeatable order."""
    waiting = [agent]
    seen: dict[int, Any] = {}  # it holds the objects, so that no id is used twice
    while waiting:
        thing = waiting.pop()
        if isinstance(thing, _SCALARS):
            yield thing
        elif isinstance(thing, tuple):  # whether equal ones are shared is up to the compiler
            waiting += [*thing, len(thing)]
        elif id(thing) not in seen:
            seen[id(thing)] = thing
            yield thing
            waiting.append(type(thing).__qualname__)
            with contextlib.suppress(Exception):  # what will not open counts by its type alone
                waiting.append(tuple(_parts(thing, rules)))


def _parts(thing: Any, rules: Rules) -> Sequence[Any]:
    kind, torch = type(thing), sys.modules.get("torch")
    if isinstance(thing, _NO_IDENTITY):
        return []
    if isinstance(thing, Rules | os.PathLike):
        return [str(thing), getattr(thing, "observation", None)]
    if isinstance(thing, dict):
        return list(thing.items())
    if isinstance(thing, list | deque):
        return list(thing)
    if isinstance(thing, set | frozenset):
        return sorted(fingerprint(m, rules) for m in thing if isinstance(m, (*_SCALARS, tuple)))
    if torch and isinstance(thing, torch.Tensor):
        return [
            tuple(thing.shape),
            thing.detach().cpu().flatten().contiguous().view(torch.uint8).numpy(),
        ]
    if not isinstance(thing, type) and hasattr(kind, "__array__"):
        array = np.asarray(thing)
        return [array.shape, array.tolist() if array.dtype.hasobject else array.tobytes()]
    if isinstance(thing, types.FunctionType):
        return _function_parts(thing)
    if isinstance(thing, types.CodeType):
        return [thing.co_code, thing.co_consts, thing.co_names]
    if isinstance(thing, types.MethodType | types.BuiltinFunctionType):
        return [getattr(thing, "__func__", thing.__name__), thing.__self__]
    if isinstance(thing, types.ModuleType):
        return [thing.__name__]
    if isinstance(thing, type):
        return _class_parts(thing)
    if isinstance(thing, functools.partial):
        return [thing.func, thing.args, thing.keywords]
    if isinstance(thing, property):
        return [thing.fget]
    if hasattr(thing, "__wrapped__"):  # cached, compiled or static
        return [thing.__wrapped__]
    if kind.__module__.startswith(("blokus_env", "blokus_agents")):  # what is private is a cache
        own = {name: value for name, value in vars(thing).items() if not name.startswith("_")}
        if torch and isinstance(thing, torch.nn.Module):
            return [own, dict(thing.state_dict(keep_vars=True))]
        return [own, thing.weight_hash(rules) if hasattr(thing, "weight_hash") else None]
    return [kind, thing.__getstate__()]


def _function_parts(function: types.FunctionType) -> list[Any]:
    """Of the user's function, also the globals that it uses, in its own module or in others."""
    code, parts = function.__code__, [function.__defaults__, function.__kwdefaults__]
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # not yet assigned
            parts.append(cell.cell_contents)
    if not factories.is_users(function.__globals__.get("__name__", "")):
        return [*parts, function.__qualname__]
    names, spaces = sorted(_names(code)), [function.__globals__]
    for space in spaces:
        for value in (space[name] for name in names if name in space):
            parts.append(value)
            is_users = isinstance(value, types.ModuleType) and factories.is_users(value.__name__)
            if is_users and not any(vars(value) is other for other in spaces):
                spaces.append(vars(value))
    return [*parts, code]


def _names(code: types.CodeType) -> set[str]:
    inner = (
        _names(constant) for constant in code.co_consts if isinstance(constant, types.CodeType)
    )
    return set(code.co_names).union(*inner)


def _class_parts(kind: type) -> list[Any]:
    """A number on a class is often a counter, so it counts as written, if there is a source."""
    if not factories.is_users(kind.__module__):
        return [kind.__qualname__]
    members = {n: v for n, v in vars(kind).items() if callable(v) or not n.startswith("__")}
    with contextlib.suppress(OSError, TypeError, SyntaxError):
        source = ast.dump(ast.parse(textwrap.dedent(inspect.getsource(kind))))
        return [
            kind.__bases__,
            source,
            [v for v in members.values() if not isinstance(v, _SCALARS)],
        ]
    return [kind.__bases__, members]
