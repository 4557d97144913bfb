"""A whole trunk on a CPU, one position at a time so that it stays in the cache.

A position's activations are a flat array of (cells, width), where the cells include a border of
zeros, so that a filter's tap is one offset for the whole board. The work is done in strips of STRIP
cells along a row. A strip may run off the board, where `inside` is zero. Coarse layers keep their
half-size board in the top left corner of the same array.

The weights are one flat array of rows, each with a number for every output.
"""

from typing import Any, NamedTuple

import numpy as np

from blokus_agents.network.cpu import Array, inlined
from blokus_agents.network.cpu.floats import (
    LANES,
    STRIP,
    WIDEST,
    group_of,
    if_positive,
    load_square,
    load_strip,
    load_tile,
    load_vector,
    repeat,
    repeat_each,
    store_strip,
    store_tile,
    store_vector,
)
from blokus_env.engine import claim, inner, kernel

Group = tuple[int, ...]
"""One entry for each of some vectors. A tuple's length is a constant to the compiler."""

_BLOCK = 28  # cells whose activations stay in the first-level cache together
_ZEROS = np.zeros(WIDEST * LANES, np.float32)
_WIDEST = (0,) * WIDEST
_ONES_THEN_ZEROS = np.repeat(np.array([1, 0], np.float32), STRIP)

LAYER = np.dtype(
    [
        ("taps", "i8", (9,)),  # how many cells away each tap is
        ("mirrored", "i8", (9,)),
        ("filters", "i8"),  # where they start among the weights, or -1 in a coarse layer
        ("mix", "i8"),  # the same for the (inputs, outputs), of which a coarse layer has nine
        ("gain", "f4"),
    ],
    align=True,
)


class Layout(NamedTuple):
    cells: Array
    """Where each cell of the board is among the bordered ones."""
    strips: Array
    """The first cell of each strip."""
    inside: Array
    halves: Array
    """For each of `cells`, the cell of the half-size board that it is part of."""
    shares: Array
    """And how large a part."""
    half_cells: Array
    half_strips: Array
    stem_taps: Array
    layers: Array
    planes: int
    stem_slope: float
    """Of the stem's activation, below zero."""
    slope: float
    """The same for the layers."""
    vectors: Group
    """Those of a cell."""


@inner
def _width(vectors: Group) -> int:
    """With constant strides the loops spend no time on addresses."""
    return LANES * len(vectors)


@inlined
def _convolve(
    y: Array,
    outputs: int,
    x: Array,
    inputs: int,
    weights: Array,
    strips: Array,
    taps: Array,
    group: Group,
) -> None:
    for cell in strips:
        for c in range(0, outputs, _width(group)):
            total, row = load_tile(_ZEROS, 0, 0, group), c
            for tap in taps:
                at = (cell + tap) * inputs
                for k in range(at, at + inputs):
                    total += repeat_each(x, k, inputs) * load_tile(weights, row, 0, group)
                    row += outputs
            store_tile(y, cell * outputs + c, outputs, total)


@inner
def convolve(
    y: Array, outputs: int, x: Array, inputs: int, weights: Array, strips: Array, taps: Array
) -> None:
    """From (cells, inputs) to (cells, outputs), with weights of (taps, inputs, outputs)."""
    if outputs % _width(_WIDEST) == 0:
        _convolve(y, outputs, x, inputs, weights, strips, taps, _WIDEST)
    elif outputs % _width((0, 0)) == 0:
        _convolve(y, outputs, x, inputs, weights, strips, taps, (0, 0))
    else:
        _convolve(y, outputs, x, inputs, weights, strips, taps, (0,))


@inner
def add_weight_gradient(
    gradient: Array,
    dy: Array,
    vectors: Group,
    x: Array,
    inputs: int,
    cells: Array,
    taps: Array,
) -> None:
    """That of `convolve`. A strip runs over the inputs, so `gradient` needs STRIP spare rows."""
    outputs, group = _width(vectors), group_of(vectors)
    for block in range(0, len(cells), 2 * _BLOCK):
        for number, tap in enumerate(taps):
            for k in range(0, inputs, STRIP):
                for c in range(0, outputs, _width(group)):
                    total, first = load_tile(_ZEROS, 0, 0, group), tap * inputs + k
                    for cell in cells[block : block + 2 * _BLOCK]:
                        near = repeat_each(x, cell * inputs + first, 1)
                        total += near * load_tile(dy, cell * outputs + c, 0, group)
                    at = (number * inputs + k) * outputs + c
                    real = repeat_each(_ONES_THEN_ZEROS, max(k + STRIP - inputs, 0), 1)
                    total = load_tile(gradient, at, outputs, group) + total * real
                    store_tile(gradient, at, outputs, total)


