"""Scores only the legal moves, which are about one in two hundred actions.

A move's features are the sum of per-cell features over the cells that it covers, borders and
touches, plus those of its piece. That carries over between pieces, and fits any geometry.
"""

from functools import cache, reduce

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from blokus_agents.network.architecture.operations import operation
from blokus_agents.network.architecture.positions import Positions, to_device
from blokus_agents.network.architecture.trunks import CellLinear
from blokus_env import Rules

ROLES = 3  # covered, bordered, touched
_TAPS_AT_ONCE = 8


class MoveHead(nn.Module):
    """One number for each legal move, such as a logit or a Q-value. It starts out near zero.

    Args:
        rules: The game.
        width: How many features each cell has.
        features: How many features a move adds up over its cells.
    """

    def __init__(self, rules: Rules, width: int, features: int = 16) -> None:
        super().__init__()
        self._rules, self._features = rules, features
        self._cells = CellLinear(width, rules.geometry.levels * ROLES * features, bias=False)
        self._pieces = nn.Linear(width, len(rules.pieces) * features)
        self._out = nn.Linear(2 * features, 1, bias=False)
        with torch.no_grad():
            self._cells.weight.mul_(0.3)
            self._out.weight.mul_(0.1)

    def forward(self, features: Tensor, positions: Positions) -> Tensor:
        """(moves,) for `positions`, from `features` of shape (positions, rows, columns, width)."""
        board = self._rules.geometry.rows, self._rules.geometry.columns
        if features.ndim != 4 or features.shape[:3] != (positions.size, *board):
            raise ValueError(
                f"features must be (positions, rows, columns, width) and begin with "
                f"{(positions.size, *board)}, not be {tuple(features.shape)}"
            )
        pieces = self._pieces(features.mean((1, 2))).unflatten(1, (-1, self._features))
        moves, _ = read_out(features, self._cells, None, pieces, self._rules, positions)
        scores: Tensor = self._out(torch.cat([moves, moves.relu()], 1))
        return scores[:, 0]


@cache
def tap_table(rules: Rules) -> NDArray[np.int16]:
    """For each action, the rows to add up, and then -1.

    Rows are laid out as a convolution emits them: by row, column, level and role. Those of the
    pieces follow.
    """
    geometry, actions = rules.geometry, rules.actions
    level, place = np.divmod(np.arange(geometry.size), geometry.rows * geometry.columns)
    first_row = (place * geometry.levels + level) * ROLES
    columns = [
        np.append(first_row + role, -1).astype(np.int16)[cells]
        for role, cells in enumerate((actions.covers, actions.borders, actions.touches))
    ]
    pieces = np.repeat(actions.shape_piece, geometry.size) + geometry.size * ROLES
    table = np.column_stack([*columns, pieces.astype(np.int16)])
    table.view(np.uint16).sort(axis=1)  # unsigned, so that -1 comes last
    return np.ascontiguousarray(table[:, : (table >= 0).sum(1).max()])


@operation
def read_out(
    features: Tensor,
    move_maps: nn.Linear,
    value_maps: nn.Linear | None,
    pieces: Tensor,
    rules: Rules,
    positions: Positions,
) -> tuple[Tensor, Tensor | None]:
    """Each legal move's sum of features, (moves, features), and each cell's `value_maps`.

    Args:
        features: (positions, rows, columns, width).
        move_maps: From a cell's features to its rows of `tap_table`.
        pieces: (positions, pieces, features): the pieces' rows.
    """
    cells = move_maps(features).reshape(pieces.shape[0], -1, pieces.shape[2])
    moves = sum_taps(torch.cat([cells, pieces], 1), rules, positions)
    return moves, None if value_maps is None else value_maps(features)


def sum_taps(rows: Tensor, rules: Rules, positions: Positions) -> Tensor:
    """(moves, features), from (positions, rows, features). A few taps at a time bound the memory.

    `embedding_bag` has no second derivative, and before torch 2.10 no first one on MPS.
    """
    positions, device = positions._checked(rules.num_actions), rows.device
    table = tap_table(rules)
    if isinstance(positions.legal, Tensor):
        taps = to_device(table, device)[positions.legal].long()
    else:
        taps = to_device(table[positions.legal], device).long()
    first = to_device(positions.rows, device)[:, None] * rows.shape[1]
    padded = functional.pad(rows.flatten(0, 1), (0, 0, 0, 1))
    indices = torch.where(taps < 0, padded.shape[0] - 1, first + taps)
    parts = (functional.embedding(part, padded).sum(1) for part in indices.split(_TAPS_AT_ONCE, 1))
    return reduce(torch.add, parts)
