"""Scores only the legal moves, which are about one in two hundred actions.

A move's features are the sum of per-cell features over the cells that it covers, borders and
touches, plus those of its piece. That carries over between pieces, and fits any geometry.
Compiled kernels do the sums where they may, and plain torch does them elsewhere.
"""

from functools import cache, partial, reduce
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from blokus_agents.network.cpu import choice
from blokus_agents.network.cpu.autograd import SumTaps
from blokus_agents.network.cpu.floats import LANES
from blokus_agents.network.positions import Positions, checked_moves, position_of_moves, to_device
from blokus_agents.network.trunks import CellLinear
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
        parts = self._cells(features), self._pieces(features.mean((1, 2)))
        rows = torch.cat([part.reshape(features.shape[0], -1, self._features) for part in parts], 1)
        moves = move_sums(rows, self._rules, positions)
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


def move_sums(rows: Tensor, rules: Rules, positions: Any) -> Tensor:
    """`sum_taps` for the legal moves of `Positions`, or of `dense.TensorPositions`."""
    taps = tap_table(rules)
    if isinstance(positions.legal, Tensor):
        return _add_up(rows, to_device(taps, rows.device)[positions.legal], positions.rows)
    return sum_taps(rows, taps, positions.legal, positions.offsets)


def sum_taps(
    rows: Tensor, taps: NDArray[np.int16], legal: NDArray[np.int32], offsets: NDArray[np.int64]
) -> Tensor:
    """(moves, features), from `rows` of shape (positions, rows, features)."""
    legal, offsets = checked_moves(legal, offsets, len(rows), len(taps))
    if not choice.suits(rows):
        return portable_sum_taps(rows, taps, legal, offsets)
    features = rows.shape[2]
    if features % LANES:
        whole_vectors = functional.pad(rows, (0, -features % LANES))
        return sum_taps(whole_vectors, taps, legal, offsets)[:, :features]
    plain = partial(portable_sum_taps, taps=taps, legal=legal, offsets=offsets)
    summed: Tensor = SumTaps.apply(rows, (taps, legal, offsets), plain)  # type: ignore[no-untyped-call]
    return summed


def portable_sum_taps(
    rows: Tensor, taps: NDArray[np.int16], legal: NDArray[np.int32], offsets: NDArray[np.int64]
) -> Tensor:
    named = to_device(taps[legal], rows.device)
    return _add_up(rows, named, position_of_moves(offsets, rows.device))


def _add_up(rows: Tensor, taps: Tensor, position: Tensor) -> Tensor:
    """For each move's `taps` and `position`. A few taps at a time bound the memory.

    `embedding_bag` has no second derivative, and before torch 2.10 no first one on MPS.
    """
    table, padding = rows.flatten(0, 1), rows.shape[0] * rows.shape[1]
    named, first = taps.long(), position[:, None] * rows.shape[1]
    indices, table = (
        torch.where(named < 0, padding, first + named),
        functional.pad(table, (0, 0, 0, 1)),
    )
    parts = (functional.embedding(part, table).sum(1) for part in indices.split(_TAPS_AT_ONCE, 1))
    return reduce(torch.add, parts)
