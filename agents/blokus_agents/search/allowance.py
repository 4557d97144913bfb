"""Spends one move's budget in chunks, between which Ctrl-C gets through."""

from collections.abc import Callable

from blokus_agents.budget import Budget

Clock = Callable[[], float]


class Allowance:
    """What is left of a budget. The clock starts when this is made."""

    def __init__(self, budget: Budget, clock: Clock) -> None:
        self.budget = budget
        self._clock = clock
        self._start = clock()
        self._searching_since: float | None = None

    def elapsed(self) -> float:
        return self._clock() - self._start

    def simulations_left(self, done: int) -> int:
        """How many more simulations fit, judged by the pace since the first call. At first, one."""
        if self.budget.seconds is None:
            return max((self.budget.simulations or 0) - done, 0)
        now = self.elapsed()
        if self._searching_since is None or not done:
            self._searching_since = now
            return 1
        pace = max(now - self._searching_since, 1e-6) / done
        return max(int((self.budget.seconds - now) / pace), 0)
