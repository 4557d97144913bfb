"""The move head on a CPU. Position i's moves are `legal[offsets[i]:offsets[i + 1]]`."""

import numpy as np

from blokus_env.engine.compiler import float_kernel, kernel
from blokus_env.engine.intrinsics import LANES, add_row, on_stack
from blokus_env.engine.layout import Array

_new_sum = on_stack(np.dtype([("lanes", "f4", (1, LANES))]))


@kernel
def gather(cells: Array, taps: Array, legal: Array, offsets: Array, out: Array) -> None:
    """Add to each move's row of `out` the rows of `cells[i]` that its taps name."""
    total = _new_sum()
    for position in range(len(cells)):
        for move in range(offsets[position], offsets[position + 1]):
            for lane in range(LANES):
                total.lanes[0, lane] = 0
            for tap in taps[np.uint32(legal[move])]:
                if tap < 0:
                    break
                add_row(total.lanes, 0, cells, position * cells.shape[1] + tap)
            add_row(out, move, total.lanes, 0)


@kernel
def scatter(cells: Array, taps: Array, legal: Array, offsets: Array, gradient: Array) -> None:
    """The transpose of `gather`."""
    for position in range(len(cells)):
        for move in range(offsets[position], offsets[position + 1]):
            for tap in taps[np.uint32(legal[move])]:
                if tap < 0:
                    break
                add_row(cells, position * cells.shape[1] + tap, gradient, move)


@float_kernel
def subtract_maximum(values: Array, offsets: Array, out: Array) -> None:
    for position in range(len(offsets) - 1):
        largest = np.float32(-np.inf)
        for move in range(offsets[position], offsets[position + 1]):
            largest = max(largest, values[move])
        for move in range(offsets[position], offsets[position + 1]):
            out[move] = values[move] - largest


@float_kernel
def spread_sum(values: Array, offsets: Array, out: Array) -> None:
    """Give every move the sum over its position's moves."""
    for position in range(len(offsets) - 1):
        moves = range(np.uint64(offsets[position]), np.uint64(offsets[position + 1]))
        total = np.float32(0)
        for move in moves:
            total += values[move]
        for move in moves:
            out[move] = total
