"""How long a search may think about one move."""

import re
from dataclasses import dataclass

_BUDGET = re.compile(r"(?P<simulations>[0-9]+)|(?P<seconds>[0-9]+\.?[0-9]*|\.[0-9]+)s")


@dataclass(frozen=True)
class Budget:
    """Either a number of simulations or a time."""

    simulations: int | None = None
    seconds: float | None = None

    def __post_init__(self) -> None:
        given = [value for value in (self.simulations, self.seconds) if value is not None]
        if len(given) != 1 or not given[0] > 0:
            raise ValueError("a budget is a positive number of either simulations or seconds")

    @staticmethod
    def is_one(text: str) -> bool:
        return _BUDGET.fullmatch(text) is not None

    @classmethod
    def parse(cls, text: str) -> "Budget":
        match = _BUDGET.fullmatch(text)
        if match is None:
            raise ValueError(f"{text!r} is no budget; give simulations (400) or seconds (0.5s)")
        if match["simulations"]:
            return cls(simulations=int(match["simulations"]))
        return cls(seconds=float(match["seconds"]))
