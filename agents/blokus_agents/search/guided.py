"""Tree search with a trained network."""

import math
import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Protocol, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from blokus_agents.budget import Budget, BudgetClock, Clock, is_settled
from blokus_agents.lines import Line, checked_moves, fair_visits, listed, ranked
from blokus_agents.search.endgame import Endgame, compile_endgame, placements_left
from blokus_agents.search.forest import SWITCHES, Evaluator, Forest, TreeSettings
from blokus_agents.search.heuristic import features_for
from blokus_agents.search.kernels.tree import NONE, WIDTH
from blokus_agents.search.solver import compile_solver, solve_if_near, with_solution
from blokus_env import Game, Rules
from blokus_env.agent import require_turn

_MAX_NODES = 200_000  # of 1.2 kB
_MIN_BATCH = 4
_BATCH_SHARE = 8  # a batch is this fraction of the tree, since its leaves are chosen blind
_SOLVER_POSITIONS = 200  # for each simulation, which takes about as long


class Networks(Protocol):
    """What `network.open_models` returns."""

    def evaluator(self, rules: Rules, /) -> Evaluator: ...
    def supports(self, rules: Rules, /) -> bool: ...
    def weight_hash(self, rules: Rules, /) -> str: ...


class SearchAgent:
    """PUCT search, with a network's policy as the prior and its values at the leaves.

    Args:
        models: What `network.open_models` returns, or an evaluator of your own for one game:
            any object whose `evaluate(states)` returns what `network.Evaluation` holds.
        budget: For each move. Simulations kept from the last move's tree come on top.
        seed: For sampling moves, and for a neutral colour's moves within the tree.
        temperature: Above zero, moves are sampled by their visits to the power 1 / temperature.
        settings: How the tree explores. By default a shipped generation has its own.
        clock: What a time budget is measured on. `time.process_time` ignores other processes.
    """

    def __init__(
        self,
        models: Networks | Evaluator,
        budget: Budget,
        seed: int | None = None,
        temperature: float = 0.0,
        *,
        settings: TreeSettings | None = None,
        clock: Clock = time.perf_counter,
    ) -> None:
        if not 0 <= temperature < math.inf:
            raise ValueError(f"temperature must be a finite number from 0 up, not {temperature!r}")
        if not hasattr(models, "evaluator") and not hasattr(models, "evaluate"):
            raise ValueError(f"search needs an object with evaluate(states), not {models!r}")
        self.models = models
        self.budget = budget
        self.temperature = temperature
        row = getattr(models, "search", None)
        shipped = TreeSettings(**row) if isinstance(row, Mapping) else TreeSettings()
        settings = settings or shipped
        unset = [name for name in SWITCHES if getattr(settings, name) is None]
        self.settings = replace(settings, **{name: getattr(shipped, name) for name in unset})
        self._clock = clock
        self._ready: set[Rules] = set()
        self.reset(0, seed)

    def supports(self, rules: Rules) -> bool:
        """Whether its network or evaluator is for a game with these `rules`."""
        return bool(self.models.supports(rules)) if hasattr(self.models, "supports") else True

    def weight_hash(self, rules: Rules) -> str | None:
        """The checksum of its network for these `rules`, if there is one."""
        return self.models.weight_hash(rules) if hasattr(self.models, "weight_hash") else None

    def _evaluator(self, rules: Rules) -> Evaluator:
        models: Any = self.models
        evaluator: Evaluator = models.evaluator(rules) if hasattr(models, "evaluator") else models
        return evaluator

    def reset(self, player: int, seed: int | None) -> None:
        """Begin a game as any `player`: drop the tree, and draw from `seed`."""
        self._random = np.random.default_rng(seed)
        self._last: tuple[Game, Forest] | None = None

    def end(self, game: Game) -> None:
        """Drop the tree of `game`."""
        self._last = None

    def act(self, game: Game) -> int:
        """The action to play in `game`, after a search."""
        require_turn(game)
        evaluator, legal = self._evaluator(game.rules), game.legal_actions()
        if len(legal) == 1 or game.player is None:
            return int(self._random.choice(legal))
        self._prepare(game, evaluator)
        allowance = BudgetClock(self.budget, self._clock)
        if solution := solve_if_near(game, allowance, _SOLVER_POSITIONS):
            return solution.action
        early_stop = self._stops_early(game.rules)
        if (left := self._placements_left(game, evaluator)) is not None:
            seed = int(self._random.integers(1 << 62))
            endgame = self._endgame(game, evaluator, left, allowance, seed)
            endgame.grow(allowance, early_stop)
            self._last = None
            return self._choose(*endgame.moves)
        forest = self._inherited(game) or self._new_tree(
            game, evaluator, self._random.integers(1 << 62)
        )
        _grow(forest, allowance, early_stop=early_stop)
        self._last = game.copy(), forest
        return self._choose(*forest.moves)

    def analyze(
        self, game: Game, *, top: int | None = None, include: Iterable[SupportsIndex] = ()
    ) -> list[Line]:
        """The moves that a search with the agent's budget tried, most visited first.

        Moves that are the same by symmetry are listed once.

        Args:
            game: A player must be to move.
            top: Keep only so many.
            include: Actions to keep in any case, which get simulations of their own if need be.
        """
        wanted, evaluator = checked_moves(game, include), self._evaluator(game.rules)
        if len(wanted) >= WIDTH:
            raise ValueError(f"a search can include at most {WIDTH - 1} moves, not {len(wanted)}")
        self._prepare(game, evaluator)
        in_points = not getattr(evaluator, "win_points", None)  # as the playouts and solver are
        if in_points and (left := self._placements_left(game, evaluator)) is not None:
            allowance = BudgetClock(self.budget, self._clock)
            lines = self._endgame(game, evaluator, left, allowance, 0).lines(allowance, wanted)
        else:
            lines = self._lines(game, evaluator, wanted)
        if in_points:
            clock = BudgetClock(self.budget, self._clock)
            lines = with_solution(lines, game, wanted, clock, _SOLVER_POSITIONS)
        return listed(game, lines, top, wanted)

    def _lines(self, game: Game, evaluator: Evaluator, wanted: list[int]) -> list[Line]:
        seen = evaluator.evaluate(game.state)
        forest = Forest(game.rules, evaluator, self.settings)
        forest.set_roots(game.state, seen)
        left_out = set(wanted) - set(forest.moves[0].tolist())
        if left_out:  # rank them just below the likeliest move, so that the root keeps them
            lifted = np.isin(seen.legal_actions, wanted) & (seen.log_probs < max(seen.log_probs))
            below_best = np.nextafter(np.float32(max(seen.log_probs)), np.float32(-np.inf))
            forest.set_roots(game.state, seen, np.where(lifted, below_best, seen.log_probs))
        done = _grow(forest, BudgetClock(self.budget, self._clock))
        actions, visits, utilities = (column.copy() for column in forest.moves)  # it may grow again
        actions, order = actions.tolist(), ranked(visits, utilities)
        for slot in (slot for slot, action in enumerate(actions) if action in wanted):
            if (more := fair_visits(done) - int(visits[slot])) > 0:
                _grow(forest, BudgetClock(Budget(more), self._clock), slot)
        priors = dict(zip(np.asarray(seen.legal_actions), np.exp(seen.log_probs), strict=True))
        tried, means = forest.roots[0]["tried"], forest.move_values(WIDTH)[0, :, game.player]
        return [
            Line(a, float(priors[a]), int(tried[slot]), float(means[slot]), forest.variation(slot))
            for slot, a in ((slot, actions[slot]) for slot in order if tried[slot])
        ]

    def _plays_out(self, rules: Rules, evaluator: Evaluator) -> bool:
        """Playouts start from a network's view of moves that are not yet legal."""
        if self.settings.endgame is None:
            return _suits(rules) and _is_network(evaluator)
        if self.settings.endgame and not hasattr(evaluator, "predict"):
            raise ValueError(f"endgame=True needs a network's Evaluator, not {evaluator!r}")
        return self.settings.endgame

    def _stops_early(self, rules: Rules) -> bool:
        wanted = _suits(rules) if self.settings.early_stop is None else self.settings.early_stop
        return wanted and not self.temperature

    def _placements_left(self, game: Game, evaluator: Evaluator) -> NDArray[np.void] | None:
        return placements_left(game) if self._plays_out(game.rules, evaluator) else None

    def _endgame(
        self,
        game: Game,
        evaluator: Evaluator,
        left: NDArray[np.void],
        clock: BudgetClock,
        seed: int,
    ) -> Endgame:
        """A search by playouts, which has heard the network's own if that is still worth it."""
        bonus = self.settings.win_bonus + self.settings.endgame_bonus
        endgame = Endgame(game, left, evaluator, bonus, seed)
        if endgame.is_open and (half := clock.split()):
            forest = self._new_tree(game, evaluator, seed)
            _grow(forest, half)
            endgame.heed(*forest.moves)
        return endgame

    def _prepare(self, game: Game, evaluator: Evaluator) -> None:
        """Do what happens only once, such as compiling, before the clock starts."""
        if game.rules not in self._ready:
            features_for(game.rules)
            compile_solver(game)
            if self._plays_out(game.rules, evaluator):
                compile_endgame(game)
            forest = self._new_tree(game, evaluator, 0)
            forest.grow(np.zeros(1, np.int32))
            forest.follow([], game.state)
            self._ready.add(game.rules)

    def _new_tree(self, game: Game, evaluator: Evaluator, seed: int | np.int64) -> Forest:
        forest = Forest(game.rules, evaluator, self.settings, int(seed))
        forest.set_roots(game.state, evaluator.evaluate(game.state))
        return forest

    def _inherited(self, game: Game) -> Forest | None:
        """What the last search found out about this position, if the game has gone on from it."""
        if self._last is None:
            return None
        (earlier, forest), self._last = self._last, None  # an interrupted search keeps no tree
        since = game.history[len(earlier.history) :]
        if not since or earlier.rules is not game.rules:
            return None
        try:
            for action in since:  # forwards, since a game from an edited state cannot undo
                earlier.play(action)
        except ValueError:
            return None
        return forest if earlier.key == game.key and forest.follow(since, game.state) else None

    def _choose(self, actions: NDArray[Any], tried: NDArray[Any], means: NDArray[Any]) -> int:
        if not self.temperature:
            return int(actions[ranked(tried, means)[0]])
        weights = (tried.astype(np.float64) / tried.max()) ** (1 / self.temperature)
        return int(self._random.choice(actions, p=weights / weights.sum()))


def _suits(rules: Rules) -> bool:
    """Generations of weights and stored matches rely on this rule, so it never changes."""
    return rules.seating.num_sides > 2 and not rules.geometry.stacked


def _is_network(evaluator: Evaluator) -> bool:
    """Whether it is a `network.Evaluator`, without importing torch to find out."""
    return any(
        kind.__module__.startswith("blokus_agents.network") for kind in type(evaluator).__mro__
    )


def _grow(forest: Forest, clock: BudgetClock, slot: int = NONE, early_stop: bool = False) -> int:
    """Spend a budget on a lone tree, or on one of its root's moves. Returns the simulations."""
    done = 0
    while (left := clock.simulations_left(done)) and forest.size < _MAX_NODES:
        if early_stop and done > _MIN_BATCH and is_settled(forest.roots["tried"][0].tolist(), left):
            break
        batch = min(max(forest.size // _BATCH_SHARE, _MIN_BATCH), forest.settings.leaves, left)
        done += forest.grow(np.zeros(batch, np.int32), np.full(batch, slot, np.int32))
    return done
