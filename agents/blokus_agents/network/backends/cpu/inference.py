"""The whole of a `Network`, from observations to its policy and values, in one compiled call.

Each position is worked out on its own, so its result depends neither on its batch nor on threads.
"""

import math
from typing import NamedTuple

import numpy as np

from blokus_agents.network.architecture.network import CORRECTION_SCALE, PIECE_SCALE
from blokus_agents.network.backends.cpu import Array, float_kernel
from blokus_agents.network.backends.cpu.floats import (
    LANES,
    if_positive,
    load_vector,
    repeat,
    store_vector,
    sum_lanes,
)
from blokus_agents.network.backends.cpu.heads import sum_of_move
from blokus_agents.network.backends.cpu.stack import Layout, linear, run_trunk
from blokus_env.engine import claim, inner, kernel


class Inputs(NamedTuple):
    """How an observation becomes planes and a vector."""

    plane_at: Array
    """Where each board plane is within a cell of the observation."""
    plane_scale: Array
    vector_at: Array
    """Where each entry of the vector is in the flat observation."""
    vector_scale: Array


class Heads(NamedTuple):
    """A move's features are padded to whole vectors, and so are the colours."""

    hidden: Array
    hidden_bias: Array
    pooled: Array
    pooled_bias: Array
    move_maps: Array
    value_maps: Array
    value_bias: Array
    move_weights: Array
    piece_weights: Array
    """(runs, features), for the vector's runs of one entry for each piece."""
    piece_starts: Array
    """Where each of those runs starts in the summary."""
    taps: Array
    strips: Array
    """Over the cells, which have no border here."""
    features: int
    levels: int


class Scratch(NamedTuple):
    planes: Array
    summary: Array
    """The mean of the features, and then the vector."""
    biases: Array
    features: Array
    hidden: Array
    pooled: Array
    maps: Array
    by_cell: Array
    bordered: Array
    stack: Array


@float_kernel
def _affine(y: Array, matrix: Array, x: Array, bias: Array) -> None:
    """`y = matrix @ x + bias`"""
    for row in range(len(matrix)):
        total = np.float32(0)
        for k in range(len(x)):
            total += matrix[row, k] * x[k]
        y[row] = bias[row] + total


@inner
def _read(
    observation: Array, maps: Array, facts: Array, inputs: Inputs, planes: Array, vector: Array
) -> None:
    """`maps`, (cells, planes), and `facts` are the computed inputs, and may be empty."""
    count = len(inputs.plane_at)
    for cell in range(len(observation)):
        source, target = observation[cell], planes[cell * (count + maps.shape[1]) :]
        for k in range(count):
            target[k] = np.float32(source[inputs.plane_at[k]]) * inputs.plane_scale[k]
        for k in range(maps.shape[1]):
            target[count + k] = maps[cell, k]
    for k, at in enumerate(inputs.vector_at):
        vector[k] = observation.flat[at] * inputs.vector_scale[k]
    for k, fact in enumerate(facts):
        vector[len(inputs.vector_at) + k] = fact


@inner
def _territory(
    logits: Array, bias: float, planes: Array, color: int, levels: int, by_cell: Array
) -> float:
    """The cells that a colour is yet to win. `by_cell` gets its `ownership` and `open_cells`."""
    _, cells, colors = by_cell.shape
    count, total = len(planes) // cells, 0.0
    for cell in range(cells):
        held, usable, showing = cell * count + 3 * color * levels, 0.0, 0.0
        for level in range(levels):
            usable = max(usable, planes[held + levels + level])
        by_cell[0, cell, color], by_cell[1, cell, color] = (
            bias + logits[cell * LANES + color],
            usable,
        )
        if usable:
            for level in range(levels if levels > 1 else 0):
                covered = 0.0
                for other in range(colors if level + 1 < levels else 0):
                    covered += planes[cell * count + 3 * other * levels + level + 1]
                showing += planes[held + level] * (1 - covered)
            odds = math.exp(-by_cell[0, cell, color])
            total += (1 / (1 + odds) - showing) * usable
    return total


