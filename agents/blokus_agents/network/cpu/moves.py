"""Kernels over legal moves: a network's inputs from engine states, and the heads.

Position i's moves are `legal[offsets[i]:offsets[i + 1]]`.
"""

from typing import Any

import numpy as np

from blokus_agents.network.cpu import Array, float_kernel
from blokus_agents.network.cpu.floats import LANES, load_vector, repeat, store_vector
from blokus_agents.network.cpu.stack import Group, add_weight_gradient, clear, convolve, copy
from blokus_env.engine import (
    claim,
    find_moves,
    inner,
    kernel,
    list_moves,
    new_moves,
    write_observation,
)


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
        colors[i] = write_observation(rules, states[i], player, moves, observations[i])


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
def gather(rows: Array, taps: Array, legal: Array, offsets: Array, out: Array) -> None:
    """Give each move the sum of the rows of the flat `rows[i]` that its taps name."""
    for i in range(len(rows)):
        _gather(rows[i], taps, legal[offsets[i] : offsets[i + 1]], out[offsets[i] : offsets[i + 1]])


@kernel
def scatter(rows: Array, taps: Array, legal: Array, offsets: Array, gradient: Array) -> None:
    """The transpose of `gather`."""
    for i in range(len(rows)):
        start, stop = offsets[i], offsets[i + 1]
        _scatter(rows[i], taps, legal[start:stop], gradient[start:stop])


@kernel
def heads_forward(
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
    """Map each cell's features to its rows for `gather`, and to its ownership.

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
    (taps, legal, offsets), x, table, centre = moves, scratch[0], scratch[1], strips[:1]
    (_, cells, colors), width = ownership.shape, len(value_maps) // LANES
    outputs = len(move_maps) // width
    while True:
        i = claim(counter)
        if i >= len(features):
            return
        copy(x, features[i])
        convolve(table, LANES, x, width, value_maps, strips, centre)
        for cell in range(cells):
            for color in range(colors):
                ownership[i, cell, color] = table[cell * LANES + color]
        convolve(table, outputs, x, width, move_maps, strips, centre)
        copy(table[cells * outputs :], pieces[i])
        _gather(table, taps, legal[offsets[i] : offsets[i + 1]], sums[offsets[i] : offsets[i + 1]])


@kernel
def heads_backward(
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
    outputs, centre = len(move_maps) // width, strips[:1]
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
            add_weight_gradient(d_move_maps, features[i], vectors, table, outputs, cells, centre)
            add_weight_gradient(d_value_maps, features[i], vectors, owners, colors, cells, centre)
            convolve(by_moves, width, table, outputs, move_maps, strips, centre)
            convolve(by_values, width, owners, colors, value_maps, strips, centre)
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


@kernel
def first_largest(values: Array, offsets: Array, best: Array) -> bool:
    """Where each position's largest value first is. False for a NaN or an empty position."""
    sound = True
    for position in range(len(best)):
        start, largest, found = offsets[position], -np.inf, 0
        own = values[start : offsets[position + 1]]
        for move in range(len(own)):
            if not own[move] <= largest:
                largest, found = own[move], move
                sound &= not np.isnan(largest)
        best[position] = start + found
        sound &= len(own) > 0
    return sound
