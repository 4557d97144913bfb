"""Perfect play for the last moves of a game with two sides."""

import math
from typing import NamedTuple

import numpy as np

from blokus_agents.budget import BudgetClock
from blokus_agents.lines import Line, mirror_images
from blokus_agents.search.heuristic import features_for
from blokus_agents.search.kernels import solver
from blokus_env import Game, Rules
from blokus_env.agent import require_turn
from blokus_env.engine import STATE
from blokus_env.rules import checks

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
    """The best move and its margin, or None if that takes more positions or more time.

    Args:
        game: With two sides, and a move to make. Any other is refused.
        positions: The most that it may search.
        allowance: A move's budget, of which it may use part.
    """
    return _Search(game, positions, allowance).run()


def solve_moves(game: Game, positions: int) -> dict[int, float] | None:
    """By legal action, the mover's final margin if both sides then play perfectly.

    It gives None if that takes more positions. Moves that are the same by symmetry are solved once.

    Args:
        game: With two sides, and a move to make. Any other is refused.
        positions: The most that it may search, for all the moves together.
    """
    search = _Search(game, positions)
    margins: dict[int, float] = {}
    images, guess = mirror_images(game), 0.0
    for action in reversed(game.legal_actions().tolist()):
        if action not in margins:
            found = search.margin(action, guess)
            if found is None:
                return None
            guess = found
            margins |= dict.fromkeys(images[:, action].tolist(), found)
    return dict(sorted(margins.items()))


def best_line(game: Game, positions: int) -> list[int] | None:
    """The actions of one perfect ending, or None if one of them takes more positions.

    Args:
        game: With two sides.
        positions: The most that it may search for each move.
    """
    game, played = game.copy(), len(game.history)
    while not game.is_over:
        best = solve(game, positions)
        if best is None:
            return None
        game.play(best.action)
    return game.history[played:]


def require_two_sides(rules: Rules) -> None:
    if rules.seating.num_sides != 2:
        raise ValueError(
            f"only a game with two sides can be solved, and this one has {rules.seating.num_sides}"
            ": with more, a move's value depends on whom the others choose to harm"
        )


class _Search:
    """Searches below one position, which share a table and a number of positions to spend."""

    def __init__(self, game: Game, positions: int, allowance: BudgetClock | None = None) -> None:
        require_two_sides(game.rules)
        require_turn(game)
        self._left, self._allowance = checks.integer("positions", positions, 0), allowance
        depth = int(game.hands.sum()) + 1
        states = np.empty(depth, STATE)
        states[0] = game.state[0]
        self._frames, self._progress = np.zeros(depth, solver.FRAME), np.zeros(1, solver.PROGRESS)
        self._actions, ratings = np.empty(_MAX_LISTED, np.int32), np.empty(_MAX_LISTED, np.float32)
        table = np.zeros(1 << min((self._left // 2).bit_length(), _MAX_TABLE_BITS), solver.ENTRY)
        stack = states, self._frames, self._actions, ratings
        self._arguments = game.tables, *features_for(game.rules), *stack, table, self._progress

    def run(self) -> Solution | None:
        root, searched = self._frames[0], self._progress["positions"]
        while self._left:
            before = int(searched[0])
            status = solver.advance(*self._arguments, min(_CHUNK, self._left))
            self._left -= int(searched[0]) - before
            if status == solver.SOLVED:
                return Solution(int(root["best_action"]), float(root["best"]))
            if status == solver.TOO_WIDE or (self._allowance and _share_is_spent(self._allowance)):
                break
        return None

    def margin(self, action: int, guess: float) -> float | None:
        """One move's margin, by MTD(f): narrow windows that follow the bounds from a `guess`."""
        while bound := self._within(action, guess - 0.5, guess + 0.5):
            if bound.margin == guess:  # margins are whole numbers, so only this one is inside
                return guess + 0.0  # not -0.0
            guess = bound.margin
        return None

    def _within(self, action: int, alpha: float, beta: float) -> Solution | None:
        """Go on as a search that has begun, and whose root has only this move left to try."""
        root = self._frames[0]
        root["alpha"], root["beta"], root["best"] = alpha, beta, -math.inf
        root["next"], root["end"], self._actions[0] = 0, 1, action
        self._progress["positions"] += 1
        return self.run()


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
    if best is None:
        return lines
    images = mirror_images(game)
    exact = dict.fromkeys(images[:, best.action].tolist(), best.margin)
    for action in included:
        if action not in exact:
            found = _Search(game, _INCLUDED_POSITIONS).margin(action, best.margin)
            exact |= {} if found is None else dict.fromkeys(images[:, action].tolist(), found)
    first = Line(best.action, 0.0, 0, best.margin, (best.action,))
    by_action = {best.action: first} | {line.action: line for line in lines}
    return [
        line._replace(margin=exact[action], exact=True)
        if action in exact
        else line._replace(margin=min(line.margin, best.margin))
        for action, line in by_action.items()
    ]


def compile_solver(game: Game) -> None:
    """Compile or load the kernels that `game` needs now, before any clock is running."""
    if game.rules.seating.num_sides == 2:
        solver.log_size(game.tables, game.state, np.zeros(1, np.uint64), 1)
        solve(game, 1)


def _share_is_spent(allowance: BudgetClock) -> bool:
    seconds = allowance.budget.seconds
    return seconds is not None and allowance.elapsed() > _TIME_SHARE * seconds
