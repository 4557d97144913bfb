"""The rule of thumb: what each feature of a move is worth, in the form that kernels read.

Trained networks are measured against `heuristic`, so changing a weight changes a yardstick.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from blokus_agents.search.kernels.rating import BORDERED, COVERED, NOWHERE, RULE, TOUCHED
from blokus_env import Rules
from blokus_env.engine import LIST_SLACK
from blokus_env.rules.actions import Actions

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


class Thumb(NamedTuple):
    """The arguments that follow `tables` in every kernel that rates moves."""

    rule: NDArray[np.void]
    footprints: NDArray[np.uint16]


def thumb_for(rules: Rules) -> Thumb:
    return _thumb(rules.actions)


def scratch_for(rules: Rules) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """Room for the actions and the ratings of any one position."""
    size = rules.actions.placements + LIST_SLACK
    return np.empty(size, np.int32), np.empty(size, np.float32)


@cache
def _thumb(actions: Actions) -> Thumb:
    geometry = actions.geometry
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
    return Thumb(rule, np.ascontiguousarray(np.hstack(columns), np.uint16))
