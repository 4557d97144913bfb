"""Times work without the part of it that Numba spends on compiling or loading kernels."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from numba.core import event

from blokus_agents.budget import Clock


class Stopwatch(event.Listener):  # type: ignore[misc]
    """Times laps on a clock, by default the wall's."""

    def __init__(self, clock: Clock | None = None) -> None:
        self._clock = clock or time.monotonic
        self._since, self._compiling, self._depth = self._clock(), 0.0, 0

    @contextmanager
    def listening(self) -> Iterator["Stopwatch"]:
        with event.install_listener("numba:compiler_lock", self):
            yield self

    def on_start(self, _: object) -> None:
        self._depth += 1
        self._compiling -= self._clock() * (self._depth == 1)

    def on_end(self, _: object) -> None:
        self._compiling += self._clock() * (self._depth == 1)
        self._depth -= 1

    def lap(self) -> tuple[float, float]:
        """The time since the last lap, and how much of it went on compiling."""
        now = self._clock()
        lap = now - self._since, self._compiling
        self._since, self._compiling = now, 0.0
        return lap

    def worked(self) -> float:
        """A lap without its compiling."""
        whole, compiling = self.lap()
        return max(whole - compiling, 0.0)
