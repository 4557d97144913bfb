"""Kernels over legal moves: a network's inputs from engine states, and the move head.

Position i's moves are `legal[offsets[i]:offsets[i + 1]]`.
"""

from typing import Any

import numpy as np

from blokus_agents.network.cpu.floats import LANES, load_vector, repeat, store_vector
from blokus_env.engine import find_moves, list_moves, new_moves, write_observation
from blokus_env.engine.compiler import float_kernel, inner, kernel
from blokus_env.engine.layout import Array
from blokus_env.engine.observe import viewpoint


@kernel
def count_legal(tables: Array, states: Array, offsets: Array) -> None:
    moves = new_moves()
    offsets[0] = 0
    for i in range(len(states)):
        offsets[i + 1] = offsets[i] + find_moves(tables[0], states[i], states[i].color, moves)


@kernel
def write_inputs(
    tables: Array, states: Array, offsets: Array, legal: Array, observations: Array, colors: Array
) -> None:
    """Each state as its mover sees it, or else player 0, and the colour that is shown first."""
    rules, moves = tables[0], new_moves()
    for i in range(len(states)):
        find_moves(rules, states[i], states[i].color, moves)
        list_moves(rules, moves, legal, offsets[i])
        player = max(states[i].player, 0)
        colors[i] = viewpoint(rules, states[i], player, moves)
        write_observation(rules, states[i], player, moves, observations[i])


@kernel
def first_fault(legal: Array, offsets: Array, actions: int) -> int:
    """1 if `offsets` do not divide up `legal`, 2 if it has what is no action, and else 0."""
    uneven = offsets[0] != 0 or offsets[-1] != len(legal)
    for i in range(len(offsets) - 1):
        uneven |= offsets[i] > offsets[i + 1]
    largest = np.uint32(0)
    for i in range(len(legal)):
        largest = max(largest, np.uint32(legal[i]))
    return 1 if uneven else 2 if largest >= actions else 0


@kernel
def count_by_piece(tables: Array, legal: Array, offsets: Array, counts: Array) -> None:
    cells = np.uint32(tables[0].cells)
    for i in range(len(counts)):
        for action in legal[offsets[i] : offsets[i + 1]]:
            counts[i, tables[0].shape_piece[np.uint32(action) // cells]] += 1


@inner
def sum_of_move(table: Array, taps: Array, features: int, c: int) -> Any:
    """One vector, from feature `c` on, of the sum of the rows that a move's `taps` name."""
    total = repeat(0.0)
    for tap in taps:
        if tap < 0:
            break
        total += load_vector(table, tap * features + c)
    return total


@kernel
def gather(rows: Array, taps: Array, legal: Array, offsets: Array, out: Array) -> None:
    """Give each move the sum of the rows of `rows[i]` that its taps name."""
    features = out.shape[1]
    for position in range(len(rows)):
        table = rows[position]
        for move in range(offsets[position], offsets[position + 1]):
            for c in range(0, features, LANES):
                total = sum_of_move(table, taps[np.uint32(legal[move])], features, c)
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
