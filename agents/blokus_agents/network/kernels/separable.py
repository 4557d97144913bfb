"""A separable layer on a CPU, one position at a time so that its activations stay in the cache.

A position is a flat array of (rows, columns, width), and the width is a multiple of CHANNELS.
"""

import numpy as np

from blokus_env.engine.compiler import inner, kernel
from blokus_env.engine.intrinsics import (
    CHANNELS,
    load_floats,
    multiply_add,
    relu,
    repeat,
    store_floats,
    where_differs,
)
from blokus_env.engine.layout import Array

Size = tuple[int, int, int]


@inner
def _add_product(out: Array, a: Array, b: Array, width: int, row_step: int, step: int) -> None:
    """out[r] += sum over k of a[r * row_step + k * step] * b[k], for rows of `width`."""
    last = len(out) // width - 1
    for r0 in range(0, last + 1, 4):  # four rows at once; spare ones repeat the last
        r1, r2, r3 = min(r0 + 1, last), min(r0 + 2, last), min(r0 + 3, last)
        for c in range(0, width, CHANNELS):
            s0, s1 = load_floats(out, r0 * width + c), load_floats(out, r1 * width + c)
            s2, s3 = load_floats(out, r2 * width + c), load_floats(out, r3 * width + c)
            for k in range(len(b) // width):
                line = load_floats(b, k * width + c)
                s0 = multiply_add(repeat(a[np.uint64(r0 * row_step + k * step)]), line, s0)
                s1 = multiply_add(repeat(a[np.uint64(r1 * row_step + k * step)]), line, s1)
                s2 = multiply_add(repeat(a[np.uint64(r2 * row_step + k * step)]), line, s2)
                s3 = multiply_add(repeat(a[np.uint64(r3 * row_step + k * step)]), line, s3)
            store_floats(out, r0 * width + c, s0)
            store_floats(out, r1 * width + c, s1)
            store_floats(out, r2 * width + c, s2)
            store_floats(out, r3 * width + c, s3)


@inner
def _pad(padded: Array, x: Array, size: Size) -> None:
    """Copy into the inside of an array whose border of one cell stays zero."""
    rows, columns, width = size
    for row in range(rows):
        for at in range(0, columns * width, CHANNELS):
            cell = load_floats(x, row * columns * width + at)
            store_floats(padded, ((row + 1) * (columns + 2) + 1) * width + at, cell)


@inner
def _depthwise(out: Array, padded: Array, filters: Array, size: Size) -> None:
    rows, columns, width = size
    for row in range(rows):
        for c in range(0, width, CHANNELS):
            for at in range(c, columns * width, width):
                total = repeat(0.0)
                for tap in range(9):
                    near = ((row + tap // 3) * (columns + 2) + tap % 3) * width + at
                    weight = load_floats(filters, tap * width + c)
                    total = multiply_add(load_floats(padded, near), weight, total)
                store_floats(out, row * columns * width + at, total)


@inner
def _add_filter_gradient(out: Array, padded: Array, gradient: Array, size: Size) -> None:
    rows, columns, width = size
    for down in range(3):
        for c in range(0, width, CHANNELS):
            left = 3 * down * width + c
            middle, right = left + width, left + 2 * width
            s0, s1, s2 = load_floats(out, left), load_floats(out, middle), load_floats(out, right)
            for row in range(rows):
                for at in range(c, columns * width, width):
                    here = load_floats(gradient, row * columns * width + at)
                    near = (row + down) * (columns + 2) * width + at
                    s0 = multiply_add(load_floats(padded, near), here, s0)
                    s1 = multiply_add(load_floats(padded, near + width), here, s1)
                    s2 = multiply_add(load_floats(padded, near + 2 * width), here, s2)
            store_floats(out, left, s0)
            store_floats(out, middle, s1)
            store_floats(out, right, s2)


@kernel
def forward(
    x: Array, y: Array, filters: Array, mix: Array, bias: Array, size: Size, scratch: Array
) -> None:
    """y = x + relu(depthwise(x) @ mix + bias) / 2. `scratch` is two zeroed padded positions."""
    width, length = size[2], x.shape[1]
    padded, filtered = scratch[0], scratch[1]
    for position in range(len(x)):
        source, target = x[position], y[position]
        _pad(padded, source, size)
        _depthwise(filtered, padded, filters, size)
        for c in range(0, width, CHANNELS):
            for at in range(c, length, width):
                store_floats(target, at, load_floats(bias, c))
        _add_product(target, filtered, mix, width, width, 1)
        for at in range(0, length, CHANNELS):
            change = relu(load_floats(target, at))
            store_floats(target, at, multiply_add(change, repeat(0.5), load_floats(source, at)))


@kernel
def backward(
    x: Array,
    y: Array,
    dy: Array,
    dx: Array,
    weights: tuple[Array, Array, Array],
    gradients: tuple[Array, Array, Array],
    size: Size,
    scratch: Array,
) -> None:
    """Write `dx`, and add to the gradients of (filters, mix, bias).

    `weights` are the filters, the filters in reverse and the transposed mix. `scratch` is three
    zeroed padded positions.
    """
    (filters, reverse, unmix), (d_filters, d_mix, d_bias) = weights, gradients
    width, length = size[2], x.shape[1]
    padded, filtered, d_mixed = scratch[0], scratch[1][:length], scratch[2][:length]
    zero, half, one = repeat(0.0), repeat(0.5), repeat(1.0)
    for position in range(len(x)):
        source, result, d_result, d_source = x[position], y[position], dy[position], dx[position]
        for c in range(0, width, CHANNELS):
            total = load_floats(d_bias, c)
            for at in range(c, length, width):  # the relu let through where y differs from x
                passed = multiply_add(load_floats(d_result, at), half, zero)
                passed = where_differs(load_floats(result, at), load_floats(source, at), passed)
                store_floats(d_mixed, at, passed)
                total = multiply_add(passed, one, total)
            store_floats(d_bias, c, total)
        _pad(padded, source, size)
        _depthwise(filtered, padded, filters, size)
        _add_product(d_mix, filtered, d_mixed, width, 1, width)
        for at in range(0, length, CHANNELS):
            store_floats(filtered, at, zero)
        _add_product(filtered, d_mixed, unmix, width, width, 1)  # now the gradient of `filtered`
        _add_filter_gradient(d_filters, padded, filtered, size)
        _pad(padded, filtered, size)
        _depthwise(d_source, padded, reverse, size)
        for at in range(0, length, CHANNELS):
            both = multiply_add(load_floats(d_result, at), one, load_floats(d_source, at))
            store_floats(d_source, at, both)
