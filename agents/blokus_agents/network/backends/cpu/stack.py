"""A stem and separable layers on a CPU, one position at a time so that it stays in the cache.

A position's activations are a flat array of (cells, width), where the cells include a border of
zeros, so that a filter's tap is one offset for the whole board. The work is done in strips of STRIP
cells along a row. A strip may run off the board, where `inside` is zero.

The weights are one flat array of rows, each with a number for every output: the stem's, all the
layers' filters, and then all their mixes.
"""

from typing import Any, NamedTuple

import numpy as np

from blokus_agents.network.backends.cpu import Array, inlined
from blokus_agents.network.backends.cpu.floats import (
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
        ("dilation", "i8"),
        ("filters", "i8"),  # where they start among the weights
        ("mix", "i8"),
        ("gain", "f4"),
        ("slope", "f8"),
    ],
    align=True,
)


class Layout(NamedTuple):
    cells: Array
    """Where each cell of the board is among the bordered ones."""
    strips: Array
    """The first cell of each strip."""
    inside: Array
    line: int
    """From a cell to the one below it."""
    layers: Array
    planes: int
    """The stem's inputs. Without a stem it is 0, and the input has the layers' width."""
    vectors: Group
    """Those of a cell."""


@inner
def _width(vectors: Group) -> int:
    """With constant strides the loops spend no time on addresses."""
    return LANES * len(vectors)


@inlined
def _linear(
    y: Array, outputs: int, x: Array, inputs: int, weights: Array, strips: Array, group: Group
) -> None:
    for cell in strips:
        for c in range(0, outputs, _width(group)):
            total, row = load_tile(_ZEROS, 0, 0, group), c
            for k in range(cell * inputs, (cell + 1) * inputs):
                total += repeat_each(x, k, inputs) * load_tile(weights, row, 0, group)
                row += outputs
            store_tile(y, cell * outputs + c, outputs, total)


@inner
def linear(y: Array, outputs: int, x: Array, inputs: int, weights: Array, strips: Array) -> None:
    """From (cells, inputs) to (cells, outputs), with weights of (inputs, outputs)."""
    if outputs % _width(_WIDEST) == 0:
        _linear(y, outputs, x, inputs, weights, strips, _WIDEST)
    elif outputs % _width((0, 0)) == 0:
        _linear(y, outputs, x, inputs, weights, strips, (0, 0))
    else:
        _linear(y, outputs, x, inputs, weights, strips, (0,))


@inner
def add_weight_gradient(
    gradient: Array, dy: Array, vectors: Group, x: Array, inputs: int, cells: Array
) -> None:
    """That of `linear`. A strip runs over the inputs, so `gradient` needs STRIP spare rows."""
    outputs, group = _width(vectors), group_of(vectors)
    for block in range(0, len(cells), 2 * _BLOCK):
        for k in range(0, inputs, STRIP):
            for c in range(0, outputs, _width(group)):
                total = load_tile(_ZEROS, 0, 0, group)
                for cell in cells[block : block + 2 * _BLOCK]:
                    near = repeat_each(x, cell * inputs + k, 1)
                    total += near * load_tile(dy, cell * outputs + c, 0, group)
                real = repeat_each(_ONES_THEN_ZEROS, max(k + STRIP - inputs, 0), 1)
                total = load_tile(gradient, k * outputs + c, outputs, group) + total * real
                store_tile(gradient, k * outputs + c, outputs, total)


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
def _depthwise(
    x: Array, at: int, weights: Array, layout: Layout, layer: Any, c: int, way: int
) -> Any:
    """With `way` -1 the filter is turned round, for its gradient. A dilation is 1 or 2."""
    width, first = _width(layout.vectors), layer.filters + c
    down = way * layer.dilation * layout.line * width
    if layer.dilation == 1:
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
    above, below = repeat(layer.gain), repeat(layer.gain * layer.slope)
    for cell in layout.strips:
        at = cell * width
        own = at if len(filtered) == len(x) else 0
        for c in range(0, width, LANES):
            store_strip(filtered, own + c, width, _depthwise(x, at, weights, layout, layer, c, 1))
        for c in range(0, width, _width(group)):
            total = load_tile(bias, c, 0, group)
            total = _mixed(total, filtered, own, weights, layer.mix + c, layout.vectors)
            total = load_tile(x, at + c, width, group) + total * if_positive(total, above, below)
            store_tile(y, at + c, width, total * repeat_each(layout.inside, cell, 1))


