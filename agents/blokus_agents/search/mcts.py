"""Tree search without a network."""

import time
from collections.abc import Iterable
from functools import cache
from typing import SupportsIndex

import numpy as np
from numpy.typing import NDArray

from blokus_agents.budget import Budget, BudgetClock, Clock
from blokus_agents.lines import Line, checked_moves, fair_visits, listed
from blokus_agents.search.heuristic import features_for, scratch_for
from blokus_agents.search.kernels import MAX_COLORS
from blokus_agents.search.kernels.mcts import EDGE, SEARCH, simulate
from blokus_agents.search.solver import compile_solver, solve_if_near, with_solution
from blokus_env import Game
from blokus_env.agent import require_turn
from blokus_env.engine import seed_streams

_SETTINGS = {
    "exploration": 0.9,
    "temperature": 1.1,
    "cutoff": 6.0,
    "doubt": 0.045,
    "trust": 4.0,
    "rave": 27.0,
    "margin_scale": 7.0,
    "candidates": 2,
    "expand_after": 2,
}
_MAX_EDGES = 2_000_000  # 80 MB, of which a short search touches little
_MAX_SIMULATIONS = 2**31 - 1  # what a visit count holds
_CHUNK = 128
_SOLVER_POSITIONS = 30  # for each simulation, which plays about as many moves


class MctsAgent:
    """Monte Carlo tree search on one thread, for any variant and seating.

    Args:
        budget: For each move. With simulations, the same seed gives the same moves.
        seed: For the playouts.
        clock: What a time budget is measured on. `time.thread_time` ignores other processes.
    """

    def __init__(
        self, budget: Budget, seed: int | None = None, *, clock: Clock = time.perf_counter
    ) -> None:
        self.budget = budget
        self._clock = clock
        self._stream = seed_streams(seed, 1)
        _compile()

    def reset(self, player: int, seed: int | None) -> None:
        """Begin a game as any `player`, with playouts from `seed`."""
        self._stream = seed_streams(seed, 1)

    def end(self, game: Game) -> None:
        """Nothing of `game` to release: a tree lasts for one move."""

    def act(self, game: Game) -> int:
        """The action to play in `game`, after a search."""
        require_turn(game)
        legal = game.legal_actions()
        if len(legal) == 1:
            return int(legal[0])
        _compile()
        features_for(game.rules)  # built once for each board, and not on the clock
        allowance = BudgetClock(self.budget, self._clock)
        if solution := solve_if_near(game, allowance, _SOLVER_POSITIONS):
            return solution.action
        tree = Tree(game, self._stream)
        tree.grow(allowance)
        return int(tree.edges["action"][tree.best(0)])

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
        wanted = checked_moves(game, include)
        features_for(game.rules)
        tree = Tree(game, seed_streams(0, 1), margins=True)
        done = tree.grow(BudgetClock(self.budget, self._clock))
        moves = tree.children(0)
        own = tree.edges[moves]
        order = moves[np.argsort(-(own["visits"] + own["mean"]), kind="stable")]
        for edge in moves[np.isin(own["action"], wanted)].tolist():
            tree.force(edge, fair_visits(done) - int(tree.edges["visits"][edge]))
        lines = [tree.line(edge) for edge in order.tolist() if tree.edges["visits"][edge]]
        clock = BudgetClock(self.budget, self._clock)
        lines = with_solution(lines, game, wanted, clock, _SOLVER_POSITIONS)
        return listed(game, lines, top, wanted)


class Tree:
    """One search's EDGE records. Edge 0 leads to the root."""

    def __init__(self, game: Game, stream: NDArray[np.uint64], margins: bool = False) -> None:
        rules = game.rules
        self._settings = np.zeros(1, SEARCH)
        for name, value in {**_SETTINGS, "used": 1}.items():
            self._settings[name] = value
        self._edges = np.empty(max(_MAX_EDGES, rules.actions.placements + 1), EDGE)
        self._edges[0] = 0
        self._margins = np.zeros(rules.actions.placements + 1 if margins else 0)
        seen = np.zeros(rules.num_actions * MAX_COLORS, np.uint16)
        tree = self._settings, self._edges, *scratch_for(rules), seen, self._margins
        self._arguments = game.tables, *features_for(rules), game.state, *tree, stream

    @property
    def edges(self) -> NDArray[np.void]:
        return self._edges[: self._settings["used"][0]]

    def grow(self, clock: BudgetClock) -> int:
        """Spend a budget in chunks, between which Ctrl-C gets through. Returns the simulations."""
        done = 0
        while chunk := min(clock.simulations_left(done), _CHUNK, _MAX_SIMULATIONS - done):
            simulate(*self._arguments, chunk)
            done += chunk
        return done

    def force(self, edge: int, simulations: int) -> None:
        """Add simulations that start with one of the root's moves."""
        if simulations > 0:
            self._settings["forced"] = edge
            self.grow(BudgetClock(Budget(simulations), time.perf_counter))
            self._settings["forced"] = 0

    def children(self, edge: int) -> NDArray[np.int64]:
        return np.arange(self._edges["children"][edge]) + int(self._edges["first"][edge])

    def best(self, edge: int) -> int:
        moves = self.children(edge)
        return int(moves[np.argmax(self._edges["visits"][moves] + self._edges["mean"][moves])])

    def line(self, edge: int) -> Line:
        edges, path = self._edges, [edge]
        while edges["children"][path[-1]] and edges["visits"][best := self.best(path[-1])]:
            path.append(best)
        visits, variation = int(edges["visits"][edge]), tuple(edges["action"][path].tolist())
        margin = float(self._margins[edge]) / visits
        return Line(variation[0], float(edges["prior"][edge]), visits, margin, variation)


@cache
def _compile() -> None:
    game = Game("duo")
    Tree(game, seed_streams(0, 1)).grow(BudgetClock(Budget(simulations=1), time.perf_counter))
    compile_solver(game)