@inner
def clear(x: Array, count: int) -> None:
    for at in range(0, count, LANES):
        store_vector(x, at, repeat(0.0))


@inner
def copy(target: Array, source: Array) -> None:
    for at in range(0, len(source), LANES):
        store_vector(target, at, load_vector(source, at))


@inlined
def _filter(
    x: Array, at: int, down: int, right: int, weights: Array, first: int, width: int
) -> Any:
    """A strip of one vector under its three by three filter. Neighbours share their loads."""
    total = load_strip(_ZEROS, 0, 0)
    for row in range(3):
        start, own = at + (row - 1) * down, first + 3 * row * width
        total += load_strip(x, start - right, width) * load_vector(weights, own)
        total += load_strip(x, start, width) * load_vector(weights, own + width)
        total += load_strip(x, start + right, width) * load_vector(weights, own + 2 * width)
    return total


@inlined
def _depthwise(x: Array, at: int, weights: Array, layer: Any, c: int, width: int, way: int) -> Any:
    """With `way` -1 the filter is turned round, for its gradient. A dilation is 1 or 2."""
    down, first = way * layer.taps[7] * width, layer.filters + c
    if layer.taps[5] == 1:
        return _filter(x, at + c, down, way * width, weights, first, width)
    return _filter(x, at + c, down, 2 * way * width, weights, first, width)


@inlined
def _mixed(total: Any, x: Array, at: int, weights: Array, first: int, vectors: Group) -> Any:
    """`total` plus one tile of `x @ weights`, for the strip at `at`."""
    width, group = _width(vectors), group_of(vectors)
    for k in range(width):
        total += repeat_each(x, at + k, width) * load_tile(weights, first + k * width, 0, group)
    return total


@inner
def _separable(
    x: Array, y: Array, filtered: Array, weights: Array, bias: Array, layout: Layout, number: int
) -> None:
    """`y = x + gain * leaky(depthwise(x) @ mix + bias)`. `filtered` may hold just one strip."""
    width, layer, group = _width(layout.vectors), layout.layers[number], group_of(layout.vectors)
    above, below = repeat(layer.gain), repeat(layer.gain * layout.slope)
    for cell in layout.strips:
        at = cell * width
        own = at if len(filtered) == len(x) else 0
        for c in range(0, width, LANES):
            store_strip(filtered, own + c, width, _depthwise(x, at, weights, layer, c, width, 1))
        for c in range(0, width, _width(group)):
            total = load_tile(bias, c, 0, group)
            total = _mixed(total, filtered, own, weights, layer.mix + c, layout.vectors)
            total = load_tile(x, at + c, width, group) + total * if_positive(total, above, below)
            store_tile(y, at + c, width, total * repeat_each(layout.inside, cell, 1))


@inner
def _pool(pooled: Array, x: Array, mean: np.bool_, layout: Layout) -> None:
    """The mean or the sum of each two by two cells, with a border of zeros."""
    width = _width(layout.vectors)
    clear(pooled, (layout.half_cells[-1] + layout.cells[0] + 1) * width)
    for k, cell in enumerate(layout.cells):
        for c in range(0, width, LANES):
            at = layout.halves[k] * width + c
            part = load_vector(x, cell * width + c) * repeat(layout.shares[k] if mean else 1.0)
            store_vector(pooled, at, load_vector(pooled, at) + part)


