"""The whole of a `Network`, from observations to its policy and values, in one compiled call.

Each position is worked out on its own, so its result depends neither on its batch nor on threads.
"""

import math
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from blokus_agents.network.cpu import Array, choice, float_kernel
from blokus_agents.network.cpu.autograd import trunk_layout, trunk_scratch, zeros
from blokus_agents.network.cpu.floats import (
    LANES,
    STRIP,
    if_positive,
    load_vector,
    repeat,
    store_vector,
    sum_lanes,
)
from blokus_agents.network.cpu.moves import sum_of_move
from blokus_agents.network.cpu.parts import parts_of
from blokus_agents.network.cpu.stack import Layout, convolve, run_trunk
from blokus_agents.network.cpu.threads import Counter, share
from blokus_agents.network.heads import tap_table
from blokus_agents.network.model import CORRECTION_SCALE, PIECE_SCALE, Model, Network
from blokus_agents.network.positions import Positions, checked_moves
from blokus_agents.network.prospects import compiled_prospects, input_names
from blokus_env import Rules
from blokus_env.engine import claim, inner, kernel


class Inputs(NamedTuple):
    """How an observation becomes planes and a vector."""

    plane_at: Array
    """Where each board plane is within a cell of the observation."""
    plane_scale: Array
    vector_at: Array
    """Where each entry of the vector is in the flat observation."""
    vector_scale: Array
    piece_of: Array
    """By action. It is empty for a network without mobility."""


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
    """(runs, features): `Network._by_piece`."""
    taps: Array
    strips: Array
    """Over the cells, which have no border here."""
    features: int
    levels: int
    territory: bool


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
    """`y = matrix @ x + bias`. Where the matrix has run out of rows, it is the bias alone."""
    for row in range(len(bias)):
        y[row] = bias[row]
    for row in range(len(matrix)):
        total = np.float32(0)
        for k in range(len(x)):
            total += matrix[row, k] * x[k]
        y[row] += total


@inner
def _read(
    observation: Array, maps: Array, facts: Array, inputs: Inputs, planes: Array, vector: Array
) -> None:
    """`maps`, (cells, planes), and `facts` are the prospects. Without those they are empty."""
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
def _count_moves(legal: Array, piece_of: Array, mobility: Array) -> None:
    for piece in range(len(mobility)):
        mobility[piece] = 0
    for action in legal:
        mobility[piece_of[np.uint32(action)]] += 1
    for piece in range(len(mobility)):
        mobility[piece] = math.log1p(mobility[piece]) / 4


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
    features, summary, pooled, maps = (
        scratch.features,
        scratch.summary,
        scratch.pooled,
        scratch.maps,
    )
    width, colors, padded = (
        len(heads.value_maps) // LANES,
        len(to_come),
        heads.move_weights.shape[1],
    )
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

    centre, planes = heads.strips[:1], scratch.planes
    convolve(maps, LANES, features, width, heads.value_maps, heads.strips, centre)
    for color in range(colors):
        bias = heads.value_bias[color] + pooled[color] - 1.0
        won = _territory(maps, bias, planes, color, heads.levels, by_cell)
        to_come[color] = CORRECTION_SCALE * pooled[colors + color] + (won if heads.territory else 0)

    outputs, pieces = len(heads.move_maps) // width, (len(pooled) - 2 * colors) // heads.features
    convolve(maps, outputs, features, width, heads.move_maps, heads.strips, centre)
    for piece in range(pieces):
        for k in range(heads.features):
            value = pooled[2 * colors + piece * heads.features + k]
            for run in range(len(heads.piece_weights)):
                value += summary[piece - pieces * (1 + run)] * heads.piece_weights[run, k]
            maps[cells * outputs + piece * padded + k] = PIECE_SCALE * value
        for k in range(heads.features, padded):
            maps[cells * outputs + piece * padded + k] = 0
    _policy(log_probs, legal, maps, heads.taps, heads.move_weights)


