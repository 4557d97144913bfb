"""Lets threads share an environment. Kernels release the GIL, so nothing else keeps them apart."""

import functools
import threading
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")
Env = TypeVar("Env", bound="Lockable")


class Lockable:
    """Has a lock, and gives each copy and each unpickled object its own.

    The lock is re-entrant, so that a reward function or an opponent may read the games.
    """

    _lock: threading.RLock

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_lock"}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        vars(self).update(saved, _lock=threading.RLock())


def serialised(method: Callable[Concatenate[Env, P], T]) -> Callable[Concatenate[Env, P], T]:
    """Calls from several threads take turns."""

    @functools.wraps(method)
    def locked(self: Env, /, *args: P.args, **kwargs: P.kwargs) -> T:
        with self._lock:
            return method(self, *args, **kwargs)

    return locked
