"""Tree search without a network."""

import time
from functools import cache

import numpy as np
from numpy.typing import NDArray

from blokus_agents.agent import require_turn
from blokus_agents.budget import Budget
from blokus_agents.search.allowance import Allowance, Clock
from blokus_agents.search.kernels.mcts import EDGE, SEARCH, simulate
from blokus_agents.search.solver import compile_solver, solve_if_near
from blokus_agents.search.thumb import scratch_for, thumb_for
from blokus_env import Game
from blokus_env.engine import seed_streams
from blokus_env.rules.limits import MAX_COLORS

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
        self._stream = seed_streams(seed, 1)

    def end(self, game: Game) -> None:
        """Nothing to release: a tree lasts for one move."""

    def act(self, game: Game) -> int:
        require_turn(game)
        legal = game.legal_actions()
        if len(legal) == 1:
            return int(legal[0])
        _compile()
        thumb_for(game.rules)  # built once for each board, and not on the clock
        allowance = Allowance(self.budget, self._clock)
        if solution := solve_if_near(game, allowance, _SOLVER_POSITIONS):
            return solution.action
        edges = grow_tree(game, allowance, self._stream)
        choices = edges[1 : 1 + edges["children"][0]]
        return int(choices["action"][np.argmax(choices["visits"] + choices["mean"])])


def grow_tree(game: Game, allowance: Allowance, stream: NDArray[np.uint64]) -> NDArray[np.void]:
    """The EDGE records of a finished search. The root's moves start at 1."""
    rules = game.rules
    settings = np.zeros(1, SEARCH)
    for name, value in {**_SETTINGS, "used": 1}.items():
        settings[name] = value
    edges = np.empty(max(_MAX_EDGES, rules.actions.placements + 1), EDGE)
    edges[0] = 0
    seen = np.zeros(rules.num_actions * MAX_COLORS, np.uint16)
    tree = settings, edges, *scratch_for(rules), seen
    arguments = game.tables, *thumb_for(rules), game.state, *tree, stream
    done = 0
    while chunk := min(allowance.simulations_left(done), _CHUNK, _MAX_SIMULATIONS - done):
        simulate(*arguments, chunk)
        done += chunk
    return edges[: settings["used"][0]]


@cache
def _compile() -> None:
    game = Game("duo")
    grow_tree(game, Allowance(Budget(simulations=1), time.perf_counter), seed_streams(0, 1))
    compile_solver(game)
