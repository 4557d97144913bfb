"""Tells of compiling on standard error, in whole lines, which suit logs and notebooks too."""

import contextlib
import sys
import time
from typing import Any
from weakref import WeakKeyDictionary

from numba.core import event

_SECONDS = 2  # of compiling, between lines

is_cached: WeakKeyDictionary[Any, bool] = WeakKeyDictionary()
"""For each of our dispatchers. Other compiled functions in the program are not reported."""


class _Progress(event.Listener):  # type: ignore[misc]
    """Numba calls it under its compiler's lock, and not for a function that is in the cache."""

    def __init__(self) -> None:
        self.depth = self.done = 0
        self.seconds = self.due = self.last = 0.0

    def on_start(self, happening: Any) -> None:
        self._note(happening.data["dispatcher"], 1)

    def on_end(self, happening: Any) -> None:
        self._note(happening.data["dispatcher"], -1)

    def _note(self, dispatcher: Any, deeper: int) -> None:
        if dispatcher not in is_cached:
            return
        now = time.monotonic()
        self.seconds += now - self.last if self.depth else 0
        self.last = now
        self.depth += deeper
        self.done += deeper < 0
        if self.seconds < self.due:
            return
        if self.due:
            news = f": {self.done} done in {self.seconds:.0f} s, now {dispatcher.__name__}"
        elif is_cached[dispatcher]:
            news = " for this machine; later runs reuse them"
        else:
            news = " for this machine; they cannot be cached here"
        self.due = self.seconds + _SECONDS
        with contextlib.suppress(AttributeError, OSError, ValueError):  # absent, broken or closed
            sys.stderr.write(f"blokus_env: compiling kernels{news}\n")
            sys.stderr.flush()


event.register("numba:compile", _Progress())
