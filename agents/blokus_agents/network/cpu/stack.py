"""A stack of separable layers on a CPU, one position at a time so that it stays in the cache.

A layer is `y = x + gain * leaky(depthwise(x) @ mix + bias)`. A position's activations are a flat
array of (cells, width), where the cells include a border of zeros, so that a filter's tap is one
offset for the whole board. The work is done in strips of STRIP cells along a row. A strip may run
off the board, where `inside` is zero.
"""

from typing import NamedTuple

from blokus_agents.network.cpu.floats import (
    LANES,
    STRIP,
    if_positive,
    load_strip,
    load_vector,
    repeat,
    repeat_each,
    store_strip,
    store_vector,
)
from blokus_env.engine.compiler import inner, kernel
from blokus_env.engine.layout import Array

_BLOCK = 4  # strips whose activations stay in the first-level cache together


class Layout(NamedTuple):
    cells: Array
    """Where each cell of the board is among the bordered ones."""
    strips: Array
    """The first cell of each strip."""
    inside: Array
    taps: Array
    """(layers, taps): how many cells away each tap of a filter is."""
    gains: Array
    slope: float
    """Of the activation, below zero."""
    vectors: tuple[int, ...]
    """One entry for each vector of a cell. A tuple's length is a constant to the compiler."""


class Weights(NamedTuple):
    """Or their gradients. Each has a flat row for each layer."""

    filters: Array
    """(taps, width)."""
    mix: Array
    """(inputs, outputs)."""
    biases: Array
    """The rows of one position after those of the other."""


@inner
def _width(layout: Layout) -> int:
    """With constant strides the loops spend no time on addresses, which doubles their speed."""
    return LANES * len(layout.vectors)


@inner
def _border(bordered: Array, x: Array, layout: Layout) -> None:
    width = _width(layout)
    for k, cell in enumerate(layout.cells):
        for c in range(0, width, LANES):
            store_vector(bordered, cell * width + c, load_vector(x, k * width + c))


@inner
def _crop(x: Array, bordered: Array, layout: Layout) -> None:
    width = _width(layout)
    for k, cell in enumerate(layout.cells):
        for c in range(0, width, LANES):
            store_vector(x, k * width + c, load_vector(bordered, cell * width + c))


@inner
def _layer(
    x: Array, y: Array, filtered: Array, weights: Weights, layout: Layout, layer: int, row: int
) -> None:
    filters, mix, bias = weights.filters[layer], weights.mix[layer], weights.biases[row]
    width, taps = _width(layout), layout.taps[layer]
    above, below = repeat(layout.gains[layer]), repeat(layout.gains[layer] * layout.slope)
    for cell in layout.strips:
        at = cell * width
        for c in range(0, width, LANES):
            total = load_strip(x, at + c + taps[0] * width, width) * load_vector(filters, c)
            for k in range(1, len(taps)):
                near = load_strip(x, at + c + taps[k] * width, width)
                total += near * load_vector(filters, k * width + c)
            store_strip(filtered, at + c, width, total)
        for c in range(0, width, LANES):
            total = repeat_each(filtered, at, width) * load_vector(mix, c) + load_vector(bias, c)
            for k in range(1, width):
                total += repeat_each(filtered, at + k, width) * load_vector(mix, k * width + c)
            total = load_strip(x, at + c, width) + total * if_positive(total, above, below)
            store_strip(y, at + c, width, total * repeat_each(layout.inside, cell, 1))


@inner
def _through_activation(
    d_mixed: Array, d_bias: Array, x: Array, y: Array, dy: Array, layout: Layout, layer: int
) -> None:
    gain, width = layout.gains[layer], _width(layout)
    above, below = repeat(gain), repeat(gain * layout.slope)
    for c in range(0, width, LANES):
        total = repeat(0.0)
        for cell in layout.cells:
            at = cell * width + c
            change = (load_vector(y, at) - load_vector(x, at)) * above
            passed = load_vector(dy, at) * if_positive(change, above, below)
            store_vector(d_mixed, at, passed)
            total += passed
        store_vector(d_bias, c, total)


@inner
def _unmix(d_filtered: Array, d_mixed: Array, unmix: Array, strips: Array, layout: Layout) -> None:
    width = _width(layout)
    for cell in strips:
        at = cell * width
        for c in range(0, width, LANES):
            total = repeat_each(d_mixed, at, width) * load_vector(unmix, c)
            for k in range(1, width):
                total += repeat_each(d_mixed, at + k, width) * load_vector(unmix, k * width + c)
            store_strip(d_filtered, at + c, width, total)


