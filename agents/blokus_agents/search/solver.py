"""Perfect play for the last moves of a game with two sides."""

import math
from typing import NamedTuple

import numpy as np

from blokus_agents.budget import BudgetClock
from blokus_agents.lines import Line
from blokus_agents.search.heuristic import features_for
from blokus_agents.search.kernels import solver
from blokus_env import Game
from blokus_env.engine import STATE
from blokus_env.envs.rewards import margin

_CHUNK = 2000  # positions: about a millisecond
_MAX_TABLE_BITS = 20
_MAX_LISTED = 1 << 15  # the moves of all the positions on the stack
_POSITIONS_A_SECOND = 1_800_000  # only for guessing whether an attempt is worth making
_TIME_SHARE = 0.4
_INCLUDED_POSITIONS = 1_000_000  # a poor move can take more to solve than the best did
_PROBES = 8
_PRUNING = 0.7  # a tree of n games takes about n ** _PRUNING positions


class Solution(NamedTuple):
    action: int
    margin: float
    """The final score of the side to move minus the other's, if both play perfectly."""


def solve(game: Game, positions: int, allowance: BudgetClock | None = None) -> Solution | None:
    """The best move and its margin, or None if the search gives up.

    Args:
        game: With two sides.
        positions: The most that it may search.
        allowance: A move's budget, of which it may use part.
    """
    if game.is_over or game.rules.seating.num_sides != 2:
        return None
    depth = int(game.hands.sum()) + 1
    states = np.empty(depth, STATE)
    states[0] = game.state[0]
    frames, progress = np.zeros(depth, solver.FRAME), np.zeros(1, solver.PROGRESS)
    listed = np.empty(_MAX_LISTED, np.int32), np.empty(_MAX_LISTED, np.float32)
    table = np.zeros(1 << min((positions // 2).bit_length(), _MAX_TABLE_BITS), solver.ENTRY)
    arguments = game.tables, *features_for(game.rules), states, frames, *listed, table, progress
    for done in range(0, positions, _CHUNK):
        status = solver.advance(*arguments, min(_CHUNK, positions - done))
        if status == solver.SOLVED:
            return Solution(int(frames["best_action"][0]), float(frames["best"][0]))
        if status == solver.TOO_WIDE or (allowance and _share_is_spent(allowance)):
            break
    return None


def solve_if_near(game: Game, allowance: BudgetClock, per_simulation: int) -> Solution | None:
    """`solve` with part of a move's budget, if the end looks near enough for that to succeed.

    Args:
        per_simulation: The positions that it may search for each simulation of the budget.
    """
    if game.rules.seating.num_sides != 2:
        return None
    budget = allowance.budget
    if budget.seconds is None:
        expected = limit = (budget.simulations or 0) * per_simulation
    else:
        expected = math.ceil(budget.seconds * _TIME_SHARE * _POSITIONS_A_SECOND)
        limit = 10 * expected
    size = solver.log_size(game.tables, game.state, np.zeros(1, np.uint64), _PROBES)
    return solve(game, limit, allowance) if _PRUNING * size <= math.log(expected) else None


def with_solution(
    lines: list[Line], game: Game, included: list[int], clock: BudgetClock, per_simulation: int
) -> list[Line]:
    """If `solve_if_near` succeeds: its move first, and exact margins for it and those included."""
    best = solve_if_near(game, clock, per_simulation)
    if best is None or game.player is None:
        return lines
    sides, exact = game.rules.seating.player_sides, {best.action: best.margin}
    for action in set(included) - {best.action}:
        child = game.copy()
        child.play(action)
        if child.player is None:
            if child.is_over:
                exact[action] = float(margin(game.rules, child.scores)[game.player])
        elif reply := solve(child, _INCLUDED_POSITIONS):
            same_side = sides[child.player] == sides[game.player]
            exact[action] = reply.margin if same_side else -reply.margin
    first = Line(best.action, 0.0, 0, best.margin, (best.action,))
    by_action = {best.action: first} | {line.action: line for line in lines}
    return [
        line._replace(margin=exact.get(action, min(line.margin, best.margin)))
        for action, line in by_action.items()
    ]


def compile_solver(game: Game) -> None:
    """Compile or load the kernels now, before any clock is running."""
    solver.log_size(game.tables, game.state, np.zeros(1, np.uint64), 1)
    solve(game, 1)


def _share_is_spent(allowance: BudgetClock) -> bool:
    seconds = allowance.budget.seconds
    return seconds is not None and allowance.elapsed() > _TIME_SHARE * seconds
