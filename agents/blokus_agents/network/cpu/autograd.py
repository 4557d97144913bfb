"""The kernels as torch operations, with their gradients."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from blokus_agents.network.cpu import moves
from blokus_agents.network.cpu import stack as kernels
from blokus_agents.network.cpu.floats import LANES, STRIP


class Form(NamedTuple):
    """What is not learned. A layer adds `gain * leaky_relu(depthwise(x) @ mix + bias, slope)`."""

    dilations: tuple[int, ...]
    gains: tuple[float, ...]
    slope: float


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


class Stack(torch.autograd.Function):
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


class SumTaps(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        rows: Tensor,
        taps: NDArray[np.int16],
        legal: NDArray[np.int32],
        offsets: NDArray[np.int64],
    ) -> Tensor:
        ctx.legal, ctx.shape = (taps, legal, offsets), rows.shape
        out = torch.empty(len(legal), rows.shape[2])
        moves.gather(rows.detach().contiguous().numpy(), taps, legal, offsets, out.numpy())
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        rows = torch.empty(ctx.shape)
        taps, legal, offsets = ctx.legal
        moves.scatter(rows.numpy(), taps, legal, offsets, gradient.contiguous().numpy())
        return rows, None, None, None


def _spread_sum(values: Tensor, offsets: NDArray[np.int64]) -> Tensor:
    sums = torch.empty(len(values))
    moves.spread_sum(values.contiguous().numpy(), offsets, sums.numpy())
    return sums


class LogSoftmax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, offsets: NDArray[np.int64]) -> Tensor:
        result = torch.empty(len(logits))
        moves.subtract_maximum(logits.detach().contiguous().numpy(), offsets, result.numpy())
        weights = result.exp()
        totals = _spread_sum(weights, offsets)
        ctx.offsets, ctx.probabilities = offsets, weights / totals
        return result.sub_(totals.log_())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient - ctx.probabilities * _spread_sum(gradient, ctx.offsets), None