@inner
def run_trunk(
    planes: Array,
    features: Array,
    weights: Array,
    biases: Array,
    layout: Layout,
    bordered: Array,
    scratch: Array,
) -> None:
    """One position, from its flat `planes` to its flat `features`.

    Args:
        biases: Flat (1 + layers, width), the stem's first.
        bordered: Where the planes go. Its border is zero.
        scratch: Bordered positions, zero at first: a spare one, and then the layers take turns with
            two or more pairs of an input and its filtered or pooled form.
    """
    width, count, pairs = _width(layout.vectors), layout.planes, len(scratch) // 2
    spare, x = scratch[0], scratch[1]
    for k, cell in enumerate(layout.cells):
        for plane in range(count):
            bordered[np.uint64(cell * count + plane)] = planes[np.uint64(k * count + plane)]
    convolve(spare, width, bordered, count, weights, layout.strips, layout.stem_taps)
    for cell in layout.cells:
        for c in range(0, width, LANES):
            total = load_vector(spare, cell * width + c) + load_vector(biases, c)
            slope = if_positive(total, repeat(1.0), repeat(layout.stem_slope))
            store_vector(x, cell * width + c, total * slope)
    for number in range(len(layout.layers)):
        layer, bias = layout.layers[number], biases[(1 + number) * width :]
        filtered, y = scratch[2 + 2 * (number % pairs)], scratch[1 + 2 * ((number + 1) % pairs)]
        if layer.filters >= 0:
            kept = filtered if pairs > 2 else spare[: STRIP * width]  # only `backward` needs it
            _separable(x, y, kept, weights, bias, layout, number)
        else:
            _pool(filtered, x, np.bool_(True), layout)
            mix = weights[layer.mix :]
            convolve(spare, width, filtered, width, mix, layout.half_strips, layer.taps)
            above, below = repeat(layer.gain), repeat(layer.gain * layout.slope)
            for k, cell in enumerate(layout.cells):
                for c in range(0, width, LANES):
                    total = load_vector(spare, layout.halves[k] * width + c) + load_vector(bias, c)
                    change = total * if_positive(total, above, below)
                    store_vector(y, cell * width + c, load_vector(x, cell * width + c) + change)
        x = y
    for k, cell in enumerate(layout.cells):
        for c in range(0, width, LANES):
            store_vector(features, k * width + c, load_vector(x, cell * width + c))


@kernel
def forward(
    counter: Array,
    planes: Array,
    features: Array,
    weights: Array,
    biases: Array,
    layout: Layout,
    bordered: Array,
    scratch: Array,
) -> None:
    """`run_trunk` for each position that it claims from the `counter`."""
    while True:
        i = claim(counter)
        if i >= len(planes):
            return
        run_trunk(planes[i], features[i], weights, biases[i], layout, bordered, scratch)


@inner
def _through_activation(
    passed: Array,
    d_bias: Array,
    x: Array,
    y: Array,
    dy: Array,
    layout: Layout,
    gain: float,
    slope: float,
) -> None:
    """The gradient of z, given that of `y = x + gain * leaky(z)`."""
    width, above, below = _width(layout.vectors), repeat(gain), repeat(gain * slope)
    clear(d_bias, width)
    for cell in layout.strips:
        for c in range(0, width, LANES):
            total = load_vector(d_bias, c)
            for step in range(STRIP):
                at = (cell + step) * width + c
                change = (load_vector(y, at) - load_vector(x, at)) * above
                share = load_vector(dy, at) * if_positive(change, above, below)
                store_vector(passed, at, share)
                total += share
            store_vector(d_bias, c, total)


