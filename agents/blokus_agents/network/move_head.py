"""Scores only the legal moves, which are about one in two hundred actions.

A move's features are the sum of per-cell features over the cells that it covers, borders and
touches, plus those of its piece. That carries over between pieces, and fits any geometry.
Compiled kernels do the sums on a CPU, and plain torch does them on any other device.
"""

from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from blokus_agents.network.kernels import head
from blokus_agents.network.kernels.floats import LANES
from blokus_env.rules.actions import Actions

ROLES = 3  # covered, bordered, touched


@cache
def tap_table(actions: Actions) -> NDArray[np.int16]:
    """For each action, the rows to add up, and then -1.

    Rows are laid out as a convolution emits them: by row, column, level and role. Those of the
    pieces follow.
    """
    geometry = actions.geometry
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


def sum_taps(
    rows: Tensor, taps: NDArray[np.int16], legal: NDArray[np.int32], offsets: NDArray[np.int64]
) -> Tensor:
    """(moves, features), from `rows` of shape (positions, rows, features)."""
    if rows.device.type != "cpu":
        return portable_sum_taps(rows, taps, legal, offsets)
    features = rows.shape[2]
    if features % LANES:
        whole_vectors = functional.pad(rows, (0, -features % LANES))
        return sum_taps(whole_vectors, taps, legal, offsets)[:, :features]
    summed: Tensor = _SumTaps.apply(rows, taps, legal, offsets)  # type: ignore[no-untyped-call]
    return summed


def log_softmax(logits: Tensor, offsets: NDArray[np.int64]) -> Tensor:
    """Normalises each position's part of a flat list of logits."""
    if logits.device.type != "cpu":
        return portable_log_softmax(logits, offsets)
    result: Tensor = _LogSoftmax.apply(logits, offsets)  # type: ignore[no-untyped-call]
    return result


def _position_of_moves(offsets: NDArray[np.int64], device: torch.device) -> Tensor:
    return torch.from_numpy(np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))).to(device)


def portable_sum_taps(
    rows: Tensor, taps: NDArray[np.int16], legal: NDArray[np.int32], offsets: NDArray[np.int64]
) -> Tensor:
    named = torch.from_numpy(taps[legal]).to(rows.device).long()
    first = _position_of_moves(offsets, rows.device)[:, None] * rows.shape[1]
    return (rows.flatten(0, 1)[first + named] * (named >= 0)[..., None]).sum(1)


def portable_log_softmax(logits: Tensor, offsets: NDArray[np.int64]) -> Tensor:
    position = _position_of_moves(offsets, logits.device)
    zeros = logits.new_zeros(len(offsets) - 1)
    largest = zeros.scatter_reduce(0, position, logits.detach(), "amax", include_self=False)
    shifted = logits - largest[position]
    return shifted - zeros.index_add(0, position, shifted.exp())[position].log()


class _SumTaps(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        rows: Tensor,
        taps: NDArray[np.int16],
        legal: NDArray[np.int32],
        offsets: NDArray[np.int64],
    ) -> Tensor:
        ctx.moves, ctx.shape = (taps, legal, offsets), rows.shape
        out = torch.empty(len(legal), rows.shape[2])
        head.gather(rows.detach().contiguous().numpy(), taps, legal, offsets, out.numpy())
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        rows = torch.empty(ctx.shape)
        taps, legal, offsets = ctx.moves
        head.scatter(rows.numpy(), taps, legal, offsets, gradient.contiguous().numpy())
        return rows, None, None, None


def _spread_sum(values: Tensor, offsets: NDArray[np.int64]) -> Tensor:
    sums = torch.empty(len(values))
    head.spread_sum(values.contiguous().numpy(), offsets, sums.numpy())
    return sums


class _LogSoftmax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, offsets: NDArray[np.int64]) -> Tensor:
        result = torch.empty(len(logits))
        head.subtract_maximum(logits.detach().contiguous().numpy(), offsets, result.numpy())
        weights = result.exp()
        totals = _spread_sum(weights, offsets)
        ctx.offsets, ctx.probabilities = offsets, weights / totals
        return result.sub_(totals.log_())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient - ctx.probabilities * _spread_sum(gradient, ctx.offsets), None
