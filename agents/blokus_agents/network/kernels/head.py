"""The move head on a CPU. Position i's moves are `legal[offsets[i]:offsets[i + 1]]`."""

import numpy as np

from blokus_agents.network.kernels.floats import LANES, load_vector, repeat, store_vector
from blokus_env.engine.compiler import float_kernel, kernel
from blokus_env.engine.layout import Array


@kernel
def gather(rows: Array, taps: Array, legal: Array, offsets: Array, out: Array) -> None:
    """Give each move the sum of the rows of `rows[i]` that its taps name."""
    features = out.shape[1]
    for position in range(len(rows)):
        table = rows[position]
        for move in range(offsets[position], offsets[position + 1]):
            for c in range(0, features, LANES):
                total = repeat(0.0)
                for tap in taps[np.uint32(legal[move])]:
                    if tap < 0:
                        break
                    total += load_vector(table, tap * features + c)
                store_vector(out, move * features + c, total)


@kernel
def scatter(rows: Array, taps: Array, legal: Array, offsets: Array, gradient: Array) -> None:
    """The transpose of `gather`."""
    features = gradient.shape[1]
    for position in range(len(rows)):
        table = rows[position]
        for at in range(0, table.size, LANES):
            store_vector(table, at, repeat(0.0))
        for move in range(offsets[position], offsets[position + 1]):
            for c in range(0, features, LANES):
                share = load_vector(gradient, move * features + c)
                for tap in taps[np.uint32(legal[move])]:
                    if tap < 0:
                        break
                    at = tap * features + c
                    store_vector(table, at, load_vector(table, at) + share)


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