@inner
def _add_mix_gradient(
    d_mix: Array, filtered: Array, d_mixed: Array, strips: Array, layout: Layout
) -> None:
    """Here a strip runs over the inputs, so `d_mix` needs STRIP spare rows."""
    width = _width(layout)
    for k in range(0, width, STRIP):
        for c in range(0, width, LANES):
            total = load_strip(d_mix, k * width + c, width)
            for cell in strips:
                for step in range(STRIP):
                    at = (cell + step) * width
                    total += repeat_each(filtered, at + k, 1) * load_vector(d_mixed, at + c)
            store_strip(d_mix, k * width + c, width, total)


@inner
def _add_filter_gradient(
    d_filters: Array, x: Array, d_filtered: Array, strips: Array, taps: Array, layout: Layout
) -> None:
    """Each of a strip's cells has a sum of its own, so `d_filters` is (taps, STRIP, width)."""
    width = _width(layout)
    for c in range(0, width, LANES):
        for k, tap in enumerate(taps):
            total = load_strip(d_filters, k * STRIP * width + c, width)
            for cell in strips:
                near = load_strip(x, (cell + tap) * width + c, width)
                total += near * load_strip(d_filtered, cell * width + c, width)
            store_strip(d_filters, k * STRIP * width + c, width, total)


@inner
def _unfilter(dx: Array, d_filtered: Array, filters: Array, layout: Layout, layer: int) -> None:
    width = _width(layout)
    for cell in layout.strips:
        for c in range(0, width, LANES):
            total = load_strip(dx, cell * width + c, width)
            for k, tap in enumerate(layout.taps[layer]):
                near = load_strip(d_filtered, (cell - tap) * width + c, width)
                total += near * load_vector(filters, k * width + c)
            store_strip(dx, cell * width + c, width, total)


@kernel
def forward(x: Array, y: Array, weights: Weights, layout: Layout, scratch: Array) -> None:
    """`x` and `y` have a row for each position. `scratch` is three zeroed bordered positions."""
    depth = len(layout.gains)
    for position in range(len(x)):
        _border(scratch[0], x[position], layout)
        for layer in range(depth):
            before, after = scratch[layer % 2], scratch[1 - layer % 2]
            _layer(before, after, scratch[2], weights, layout, layer, position * depth + layer)
        _crop(y[position], scratch[depth % 2], layout)


@kernel
def backward(
    x: Array,
    dx: Array,
    dy: Array,
    weights: Weights,
    unmix: Array,
    gradients: Weights,
    layout: Layout,
    scratch: Array,
) -> None:
    """Write `dx`, and add to zeroed `gradients`. `unmix` is the transposed mix.

    The forward pass is run again, which is quicker than fetching its activations from memory.
    `scratch` is two zeroed bordered positions for each layer, and four more.
    """
    depth = len(layout.gains)
    streams, filtered = scratch[: depth + 1], scratch[depth + 1 :]
    d_stream, d_mixed, d_filtered = scratch[-3], scratch[-2], scratch[-1]
    for position in range(len(x)):
        _border(streams[0], x[position], layout)
        for layer in range(depth):
            row = position * depth + layer
            _layer(streams[layer], streams[layer + 1], filtered[layer], weights, layout, layer, row)
        _border(d_stream, dy[position], layout)
        for layer in range(depth - 1, -1, -1):
            before, after, taps = streams[layer], streams[layer + 1], layout.taps[layer]
            d_filters, d_mix = gradients.filters[layer], gradients.mix[layer]
            d_bias = gradients.biases[position * depth + layer]
            _through_activation(d_mixed, d_bias, before, after, d_stream, layout, layer)
            for first in range(0, len(layout.strips), _BLOCK):
                strips = layout.strips[first : first + _BLOCK]
                _add_mix_gradient(d_mix, filtered[layer], d_mixed, strips, layout)
                _unmix(d_filtered, d_mixed, unmix[layer], strips, layout)
                _add_filter_gradient(d_filters, before, d_filtered, strips, taps, layout)
            _unfilter(d_stream, d_filtered, weights.filters[layer], layout, layer)
        _crop(dx[position], d_stream, layout)