@inner
def _add_border(bordered: Array, x: Array, layout: Layout) -> None:
    width = _width(layout.vectors)
    for k, cell in enumerate(layout.cells):
        for c in range(0, width, LANES):
            store_vector(bordered, cell * width + c, load_vector(x, k * width + c))


@inner
def _drop_border(x: Array, bordered: Array, layout: Layout) -> None:
    width = _width(layout.vectors)
    for k, cell in enumerate(layout.cells):
        for c in range(0, width, LANES):
            store_vector(x, k * width + c, load_vector(bordered, cell * width + c))


@inner
def run_layers(
    planes: Array, weights: Array, biases: Array, layout: Layout, bordered: Array, scratch: Array
) -> int:
    """One position, from its flat `planes`. Returns the row of `scratch` that has the result.

    Args:
        biases: Flat (layers, width).
        bordered: Where the stem's planes go. Its border is zero.
        scratch: Bordered positions, zero at first: a spare one, and then the layers take turns with
            two or more pairs of an input and its filtered form.
    """
    width, count, pairs = _width(layout.vectors), layout.planes, len(scratch) // 2
    if count:
        for k, cell in enumerate(layout.cells):
            for plane in range(count):
                bordered[np.uint64(cell * count + plane)] = planes[np.uint64(k * count + plane)]
        linear(scratch[1], width, bordered, count, weights, layout.strips)
    else:
        _add_border(scratch[1], planes, layout)
    here = 1
    for number in range(len(layout.layers)):
        after = 1 + 2 * ((number + 1) % pairs)
        # Only `backward` needs more than a strip of the filtered input.
        kept = scratch[here + 1] if pairs > 2 else scratch[0][: STRIP * width]
        bias = biases[number * width :]
        _separable(scratch[here], scratch[after], kept, weights, bias, layout, number)
        here = after
    return here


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
    """`run_layers`, into the flat `features`."""
    last = run_layers(planes, weights, biases, layout, bordered, scratch)
    _drop_border(features, scratch[last], layout)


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
    passed: Array, d_bias: Array, x: Array, y: Array, dy: Array, layout: Layout, number: int
) -> None:
    """The gradient of z, given that of `y = x + gain * leaky(z)`."""
    width, layer = _width(layout.vectors), layout.layers[number]
    above, below = repeat(layer.gain), repeat(layer.gain * layer.slope)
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
    filters, mix, right = layer.filters, layer.mix, layer.dilation * width
    down = layout.line * right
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
            total = _depthwise(d_filtered, cell * width, transposed, layout, layer, c, -1)
            total += load_strip(dx, cell * width + c, width)
            store_strip(dx, cell * width + c, width, total * repeat_each(layout.inside, cell, 1))


@kernel
def backward(
    counter: Array,
    bounds: Array,
    planes: Array,
    d_features: Array,
    weights: Array,
    transposed: Array,
    biases: Array,
    results: tuple[Array, Array, Array],
    layout: Layout,
    bordered: Array,
    scratch: Array,
) -> None:
    """Back through each chunk of positions that it claims.

    The forward pass is run again, which is quicker than fetching its activations from memory.

    Args:
        bounds: Where each chunk starts, and the last one ends.
        transposed: The weights with each mix transposed.
        results: The gradients: each chunk's of the weights, with STRIP spare rows, and each
            position's of its biases and, without a stem, of its input.
        scratch: As for `run_layers`, with a pair for each layer and two pairs more.
    """
    (gradients, d_biases, d_inputs), width = results, _width(layout.vectors)
    dx, d_mixed, d_filtered = scratch[-1], scratch[-2], scratch[-3]
    count, depth = layout.planes, len(layout.layers)
    while True:
        chunk = claim(counter)
        if chunk >= len(gradients):
            return
        total = gradients[chunk]
        for i in range(bounds[chunk], bounds[chunk + 1]):
            run_layers(planes[i], weights, biases[i], layout, bordered, scratch)
            _add_border(dx, d_features[i], layout)
            for k in range(depth - 1, -1, -1):
                x, filtered, y = scratch[1 + 2 * k], scratch[2 + 2 * k], scratch[3 + 2 * k]
                _through_activation(d_mixed, d_biases[i, k * width :], x, y, dx, layout, k)
                _unseparate(dx, d_mixed, d_filtered, x, filtered, transposed, total, layout, k)
            if count:
                add_weight_gradient(total, dx, layout.vectors, bordered, count, layout.cells)
            else:
                _drop_border(d_inputs[i], dx, layout)
