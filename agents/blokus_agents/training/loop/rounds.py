"""A round, the clock that counts them, and what the loop asks of an algorithm."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from torch import Tensor, nn

from blokus_agents.network import Model
from blokus_agents.training.loop.config import Config
from blokus_agents.training.loop.metrics import Row
from blokus_agents.training.loop.ranks import Ranks
from blokus_env import Rules
from blokus_env.rules import Symmetry


class Round(NamedTuple):
    """One turn of playing and learning."""

    number: int
    """From 0."""
    progress: float
    """From 0 to 1 over the run, for schedules."""
    rules: Rules
    """This round's game: the config's own, or one of its `mix`."""
    generator: np.random.Generator
    """Seeded by the run's seed, the rank and the number, so there is no random state to lose."""

    def any_symmetry(self) -> Symmetry:
        """A turn or flip of the board, drawn at random."""
        return self.rules.symmetries[self.generator.integers(len(self.rules.symmetries))]


class Stateful(Protocol):
    def state(self) -> dict[str, Tensor]: ...
    def load_state(self, tensors: dict[str, Tensor]) -> None: ...


class Descent(Stateful, Protocol):
    def metrics(self) -> Row: ...
    def unused(self) -> dict[str, str]: ...


class Learner(Stateful, Protocol):
    """What the loop uses of an `Algorithm`."""

    network: Model
    modules: nn.ModuleDict

    @property
    def optimizer(self) -> Descent: ...
    def learn(self, round: Round) -> tuple[int, dict[str, float]]: ...
    def close(self) -> None: ...


LearnerClass = Callable[[Any, Model, Ranks], Learner]


@dataclasses.dataclass
class Clock:
    """How far a run has come, and where it ends. Its seconds leave out pauses and compiling."""

    step_limit: int | None
    time_limit: float | None
    round: int = 0
    steps: int = 0
    seconds: float = 0.0

    def set_limits(self, config: Config) -> None:
        """Steps count from the start of the run, and minutes from now."""
        self.step_limit = config.steps
        self.time_limit = config.minutes and self.seconds + 60 * config.minutes

    @property
    def progress(self) -> float:
        pairs = (self.steps, self.step_limit), (self.seconds, self.time_limit)
        return min(1.0, max(done / limit for done, limit in pairs if limit))
