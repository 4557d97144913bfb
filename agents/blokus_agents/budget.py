"""How long a search may think about one move."""

import heapq
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

_BUDGET = re.compile(r"(?P<simulations>[0-9]+)|(?P<seconds>[0-9]+\.?[0-9]*|\.[0-9]+)s")
Clock = Callable[[], float]
MAX_SIMULATIONS, MAX_SECONDS = 2**31 - 1, 10**6
_CATCHING_UP = 0.7  # the most by which one move is expected to gain on another, for each visit left


@dataclass(frozen=True)
class Budget:
    """How long a search may think about one move.

    Args:
        simulations: A number of them, which gives the same moves on any machine.
        seconds: Or else a time.
    """

    simulations: int | None = None
    seconds: float | None = None

    def __post_init__(self) -> None:
        given = [value for value in (self.simulations, self.seconds) if value is not None]
        if len(given) != 1 or not given[0] > 0:
            raise ValueError("a budget is a positive number of either simulations or seconds")
        if given[0] > (MAX_SECONDS if self.simulations is None else MAX_SIMULATIONS):
            raise ValueError(
                f"a budget is at most {MAX_SIMULATIONS:,} simulations or {MAX_SECONDS:,} seconds"
            )

    @staticmethod
    def is_one(text: str) -> bool:
        """Whether `text` has the form of a budget."""
        return _BUDGET.fullmatch(text) is not None

    @classmethod
    def parse(cls, text: str) -> "Budget":
        """The budget in `text`, such as "400" or "0.5s"."""
        match = _BUDGET.fullmatch(text)
        if match is None:
            raise ValueError(f"{text!r} is no budget; give simulations (400) or seconds (0.5s)")
        if match["simulations"]:  # int() has a limit of its own on digits
            return cls(simulations=int(min(float(match["simulations"]), MAX_SIMULATIONS + 1)))
        return cls(seconds=float(match["seconds"]))


class BudgetClock:
    """What is left of one move's budget, from the time that this is made."""

    def __init__(self, budget: Budget, clock: Clock) -> None:
        self.budget = budget
        self._clock = clock
        self._start = clock()
        self._searching_since: float | None = None

    def elapsed(self) -> float:
        return self._clock() - self._start

    def split(self) -> "BudgetClock | None":
        """Give half of the budget to a search that comes first, unless it is one simulation."""
        if self.budget.seconds is not None:
            return BudgetClock(Budget(seconds=self.budget.seconds / 2), self._clock)
        whole = self.simulations_left(0)
        self.budget = Budget(whole - whole // 2)
        return BudgetClock(Budget(whole // 2), self._clock) if whole > 1 else None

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


def is_settled(visits: Iterable[float], left: int) -> bool:
    """Whether the most visited of two or more moves is going to stay so, with some visits left."""
    first, second = heapq.nlargest(2, visits)
    return first - second > _CATCHING_UP * left