@inner
def _unseparate(
    dx: Array,
    d_mixed: Array,
    d_filtered: Array,
    x: Array,
    filtered: Array,
    transposed: Array,
    gradient: Array,
    layout: Layout,
    number: int,
) -> None:
    """Back through a separable layer, from `d_mixed`."""
    width, layer, group = _width(layout.vectors), layout.layers[number], group_of(layout.vectors)
    taps, filters, mix = layer.taps, layer.filters, layer.mix
    down, right = taps[7] * width, taps[5] * width
    for first in range(0, len(layout.strips), _BLOCK // STRIP):
        strips = layout.strips[first : first + _BLOCK // STRIP]
        for k in range(0, width, STRIP):
            for c in range(0, width, _width(group)):
                total = load_tile(_ZEROS, 0, 0, group)
                for cell in strips:
                    for step in range(STRIP):
                        at = (cell + step) * width
                        row = load_tile(d_mixed, at + c, 0, group)
                        total += repeat_each(filtered, at + k, 1) * row
                at = mix + k * width + c
                real = repeat_each(_ONES_THEN_ZEROS, max(k + STRIP - width, 0), 1)
                store_tile(
                    gradient, at, width, load_tile(gradient, at, width, group) + total * real
                )
        for cell in strips:
            for c in range(0, width, _width(group)):
                total = load_tile(_ZEROS, 0, 0, group)
                total = _mixed(total, d_mixed, cell * width, transposed, mix + c, layout.vectors)
                store_tile(d_filtered, cell * width + c, width, total)
        for c in range(0, width, LANES):
            square = load_square(gradient, filters + c, 3 * width, width)
            for cell in strips:
                for step in range(STRIP):
                    at = (cell + step) * width + c
                    around = load_square(x, at - down - right, down, right)
                    square += around * load_vector(d_filtered, at)
            store_strip(gradient, filters + c, width, square)
    for cell in layout.strips:
        for c in range(0, width, LANES):
            total = _depthwise(d_filtered, cell * width, transposed, layer, c, width, -1)
            total += load_strip(dx, cell * width + c, width)
            store_strip(dx, cell * width + c, width, total * repeat_each(layout.inside, cell, 1))


@inner
def _run_back(
    d_features: Array,
    transposed: Array,
    gradient: Array,
    d_biases: Array,
    layout: Layout,
    bordered: Array,
    scratch: Array,
) -> None:
    """Back through the one position that `run_trunk` has left in `bordered` and `scratch`."""
    width, depth = _width(layout.vectors), len(layout.layers)
    dx, d_mixed, d_filtered, zeros = scratch[-1], scratch[-2], scratch[-3], scratch[-4]
    for k, cell in enumerate(layout.cells):
        for c in range(0, width, LANES):
            store_vector(dx, cell * width + c, load_vector(d_features, k * width + c))
    for number in range(depth - 1, -1, -1):
        layer, d_bias = layout.layers[number], d_biases[(1 + number) * width :]
        x, filtered, y = (
            scratch[1 + 2 * number],
            scratch[2 + 2 * number],
            scratch[3 + 2 * number],
        )
        gain = np.float64(layer.gain)
        _through_activation(d_mixed, d_bias, x, y, dx, layout, gain, layout.slope)
        if layer.filters >= 0:
            _unseparate(dx, d_mixed, d_filtered, x, filtered, transposed, gradient, layout, number)
            continue
        d_half, d_mix, unmix = scratch[0], gradient[layer.mix :], transposed[layer.mix :]
        _pool(d_half, d_mixed, np.bool_(False), layout)
        add_weight_gradient(
            d_mix, d_half, layout.vectors, filtered, width, layout.half_cells, layer.taps
        )
        convolve(d_mixed, width, d_half, width, unmix, layout.half_strips, layer.mirrored)
        for k, cell in enumerate(layout.cells):
            for c in range(0, width, LANES):
                part = load_vector(d_mixed, layout.halves[k] * width + c) * repeat(layout.shares[k])
                store_vector(dx, cell * width + c, load_vector(dx, cell * width + c) + part)
    stem = scratch[1]
    _through_activation(d_mixed, d_biases, zeros, stem, dx, layout, 1.0, layout.stem_slope)
    cells, taps = layout.cells, layout.stem_taps
    add_weight_gradient(gradient, d_mixed, layout.vectors, bordered, layout.planes, cells, taps)


@kernel
def backward(
    counter: Array,
    bounds: Array,
    planes: Array,
    d_features: Array,
    weights: Array,
    transposed: Array,
    biases: Array,
    gradients: Array,
    d_biases: Array,
    layout: Layout,
    bordered: Array,
    scratch: Array,
    features: Array,
) -> None:
    """For each chunk of positions that it claims, add to its gradient, and write `d_biases`.

    The forward pass is run again, which is quicker than fetching its activations from memory.

    Args:
        bounds: Where each chunk starts, and the last one ends.
        transposed: The weights with each (inputs, outputs) of a layer transposed.
        gradients: The weights', with STRIP spare rows, for each chunk.
        scratch: As for `run_trunk`, with a pair for each layer and three pairs more.
        features: Room for one position's.
    """
    while True:
        chunk = claim(counter)
        if chunk >= len(gradients):
            return
        for i in range(bounds[chunk], bounds[chunk + 1]):
            run_trunk(planes[i], features, weights, biases[i], layout, bordered, scratch)
            _run_back(
                d_features[i], transposed, gradients[chunk], d_biases[i], layout, bordered, scratch
            )
