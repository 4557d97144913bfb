"""A stack of residual separable layers: one compiled kernel on a CPU, and plain torch elsewhere.

On a CPU torch would spend most of such a layer's time moving activations between its operations.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from blokus_agents.network.kernels import stack as kernels
from blokus_agents.network.kernels.floats import LANES, STRIP

_MOST_THREADS = 4  # the kernel uses one, so with many torch wins


class Form(NamedTuple):
    """What is not learned. A layer adds `gain * leaky_relu(depthwise(x) @ mix + bias, slope)`."""

    dilations: tuple[int, ...]
    gains: tuple[float, ...]
    slope: float


def run_stack(x: Tensor, filters: Tensor, mix: Tensor, biases: Tensor, form: Form) -> Tensor:
    """The last layer's activations.

    Args:
        x: (positions, rows, columns, width).
        filters: (layers, 9, width), each 3x3.
        mix: (layers, inputs, outputs).
        biases: (positions, layers, width).
    """
    plain = x.device.type == "cpu" and x.dtype == biases.dtype == torch.float32
    suits = x.shape[3] % LANES == 0 and torch.get_num_threads() <= _MOST_THREADS
    if not (plain and suits):
        return portable_stack(x, filters, mix, biases, form)
    y: Tensor = _Stack.apply(x, filters, mix, biases, form)  # type: ignore[no-untyped-call]
    return y


def portable_stack(x: Tensor, filters: Tensor, mix: Tensor, biases: Tensor, form: Form) -> Tensor:
    width = x.shape[3]
    for layer, (dilation, gain) in enumerate(zip(form.dilations, form.gains, strict=True)):
        square = filters[layer].T.reshape(width, 1, 3, 3)
        planes = x.permute(0, 3, 1, 2)
        filtered = functional.conv2d(planes, square, None, 1, dilation, dilation, width)
        mixed = filtered.permute(0, 2, 3, 1) @ mix[layer] + biases[:, layer, None, None]
        x = torch.add(x, functional.leaky_relu(mixed, form.slope), alpha=gain)
    return x


@cache
def _layout(rows: int, columns: int, width: int, form: Form) -> kernels.Layout:
    reach = max(form.dilations)
    line = max(columns + reach, -(-columns // STRIP) * STRIP)  # two rows share the zeros between
    margin = reach * (line + 1)
    cells = margin + line * np.arange(rows)[:, None] + np.arange(columns)
    inside = np.zeros(2 * margin + rows * line + 1, np.float32)
    inside[cells] = 1
    steps = np.arange(-1, 2)
    taps = np.outer(form.dilations, line * steps[:, None] + steps)
    gains = np.array(form.gains, np.float32)
    strips, vectors = cells[:, ::STRIP].flatten(), tuple(range(0, width, LANES))
    return kernels.Layout(cells.ravel(), strips, inside, taps, gains, form.slope, vectors)


def _rows(tensor: Tensor) -> NDArray[np.float32]:
    """Shares the memory of a contiguous tensor. Unlike NumPy, torch aligns it to cache lines."""
    return tensor.detach().contiguous().flatten(1).numpy()


def _weights(filters: Tensor, mix: Tensor, biases: Tensor) -> kernels.Weights:
    return kernels.Weights(_rows(filters), _rows(mix), _rows(biases.flatten(0, 1)))


def _scratch(layout: kernels.Layout, count: int) -> NDArray[np.float32]:
    return _rows(torch.zeros(count, len(layout.inside), len(layout.vectors), LANES))


class _Stack(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, filters: Tensor, mix: Tensor, biases: Tensor, form: Form
    ) -> Tensor:
        ctx.layout = layout = _layout(*x.shape[1:], form)
        ctx.save_for_backward(x, filters, mix, biases)
        y, weights = torch.empty(x.shape), _weights(filters, mix, biases)
        kernels.forward(_rows(x), _rows(y), weights, layout, _scratch(layout, 3))
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        x, filters, mix, biases = ctx.saved_tensors
        depth, taps, width = filters.shape
        dx, d_biases = torch.empty(x.shape), torch.empty(biases.shape)
        d_filters = torch.zeros(depth, taps, STRIP, width)
        d_mix = torch.zeros(depth, width + STRIP, width)
        kernels.backward(
            _rows(x),
            _rows(dx),
            _rows(dy),
            _weights(filters, mix, biases),
            _rows(mix.mT),
            _weights(d_filters, d_mix, d_biases),
            ctx.layout,
            _scratch(ctx.layout, 2 * depth + 4),
        )
        return dx, d_filters.sum(2), d_mix[:, :width], d_biases, None