@inner
def _policy(log_probs: Array, legal: Array, table: Array, taps: Array, slopes: Array) -> None:
    """`slopes` is (2, features): what a feature adds to the logit above zero, and below."""
    features, largest, total = slopes.shape[1], np.float32(-np.inf), 0.0
    for move, action in enumerate(legal):
        logit = repeat(0.0)
        for c in range(0, features, LANES):
            sums = sum_of_move(table, taps[np.uint32(action)], features, c)
            above, below = load_vector(slopes, c), load_vector(slopes, features + c)
            logit += sums * if_positive(sums, above + below, below)
        log_probs[move] = sum_lanes(logit)
        largest = max(largest, log_probs[move])
    for move in range(len(legal)):
        log_probs[move] -= largest
        total += math.exp(log_probs[move])
    shift = np.float32(math.log(total))
    for move in range(len(legal)):
        log_probs[move] -= shift


@inner
def _heads(
    log_probs: Array, to_come: Array, legal: Array, heads: Heads, scratch: Scratch, by_cell: Array
) -> None:
    features, summary = scratch.features, scratch.summary
    pooled, maps = scratch.pooled, scratch.maps
    width, colors = len(heads.value_maps) // LANES, len(to_come)
    padded = heads.move_weights.shape[1]
    cells = by_cell.shape[1]
    for c in range(0, width, LANES):
        total = repeat(0.0)
        for cell in range(cells):
            total += load_vector(features, cell * width + c)
        store_vector(summary, c, total * repeat(1 / cells))
    _affine(scratch.hidden, heads.hidden, summary, heads.hidden_bias)
    for k in range(len(scratch.hidden)):
        scratch.hidden[k] *= scratch.hidden[k] > 0
    _affine(pooled, heads.pooled, scratch.hidden, heads.pooled_bias)

    linear(maps, LANES, features, width, heads.value_maps, heads.strips)
    for color in range(colors):
        bias = heads.value_bias[color] + pooled[color] - 1.0
        won = _territory(maps, bias, scratch.planes, color, heads.levels, by_cell)
        to_come[color] = CORRECTION_SCALE * pooled[colors + color] + won

    outputs, pieces = len(heads.move_maps) // width, (len(pooled) - 2 * colors) // heads.features
    linear(maps, outputs, features, width, heads.move_maps, heads.strips)
    for piece in range(pieces):
        for k in range(heads.features):
            value = pooled[2 * colors + piece * heads.features + k]
            for run in range(len(heads.piece_weights)):
                value += summary[heads.piece_starts[run] + piece] * heads.piece_weights[run, k]
            maps[cells * outputs + piece * padded + k] = PIECE_SCALE * value
        for k in range(heads.features, padded):
            maps[cells * outputs + piece * padded + k] = 0
    _policy(log_probs, legal, maps, heads.taps, heads.move_weights)


@kernel
def predict(
    counter: Array,
    observations: Array,
    maps: Array,
    facts: Array,
    legal: Array,
    offsets: Array,
    log_probs: Array,
    to_come: Array,
    by_cell: Array,
    inputs: Inputs,
    weights: Array,
    vector_weights: Array,
    biases: Array,
    layout: Layout,
    heads: Heads,
    scratch: Scratch,
) -> None:
    width = LANES * len(layout.vectors)
    vector, own = scratch.summary[width:], scratch.biases
    while True:
        i = claim(counter)
        if i >= len(observations):
            return
        start, stop = offsets[i], offsets[i + 1]
        _read(observations[i], maps[i], facts[i], inputs, scratch.planes, vector)
        _affine(own, vector_weights, vector, biases)
        run_trunk(
            scratch.planes, scratch.features, weights, own, layout, scratch.bordered, scratch.stack
        )
        own_cells = by_cell[i] if len(by_cell) else scratch.by_cell
        _heads(log_probs[start:stop], to_come[i], legal[start:stop], heads, scratch, own_cells)
