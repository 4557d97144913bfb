"""A player that looks at one move only, and the worth of each feature of a move.

Trained networks are measured against `heuristic`, so changing a weight moves their scale.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from blokus_agents.search.kernels.rating import (
    BORDERED,
    COVERED,
    NOWHERE,
    RULE,
    TOUCHED,
    best_rated,
)
from blokus_env import Game, Rules
from blokus_env.agent import require_turn
from blokus_env.engine import LIST_SLACK, seed_streams

_NOISE = 0.5  # in the ratings' units, so that games differ but a clearly better move is played
_FLAT = {
    "size": 0.9,
    "takes_rival_corner": 1.9,
    "crowds_rival_corner": 0.75,
    "takes_contested": 0.45,
    "takes_friend_corner": -0.4,
    "takes_own_corner": -0.15,
    "central": 0.35,
    "opening": 5,
    "borders_usable": -0.3,
    "borders_private": -0.4,
    "borders_corner": -0.45,
    "new_corner": 0.4,
    "new_corner_room": 0.1,
    "new_corner_private": 0.4,
    "quick": (1.2, -0.35, 0.25, 0),
}
_STACKED = {
    "size": 0.6,
    "takes_rival_corner": 0.2,
    "opening": 1,
    "borders_usable": 0.1,
    "shows_face": 0.7,
    "hides_rival": 0.7,
    "caps_column": 1.0,
    "quick": (1.0, 0, 0, 0),
}


class HeuristicAgent:
    """Plays large pieces that take rivals' corners and open its own; in 3D, that cover rivals.

    Args:
        seed: For the noise that is added to the ratings.
    """

    def __init__(self, seed: int | None = None) -> None:
        self._stream = seed_streams(seed, 1)

    def reset(self, player: int, seed: int | None) -> None:
        """Begin a game as any `player`, with noise from `seed`."""
        self._stream = seed_streams(seed, 1)

    def act(self, game: Game) -> int:
        """The best-rated action in `game`."""
        require_turn(game)
        features, scratch = features_for(game.rules), scratch_for(game.rules)
        return best_rated(game.tables, *features, game.state, *scratch, _NOISE, self._stream)


class Features(NamedTuple):
    """The arguments that follow `tables` in every kernel that rates moves."""

    rule: NDArray[np.void]
    footprints: NDArray[np.uint16]


def features_for(rules: Rules) -> Features:
    return _features(rules)


def scratch_for(rules: Rules) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """Room for the actions and the ratings of any one position."""
    size = rules.actions.placements + LIST_SLACK
    return np.empty(size, np.int32), np.empty(size, np.float32)


@cache
def _features(rules: Rules) -> Features:
    geometry, actions = rules.geometry, rules.actions
    rule = np.zeros(1, RULE)
    for name, value in (_STACKED if geometry.stacked else _FLAT).items():
        rule[name] = value
    points = geometry.lattice.centers(geometry.cells)
    distances = np.linalg.norm(points - points[geometry.on_board.ravel()].mean(0), axis=1)
    rule["closeness"][0, : geometry.size] = distances.max() - distances
    neighbors = geometry.edge_neighbors
    rule["neighbors"] = -1
    rule["neighbors"][0, : geometry.size, : neighbors.shape[1]] = neighbors

    parts = {COVERED: actions.covers, BORDERED: actions.borders}
    if not geometry.stacked:  # cubes that meet along an edge do nothing for each other
        parts[TOUCHED] = actions.touches
    columns = [np.where(cells < 0, NOWHERE, cells + kind) for kind, cells in parts.items()]
    return Features(rule, np.ascontiguousarray(np.hstack(columns), np.uint16))
