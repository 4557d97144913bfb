"""Marks the functions of the architecture that a backend may compute in a faster way."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, TypeVar, cast

import torch

F = TypeVar("F", bound=Callable[..., Any])
STAND_INS: dict[Callable[..., Any], Callable[..., Any]] = {}
"""What is called in place of an operation, with the plain function and then its arguments."""
kernels_wanted: ContextVar[bool] = ContextVar("kernels", default=True)


def operation(plain: F) -> F:
    """The function stays the definition of the result, and is what runs without a backend."""

    @wraps(plain)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if torch.compiler.is_compiling() or call not in STAND_INS:
            return plain(*arguments, **keywords)
        return STAND_INS[call](plain, *arguments, **keywords)

    return cast(F, call)


@contextmanager
def using_kernels(wanted: bool) -> Iterator[None]:
    """Unless they are `wanted`, every operation within runs in plain torch."""
    token = kernels_wanted.set(wanted)
    try:
        yield
    finally:
        kernels_wanted.reset(token)
