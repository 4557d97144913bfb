"""Numba kernels for a CPU. `stand_ins` lists the operations that they know."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

from blokus_env.engine import inner, kernel

F = TypeVar("F", bound=Callable[..., Any])
Array: TypeAlias = Any
"""An array inside compiled code."""


def float_kernel(function: F) -> F:
    """Like `kernel`, and free to reorder floating-point sums so that they vectorise."""
    return kernel(function, fastmath={"reassoc", "contract", "nsz", "arcp"})


def inlined(function: F) -> F:
    """Merged into its caller, where its strides are constants and its sums stay in registers."""
    return inner(function, forceinline=True)
