"""The kernels for `read_out` and `log_softmax`.

Position i's moves are `legal[offsets[i]:offsets[i + 1]]`.
"""

from typing import Any

import numpy as np

from blokus_agents.network.backends.cpu import Array, float_kernel
from blokus_agents.network.backends.cpu.floats import LANES, load_vector, repeat, store_vector
from blokus_agents.network.backends.cpu.stack import Group, add_weight_gradient, clear, copy, linear
from blokus_env.engine import claim, inner, kernel


@inner
def sum_of_move(table: Array, taps: Array, features: int, c: int) -> Any:
    """One vector, from feature `c` on, of the sum of the rows that a move's `taps` name."""
    total = repeat(0.0)
    for tap in taps:
        if tap < 0:
            break
        total += load_vector(table, tap * features + c)
    return total


@inner
def _gather(table: Array, taps: Array, legal: Array, out: Array) -> None:
    features = out.shape[1]
    for move, action in enumerate(legal):
        for c in range(0, features, LANES):
            total = sum_of_move(table, taps[np.uint32(action)], features, c)
            store_vector(out, move * features + c, total)


@inner
def _scatter(table: Array, taps: Array, legal: Array, gradient: Array) -> None:
    features = gradient.shape[1]
    clear(table, len(table))
    for move, action in enumerate(legal):
        for c in range(0, features, LANES):
            share = load_vector(gradient, move * features + c)
            for tap in taps[np.uint32(action)]:
                if tap < 0:
                    break
                at = tap * features + c
                store_vector(table, at, load_vector(table, at) + share)


@kernel
def forward(
    counter: Array,
    features: Array,
    move_maps: Array,
    value_maps: Array,
    pieces: Array,
    moves: tuple[Array, Array, Array],
    sums: Array,
    ownership: Array,
    strips: Array,
    scratch: Array,
) -> None:
    """Map each cell's features to its rows, and to its ownership, and add up each move's rows.

    Args:
        counter: From which it claims positions.
        features: (positions, cells * width).
        move_maps: Flat (width, outputs).
        value_maps: Flat (width, LANES).
        pieces: (positions, pieces * features): the rows that follow those of the cells.
        moves: The taps, the legal actions and their offsets.
        sums: (moves, features).
        ownership: (positions, cells, colours).
        scratch: Two arrays, each with room for a position's features or rows, and a strip more.
    """
    (taps, legal, offsets), x, table = moves, scratch[0], scratch[1]
    (_, cells, colors), width = ownership.shape, len(value_maps) // LANES
    outputs = len(move_maps) // width
    while True:
        i = claim(counter)
        if i >= len(features):
            return
        copy(x, features[i])
        linear(table, LANES, x, width, value_maps, strips)
        for cell in range(cells):
            for color in range(colors):
                ownership[i, cell, color] = table[cell * LANES + color]
        linear(table, outputs, x, width, move_maps, strips)
        copy(table[cells * outputs :], pieces[i])
        _gather(table, taps, legal[offsets[i] : offsets[i + 1]], sums[offsets[i] : offsets[i + 1]])


@kernel
def backward(
    counter: Array,
    bounds: Array,
    features: Array,
    move_maps: Array,
    value_maps: Array,
    moves: tuple[Array, Array, Array],
    d_sums: Array,
    d_ownership: Array,
    gradients: tuple[Array, Array, Array, Array],
    cells: Array,
    strips: Array,
    scratch: Array,
    vectors: Group,
) -> None:
    """Here the maps and their gradients are flat (outputs, width), and `scratch` has four arrays.

    `gradients` are those of `features`, of the maps, with STRIP spare rows, and of the pieces.
    The maps have one for each chunk of positions, as in `stack.backward`.
    """
    (taps, legal, offsets), (d_features, d_moves, d_values, d_pieces) = moves, gradients
    table, owners, by_moves, by_values = scratch[0], scratch[1], scratch[2], scratch[3]
    width, colors = features.shape[1] // len(cells), d_ownership.shape[1] // len(cells)
    outputs = len(move_maps) // width
    while True:
        chunk = claim(counter)
        if chunk >= len(bounds) - 1:
            return
        d_move_maps, d_value_maps = d_moves[chunk], d_values[chunk]
        for i in range(bounds[chunk], bounds[chunk + 1]):
            _scatter(
                table, taps, legal[offsets[i] : offsets[i + 1]], d_sums[offsets[i] : offsets[i + 1]]
            )
            copy(d_pieces[i], table[len(cells) * outputs :][: d_pieces.shape[1]])
            for k in range(d_ownership.shape[1]):
                owners[k] = d_ownership[i, k]
            add_weight_gradient(d_move_maps, features[i], vectors, table, outputs, cells)
            add_weight_gradient(d_value_maps, features[i], vectors, owners, colors, cells)
            linear(by_moves, width, table, outputs, move_maps, strips)
            linear(by_values, width, owners, colors, value_maps, strips)
            for k in range(0, features.shape[1], LANES):
                store_vector(d_features[i], k, load_vector(by_moves, k) + load_vector(by_values, k))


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