@kernel
def _predict(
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
        if len(inputs.piece_of):
            mobility = vector[len(inputs.vector_at) + facts.shape[1] :]
            _count_moves(legal[start:stop], inputs.piece_of, mobility)
        _affine(own[len(own) - len(biases) :], vector_weights, vector, biases)
        run_trunk(
            scratch.planes, scratch.features, weights, own, layout, scratch.bordered, scratch.stack
        )
        own_cells = by_cell[i] if len(by_cell) else scratch.by_cell
        _heads(log_probs[start:stop], to_come[i], legal[start:stop], heads, scratch, own_cells)


class Twin:
    """The compiled form of one network. It reads the network's own memory at every call."""

    def __init__(self, network: Any) -> None:
        self._rules = rules = network.rules
        self._copies: list[tuple[NDArray[np.float32], NDArray[np.float32]]] = []
        self._idle: list[Scratch] = []
        settings, parts, (rows, columns, depth) = (
            network.settings,
            parts_of(network.trunk),
            rules.observation_shape,
        )
        width, features = settings.width, settings.move_features
        padded, everywhere = features + -features % LANES, np.arange(rows * columns * depth)
        plane_at, vector_at = rules.split_observation(everywhere.reshape(rows, columns, depth))
        piece_of = np.repeat(rules.actions.shape_piece, rules.geometry.size).astype(np.uint8)
        self._inputs = Inputs(
            plane_at[0, 0].astype(np.uint64),
            self._shared(network.plane_scale),
            vector_at.copy(),
            self._shared(network.vector_scale),
            piece_of if settings.mobility else piece_of[:0],
        )
        self._prospects, planes = settings.prospects, len(input_names(rules, settings)[0])
        self._layout = trunk_layout(rows, columns, planes, width, parts.form)
        self._trunk = (
            self._joined(parts.weights),
            self._shared(parts.vector),
            self._joined(parts.biases),
        )

        move_maps = network.move_maps.weight.T.unflatten(1, (-1, features))
        move_maps_padded, value_maps = zeros(*move_maps.shape[:2], padded), zeros(width, LANES)
        self._mirror(move_maps_padded[..., :features], move_maps)
        self._mirror(value_maps[:, : rules.num_colors], network.value_maps.weight.T)
        move_weights = zeros(2, padded)
        move_weights[1, 0] = 1
        if settings.move_layer:
            self._mirror(move_weights[0, :features], network.move_weights)
        piece_weights = zeros(len(network._by_piece()), features)
        for row, tensor in zip(piece_weights, network._by_piece(), strict=True):
            self._mirror(row, tensor)
        hidden, hidden_bias, pooled, pooled_bias = map(self._shared, network.pooled.parameters())
        self._heads = Heads(
            hidden,
            hidden_bias,
            pooled,
            pooled_bias,
            move_maps_padded.ravel(),
            value_maps.ravel(),
            self._shared(network.value_maps.bias),
            move_weights,
            piece_weights,
            tap_table(rules),
            np.arange(0, rows * columns, STRIP),
            features,
            rules.geometry.levels,
            settings.territory_value,
        )

    def _mirror(self, target: NDArray[np.float32], tensor: Tensor) -> None:
        self._copies.append((target, tensor.detach().numpy()))

    def _shared(self, tensor: Tensor) -> NDArray[np.float32]:
        if tensor.is_contiguous():
            return tensor.detach().numpy()
        return self._joined([tensor]).reshape(tensor.shape)

    def _joined(self, tensors: list[Tensor]) -> NDArray[np.float32]:
        ends = np.cumsum([tensor.numel() for tensor in tensors])
        flat = zeros(ends[-1])
        for part, tensor in zip(np.split(flat, ends[:-1]), tensors, strict=True):
            self._mirror(part.reshape(tensor.shape), tensor)
        return flat

    def _scratch(self) -> Scratch:
        layout, heads = self._layout, self._heads
        cells, width = len(layout.cells), LANES * len(layout.vectors)
        pieces = len(self._rules.pieces) * heads.move_weights.shape[1]
        return Scratch(
            zeros(cells * layout.planes),
            zeros(heads.hidden.shape[1]),
            zeros((1 + len(layout.layers)) * width),
            zeros((cells + STRIP) * width),
            zeros(len(heads.hidden)),
            zeros(len(heads.pooled)),
            zeros((cells + STRIP) * len(heads.move_maps) // width + pieces),
            zeros(2, cells, self._rules.num_colors),
            *trunk_scratch(layout, 2),
        )

    def _prospects_of(self, observations: NDArray[np.int8], threads: int) -> tuple[Array, Array]:
        shape = len(observations), len(self._layout.cells)
        if not self._prospects:
            return np.empty((*shape, 0), np.float32), np.empty((shape[0], 0), np.float32)
        maps, facts = compiled_prospects(self._rules, observations, threads)
        return maps.reshape(*shape, maps.shape[3]), facts

    def __call__(
        self, positions: Positions, cells: bool, threads: int
    ) -> tuple[NDArray[np.float32], ...]:
        """An `Output`'s `log_probs`, `to_come` and, given `cells`, `ownership` and `open_cells`."""
        rules, observations = self._rules, np.ascontiguousarray(positions.observations)
        rules.planes.check(observations)
        maps, facts = self._prospects_of(observations.reshape(-1, *rules.planes.shape), threads)
        observations = observations.reshape(-1, len(self._layout.cells), observations.shape[-1])
        legal, offsets = checked_moves(
            positions.legal, positions.offsets, len(observations), rules.num_actions
        )
        log_probs = np.empty(len(legal), np.float32)
        to_come = np.empty((len(observations), rules.num_colors), np.float32)
        shape = 2, len(self._layout.cells), rules.num_colors
        by_cell = np.empty((len(observations) if cells else 0, *shape), np.float32)
        for target, source in self._copies:
            target[...] = source
        batch = observations, maps, facts, legal, offsets, log_probs, to_come, by_cell
        network, used = (self._inputs, *self._trunk, self._layout, self._heads), []

        def work(counter: Counter) -> None:
            try:
                used.append(scratch := self._idle.pop())  # each thread needs its own
            except IndexError:
                used.append(scratch := self._scratch())
            _predict(counter, *batch, *network, scratch)

        share(work, len(observations), threads)
        if math.isfinite(to_come.sum()):  # otherwise their borders may no longer be zero
            self._idle += used
        if not cells:
            return log_probs, to_come
        boards = by_cell.reshape(-1, 2, *rules.observation_shape[:2], rules.num_colors)
        return log_probs, to_come, boards[:, 0], boards[:, 1]


choice.register(Model, Network)
_twins: WeakKeyDictionary[Model, tuple[Any, dict[Rules, Twin]]] = WeakKeyDictionary()


def twin_of(network: Model) -> Twin | None:
    """The network's twin, if `choice` allows one. It lasts until a tensor moves in memory."""
    if (tensors := choice.whole_tensors(network)) is None:
        return None
    marks = network.settings, [(tensor.data_ptr(), tensor.stride()) for tensor in tensors]
    known, twins = _twins.get(network, (None, {}))
    if marks != known:
        _twins[network] = marks, (twins := {})
    if network.rules not in twins:
        twins[network.rules] = Twin(network)
    return twins[network.rules]
