"""The kernels as torch operations, with their gradients."""

import math
from collections.abc import Mapping
from functools import cache
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.modules import module as modules

from blokus_agents.network.cpu import moves, stack
from blokus_agents.network.cpu.floats import LANES, STRIP

_HOOKS = "_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks"
_hooks, _global_hooks = itemgetter(*_HOOKS), itemgetter(*(f"_global{name}" for name in _HOOKS))


class Form(NamedTuple):
    """What a trunk does not learn. A layer adds `gain * leaky_relu(convolution + bias, slope)`."""

    dilations: tuple[int, ...]
    """Of each separable layer, and 0 for a coarse one."""
    gains: tuple[float, ...]
    slope: float
    stem_size: int = 1
    stem_slope: float = 1.0


@cache
def trunk_layout(rows: int, columns: int, planes: int, width: int, form: Form) -> stack.Layout:
    """For weights in the order: the stem, all filters, all mixes, all coarse convolutions."""
    reach = max([1, *form.dilations])
    line = max(columns + reach, -(-columns // STRIP) * STRIP)  # two rows share the zeros between
    margin = reach * (line + 1)
    cells = margin + line * np.arange(rows)[:, None] + np.arange(columns)
    inside = np.zeros(2 * margin + rows * line + STRIP, np.float32)
    inside[cells] = 1
    half = cells[: -(-rows // 2), : -(-columns // 2)]
    halves = half.repeat(2, 0).repeat(2, 1)[:rows, :columns].flatten()
    shares = (1 / np.bincount(halves)[halves]).astype(np.float32)
    square = (line * np.arange(-1, 2)[:, None] + np.arange(-1, 2)).ravel()
    stem_taps = square if form.stem_size == 3 else np.zeros(1, np.int64)

    layers, separable = np.zeros(len(form.gains), stack.LAYER), np.array(form.dilations) > 0
    layers["taps"] = np.outer(np.maximum(form.dilations, 1), square)
    layers["mirrored"], layers["gain"] = -layers["taps"], form.gains
    earlier, count = separable.cumsum() - separable, separable.sum()
    filters = len(stem_taps) * planes + 9 * earlier
    squares = np.where(separable, earlier, count + 9 * (np.arange(len(layers)) - earlier))
    layers["filters"] = np.where(separable, filters * width, -1)
    layers["mix"] = (len(stem_taps) * planes + 9 * count + squares * width) * width
    return stack.Layout(
        cells=cells.flatten(),
        strips=cells[:, ::STRIP].flatten(),
        inside=inside,
        halves=halves,
        shares=shares,
        half_cells=half.flatten(),
        half_strips=half[:, ::STRIP].flatten(),
        stem_taps=stem_taps,
        layers=layers,
        planes=planes,
        stem_slope=form.stem_slope,
        slope=form.slope,
        vectors=tuple(range(0, width, LANES)),
    )


def zeros(*shape: int) -> NDArray[np.float32]:
    """Unlike NumPy, torch aligns its memory to cache lines."""
    return torch.zeros(shape, dtype=torch.float32, device="cpu").numpy()


def trunk_scratch(
    layout: stack.Layout, pairs: int
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The last two arguments of `stack.run_trunk`."""
    cells, width = len(layout.inside), LANES * len(layout.vectors)
    return zeros(cells * layout.planes), zeros(1 + 2 * pairs, cells * width)


def _array(tensor: Tensor) -> NDArray[np.float32]:
    """Shares the memory of a contiguous tensor."""
    return tensor.detach().contiguous().numpy()


def untouched(module: nn.Module, forwards: Mapping[type, Any]) -> bool:
    """Whether calling `module` would run just the method that `forwards` has for its very class."""
    state, kind = vars(module), type(module)
    return (
        kind.forward is forwards.get(kind)
        and "forward" not in state
        and not any(_hooks(state))
        and not any(_global_hooks(vars(modules)))
    )


class Stack(torch.autograd.Function):
    """From (positions, rows, columns, planes) to (positions, rows, columns, width)."""

    @staticmethod
    def forward(ctx: Any, planes: Tensor, weights: Tensor, biases: Tensor, form: Form) -> Tensor:
        ctx.layout = layout = trunk_layout(*planes.shape[1:], biases.shape[2], form)
        ctx.save_for_backward(planes, weights, biases)
        features = planes.new_empty(*planes.shape[:3], biases.shape[2])
        stack.forward(
            _array(planes.flatten(1)),
            _array(features.flatten(1)),
            _array(weights),
            _array(biases.flatten(1)),
            layout,
            *trunk_scratch(layout, 2),
        )
        return features

    @staticmethod
    def backward(ctx: Any, d_features: Tensor) -> tuple[Tensor | None, ...]:
        (planes, weights, biases), layout = ctx.saved_tensors, ctx.layout
        width, first = biases.shape[2], layout.layers["mix"].min(initial=len(weights))
        squares = weights[first:].view(-1, width, width).mT
        gradient, d_biases = zeros(len(weights) + STRIP * width), zeros(*biases.shape)
        stack.backward(
            _array(planes.flatten(1)),
            _array(d_features.flatten(1)),
            _array(weights),
            _array(torch.cat([weights[:first], squares.flatten()])),
            _array(biases.flatten(1)),
            gradient,
            d_biases.reshape(len(biases), math.prod(biases.shape[1:])),
            layout,
            *trunk_scratch(layout, len(layout.layers) + 3),
            zeros(len(layout.cells) * width),
        )
        return None, torch.from_numpy(gradient[: len(weights)]), torch.from_numpy(d_biases), None


class Heads(torch.autograd.Function):
    """Each move's sum of features, and ownership without its bias. See `moves.heads_forward`."""

    @staticmethod
    def forward(
        ctx: Any,
        features: Tensor,
        move_maps: Tensor,
        value_maps: Tensor,
        pieces: Tensor,
        legal: tuple[NDArray[np.int16], NDArray[np.int32], NDArray[np.int64]],
    ) -> tuple[Tensor, Tensor]:
        count, rows, columns, width = features.shape
        cells, colors = rows * columns, len(value_maps)
        ctx.save_for_backward(features, move_maps, value_maps)
        ctx.legal, ctx.pieces, ctx.strips = legal, pieces.shape, np.arange(0, cells, STRIP)
        ctx.room = (cells + STRIP) * max(width, len(move_maps)) + math.prod(pieces.shape[1:])
        sums = features.new_empty(len(legal[1]), pieces.shape[2])
        ownership = features.new_empty(count, rows, columns, colors)
        moves.heads_forward(
            _array(features.flatten(1)),
            _array(move_maps.T.flatten()),
            _array(functional.pad(value_maps.T, (0, LANES - colors)).flatten()),
            _array(pieces.flatten(1)),
            legal,
            _array(sums),
            _array(ownership.flatten(1, 2)),
            ctx.strips,
            zeros(2, ctx.room),
        )
        return sums, ownership

    @staticmethod
    def backward(ctx: Any, d_sums: Tensor, d_ownership: Tensor) -> tuple[Tensor | None, ...]:
        features, move_maps, value_maps = ctx.saved_tensors
        d_features, d_pieces = features.new_empty(features.shape), features.new_empty(ctx.pieces)
        d_moves, d_values = (
            m.new_zeros(len(m) + STRIP, m.shape[1]) for m in (move_maps, value_maps)
        )
        flat = d_features.flatten(1), d_moves.flatten(), d_values.flatten(), d_pieces.flatten(1)
        moves.heads_backward(
            _array(features.flatten(1)),
            _array(move_maps.flatten()),
            _array(value_maps.flatten()),
            ctx.legal,
            _array(d_sums),
            _array(d_ownership.flatten(1)),
            (_array(flat[0]), _array(flat[1]), _array(flat[2]), _array(flat[3])),
            np.arange(features.shape[1] * features.shape[2]),
            ctx.strips,
            zeros(4, ctx.room),
            tuple(range(0, features.shape[3], LANES)),
        )
        return d_features, d_moves[:-STRIP], d_values[:-STRIP], d_pieces, None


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
        out = rows.new_empty(len(legal), rows.shape[2])
        moves.gather(_array(rows.flatten(1)), taps, legal, offsets, out.numpy())
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        rows = gradient.new_empty(ctx.shape)
        taps, legal, offsets = ctx.legal
        moves.scatter(_array(rows.flatten(1)), taps, legal, offsets, _array(gradient))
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
