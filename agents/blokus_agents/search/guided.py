"""Tree search with a trained network."""

import math
import time
from typing import Protocol

import numpy as np

from blokus_agents.agent import require_turn
from blokus_agents.budget import Budget
from blokus_agents.search.allowance import Allowance, Clock
from blokus_agents.search.forest import Forest, Judge, TreeSettings
from blokus_agents.search.solver import compile_solver, solve_if_near
from blokus_agents.search.thumb import thumb_for
from blokus_env import Game, Rules

_MAX_NODES = 200_000  # of 1.2 kB
_MIN_BATCH, _MAX_BATCH = 4, 32
_BATCH_SHARE = 8  # a batch is this fraction of the tree, since its leaves are chosen blind
_SOLVER_POSITIONS = 200  # for each simulation, which takes about as long


class Networks(Protocol):
    """What `network.open_models` returns."""

    def evaluator(self, rules: Rules, /) -> Judge: ...
    def supports(self, rules: Rules, /) -> bool: ...
    def weight_hash(self, rules: Rules, /) -> str: ...


class SearchAgent:
    """PUCT search, with a network's policy as the prior and its values at the leaves.

    Args:
        models: Gives the network for a game.
        budget: For each move. Simulations kept from the last move's tree come on top.
        seed: For sampling moves, and for a neutral colour's moves within the tree.
        temperature: Above zero, moves are sampled by their visits to the power 1 / temperature.
        settings: How the tree explores.
        clock: What a time budget is measured on. `time.process_time` ignores other processes.
    """

    def __init__(
        self,
        models: Networks,
        budget: Budget,
        seed: int | None = None,
        temperature: float = 0.0,
        *,
        settings: TreeSettings | None = None,
        clock: Clock = time.perf_counter,
    ) -> None:
        if not 0 <= temperature < math.inf:
            raise ValueError(f"temperature must be a finite number from 0 up, not {temperature!r}")
        self.models = models
        self.budget = budget
        self.temperature = temperature
        self.settings = settings or TreeSettings()
        self._clock = clock
        self._ready: set[Rules] = set()
        self.reset(0, seed)

    def supports(self, rules: Rules) -> bool:
        return self.models.supports(rules)

    def weight_hash(self, rules: Rules) -> str:
        return self.models.weight_hash(rules)

    def reset(self, player: int, seed: int | None) -> None:
        self._random = np.random.default_rng(seed)
        self._last: tuple[Game, Forest] | None = None

    def end(self, game: Game) -> None:
        self._last = None

    def act(self, game: Game) -> int:
        require_turn(game)
        judge, legal = self.models.evaluator(game.rules), game.legal_actions()
        if len(legal) == 1 or game.player is None:
            return int(self._random.choice(legal))
        self._prepare(game, judge)
        allowance = Allowance(self.budget, self._clock)
        if solution := solve_if_near(game, allowance, _SOLVER_POSITIONS):
            return solution.action
        forest = self._inherited(game) or self._planted(game, judge, self._random.integers(1 << 62))
        done = 0
        while (left := allowance.simulations_left(done)) and forest.size < _MAX_NODES:
            batch = min(max(forest.size // _BATCH_SHARE, _MIN_BATCH), _MAX_BATCH, left)
            done += forest.grow(np.zeros(batch, np.int32))
        self._last = game.copy(), forest
        return self._choose(forest.roots[0])

    def _prepare(self, game: Game, judge: Judge) -> None:
        """Do what happens only once, such as compiling, before the clock starts."""
        if game.rules not in self._ready:
            thumb_for(game.rules)
            compile_solver(game)
            forest = self._planted(game, judge, 0)
            forest.grow(np.zeros(1, np.int32))
            forest.follow([], game.state)
            self._ready.add(game.rules)

    def _planted(self, game: Game, judge: Judge, seed: int | np.int64) -> Forest:
        forest = Forest(game.rules, judge, self.settings, int(seed))
        forest.plant(game.state, judge.evaluate(game.state))
        return forest

    def _inherited(self, game: Game) -> Forest | None:
        """What the last search found out about this position, if the game has gone on from it."""
        if self._last is None:
            return None
        (earlier, forest), self._last = self._last, None  # an interrupted search keeps no tree
        since = game.history[len(earlier.history) :]
        if not since or earlier.rules is not game.rules:
            return None
        rewound = game.copy()
        for _ in since:
            rewound.undo()
        return forest if rewound.key == earlier.key and forest.follow(since, game.state) else None

    def _choose(self, root: np.void) -> int:
        actions, tried, means = (
            root[name][: root["width"]] for name in ("action", "tried", "mean")
        )
        if not self.temperature:
            return int(actions[np.lexsort((means, tried))[-1]])
        weights = (tried.astype(np.float64) / tried.max()) ** (1 / self.temperature)
        return int(self._random.choice(actions, p=weights / weights.sum()))
