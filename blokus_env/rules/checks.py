"""Checks of option values, whose errors list what is allowed."""

import difflib
import inspect
import warnings
from collections.abc import Collection, Iterable
from numbers import Integral
from typing import Any, TypeVar

import numpy as np

__all__ = ["integer", "is_integer", "known_names", "one_of", "warn"]

T = TypeVar("T")
_OURS = ("blokus_env.", "blokus_agents.")


def is_integer(value: object) -> bool:
    """Whether `value` is an integer of Python's or NumPy's. Neither True nor 2.0 is one."""
    return type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))


def listing(values: Iterable[object]) -> str:
    return ", ".join(map(repr, values))


def one_of(name: str, value: Any, allowed: Collection[T], where: str = "") -> T:
    """The allowed value that equals `value`, which the caller must use in its place.

    Args:
        name: What the ValueError calls the setting.
        value: A name may have any letter case. Neither True nor 2.0 passes for a number.
        allowed: The choices, which the error lists.
        where: Words to follow "is not allowed", with a space before them.
    """
    if isinstance(value, np.bool_):
        value = bool(value)
    for choice in allowed:
        alike = is_integer(value) if is_integer(choice) else isinstance(value, type(choice))
        if alike and value == choice:
            return choice
    if isinstance(value, str):
        named = [c for c in allowed if isinstance(c, str) and c.casefold() == value.casefold()]
        if len(named) == 1:
            return named[0]
    raise ValueError(f"{name}={value!r:.200} is not allowed{where}; choose from {listing(allowed)}")


def integer(name: str, value: Any, lowest: int, highest: int | None = None) -> int:
    """`value` as a plain integer.

    Args:
        name: What the ValueError calls the setting.
        value: It must pass `is_integer`.
        lowest: The least that it may be.
        highest: The most, if there is a limit.
    """
    if not is_integer(value) or value < lowest or (highest is not None and value > highest):
        span = f"of at least {lowest}" if highest is None else f"from {lowest} to {highest}"
        raise ValueError(f"{name} must be an integer {span}, not {value!r:.200}")
    return int(value)


def seed(value: Any) -> int | None:
    return None if value is None else integer("seed", value, 0)


def known_names(kind: str, names: Iterable[str], allowed: Collection[str]) -> None:
    """Raise ValueError for the first unknown name, with the nearest allowed one as a hint.

    Args:
        kind: What the error calls a name, such as "setting".
        names: Those that were given.
        allowed: Those that exist.
    """
    for name in names:
        if name not in allowed:
            close = difflib.get_close_matches(str(name), allowed, 1)
            hint = f" (did you mean {close[0]!r}?)" if close else ""
            raise ValueError(f"unknown {kind} {name!r:.200}{hint}; choose from {listing(allowed)}")


class UnknownOptionError(ValueError, TypeError):
    """An unknown keyword. Libraries probe for keywords, and expect Python's own TypeError."""


def known_keyword(name: str, allowed: Collection[str], advice: str = "") -> None:
    try:
        known_names("option", [name], allowed)
    except ValueError as error:  # TorchRL looks for Python's words too
        message = f"{error} (unexpected keyword argument {name!r}){advice}"
        raise UnknownOptionError(message) from None


def warn(message: str) -> None:
    """Give the `message` at the line that called into our packages, however many lie between."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith(_OURS):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, stacklevel=level)
