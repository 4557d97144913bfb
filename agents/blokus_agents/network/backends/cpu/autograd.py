"""The kernels as torch operations, with their gradients.

A kernel's gradient cannot itself be differentiated. So each operation goes back through the same
function in torch when the caller asks for `create_graph`.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from blokus_agents.network.architecture.trunks import LayerSettings, Separable
from blokus_agents.network.backends.cpu import heads, stack
from blokus_agents.network.backends.cpu.floats import LANES, STRIP
from blokus_agents.network.backends.cpu.threads import Counter, chunk_bounds, kernel_threads, share

Legal = tuple[NDArray[np.int16], NDArray[np.int32], NDArray[np.int64]]
"""The taps, the legal actions and their offsets."""
Plain = Callable[..., Any]
_LINE = 16  # floats in a cache line


@cache
def trunk_layout(
    rows: int, columns: int, planes: int, width: int, settings: tuple[LayerSettings, ...]
) -> stack.Layout:
    layers, numbers = np.zeros(len(settings), stack.LAYER), np.arange(len(settings))
    layers["dilation"], layers["gain"], layers["slope"] = zip(*settings, strict=True)
    layers["filters"] = (planes + 9 * numbers) * width
    layers["mix"] = (planes + 9 * len(layers) + numbers * width) * width
    reach = int(layers["dilation"].max())
    line = max(columns + reach, -(-columns // STRIP) * STRIP)  # two rows share the zeros between
    margin = reach * (line + 1)
    cells = margin + line * np.arange(rows)[:, None] + np.arange(columns)
    inside = np.zeros(2 * margin + rows * line + STRIP, np.float32)
    inside[cells] = 1
    strips, vectors = cells[:, ::STRIP].flatten(), tuple(range(0, width, LANES))
    return stack.Layout(cells.flatten(), strips, inside, line, layers, planes, vectors)


def zeros(*shape: int) -> NDArray[np.float32]:
    """Aligned to a cache line."""
    room = np.zeros(math.prod(shape) + _LINE, np.float32)
    start = -(room.__array_interface__["data"][0] // 4) % _LINE
    return room[start : start - _LINE].reshape(shape)


def trunk_scratch(
    layout: stack.Layout, pairs: int
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The last two arguments of `stack.run_layers`."""
    cells, width = len(layout.inside), LANES * len(layout.vectors)
    return zeros(cells * layout.planes), zeros(1 + 2 * pairs, cells * width)


def _array(tensor: Tensor) -> NDArray[np.float32]:
    """Shares the memory of a contiguous tensor."""
    return tensor.detach().contiguous().numpy()


def _needs_torch(*gradients: Tensor) -> bool:
    """For a backward pass: whether it is to be differentiated, or its gradients are batched."""
    try:
        for gradient in gradients:
            gradient.data_ptr()
    except RuntimeError:
        return True
    return torch.is_grad_enabled()


def _through_torch(
    plain: Plain, inputs: Sequence[Tensor], gradients: Sequence[Tensor]
) -> list[Tensor | None]:
    """The gradients of `inputs` by way of `plain`. As views, none counts as made from another."""
    with_graph = torch.is_grad_enabled()
    with torch.enable_grad():
        views = [tensor.view_as(tensor) for tensor in inputs]
        outputs = plain(*views)
    wanted = [view for view in views if view.requires_grad]
    pairs = zip([outputs] if isinstance(outputs, Tensor) else outputs, gradients, strict=True)
    used, seeds = zip(*(pair for pair in pairs if pair[0].requires_grad), strict=True)
    found = iter(
        torch.autograd.grad(used, wanted, seeds, create_graph=with_graph, allow_unused=True)
    )
    return [next(found) if view.requires_grad else None for view in views]


def _summed(chunks: NDArray[np.float32]) -> Tensor:
    return torch.from_numpy(chunks[0] if len(chunks) == 1 else chunks.sum(0))


def _flat(*tensors: Tensor) -> NDArray[np.float32]:
    return np.concatenate([tensor.detach().numpy() for tensor in tensors], axis=None)


def _plain_stack(
    settings: Sequence[LayerSettings], x: Tensor, stem: Tensor, *layers: Tensor
) -> Tensor:
    filters, mix, biases = layers
    x = x @ stem if len(stem) else x
    for layer in map(Separable, filters, mix, biases.unbind(1), settings):
        x = layer(x)
    return x


class Stack(torch.autograd.Function):
    """A stem, (planes, width), and some separable layers' stacked filters, mixes and biases.

    `x` is (positions, rows, columns, planes), and gets no gradient. If the stem has no rows, `x`
    is (positions, rows, columns, width) and does. The `biases` are (positions, layers, width).
    """

    @staticmethod
    def forward(ctx: Any, settings: tuple[LayerSettings, ...], *tensors: Tensor) -> Tensor:
        x, stem, filters, mix, biases = tensors
        ctx.layout = layout = trunk_layout(*x.shape[1:3], *stem.shape, settings)
        ctx.settings, ctx.threads = settings, kernel_threads(torch.get_num_threads())
        ctx.save_for_backward(*tensors)
        features = x.new_empty(*x.shape[:3], stem.shape[1])
        boards = _array(x.flatten(1)), _array(features.flatten(1))
        arguments = *boards, _flat(stem, filters, mix), _array(biases.flatten(1)), layout

        def work(counter: Counter) -> None:
            stack.forward(counter, *arguments, *trunk_scratch(layout, 2))

        share(work, len(x), ctx.threads)
        return features

    @staticmethod
    def backward(ctx: Any, d_features: Tensor) -> tuple[Tensor | None, ...]:
        x, stem, filters, mix, biases = inputs = ctx.saved_tensors
        if _needs_torch(d_features):
            return None, *_through_torch(partial(_plain_stack, ctx.settings), inputs, [d_features])
        weights, transposed = _flat(stem, filters, mix), _flat(stem, filters, mix.mT)
        bounds, layout = chunk_bounds(len(x), ctx.threads), ctx.layout
        by_chunk = zeros(len(bounds) - 1, len(weights) + STRIP * stem.shape[1])
        d_biases, d_x = (
            biases.new_empty(biases.shape),
            x.new_empty((0, 0) if len(stem) else x.shape),
        )
        boards = _array(x.flatten(1)), _array(d_features.flatten(1))
        results = by_chunk, _array(d_biases.flatten(1)), _array(d_x.flatten(1))
        arguments = *boards, weights, transposed, _array(biases.flatten(1)), results, layout

        def work(counter: Counter) -> None:
            stack.backward(counter, bounds, *arguments, *trunk_scratch(layout, len(mix) + 2))

        share(work, len(by_chunk), ctx.threads)
        packed = stem, filters, mix
        parts = _summed(by_chunk)[: len(weights)].split([tensor.numel() for tensor in packed])
        return None, None if len(stem) else d_x, *map(Tensor.view_as, parts, packed), d_biases


class Heads(torch.autograd.Function):
    """Each move's sum of features, and ownership without its bias. See `heads.forward`."""

    @staticmethod
    def forward(
        ctx: Any,
        features: Tensor,
        move_maps: Tensor,
        value_maps: Tensor,
        pieces: Tensor,
        legal: Legal,
        plain: Plain,
    ) -> tuple[Tensor, Tensor]:
        count, rows, columns, width = features.shape
        cells, colors = rows * columns, len(value_maps)
        ctx.save_for_backward(features, move_maps, value_maps, pieces)
        ctx.legal, ctx.strips = legal, np.arange(0, cells, STRIP)
        ctx.plain, ctx.threads = plain, kernel_threads(torch.get_num_threads())
        ctx.room = (cells + STRIP) * max(width, len(move_maps)) + math.prod(pieces.shape[1:])
        sums = features.new_empty(len(legal[1]), pieces.shape[2])
        ownership = features.new_empty(count, rows, columns, colors)
        arguments = (
            _array(features.flatten(1)),
            _array(move_maps.T.flatten()),
            _array(functional.pad(value_maps.T, (0, LANES - colors)).flatten()),
            _array(pieces.flatten(1)),
            legal,
            _array(sums),
            _array(ownership.flatten(1, 2)),
            ctx.strips,
        )

        def work(counter: Counter) -> None:
            heads.forward(counter, *arguments, zeros(2, ctx.room))

        share(work, count, ctx.threads)
        return sums, ownership

    @staticmethod
    def backward(ctx: Any, d_sums: Tensor, d_ownership: Tensor) -> tuple[Tensor | None, ...]:
        features, move_maps, value_maps, pieces = inputs = ctx.saved_tensors
        if _needs_torch(d_sums, d_ownership):
            return *_through_torch(ctx.plain, inputs, [d_sums, d_ownership]), None, None
        d_features, d_pieces = features.new_empty(features.shape), pieces.new_empty(pieces.shape)
        bounds, width = chunk_bounds(len(features), ctx.threads), features.shape[3]
        by_chunk = [
            zeros(len(bounds) - 1, (len(m) + STRIP) * width) for m in (move_maps, value_maps)
        ]
        arguments = (
            _array(features.flatten(1)),
            _array(move_maps.flatten()),
            _array(value_maps.flatten()),
            ctx.legal,
            _array(d_sums),
            _array(d_ownership.flatten(1)),
            (_array(d_features.flatten(1)), by_chunk[0], by_chunk[1], _array(d_pieces.flatten(1))),
            np.arange(features.shape[1] * features.shape[2]),
            ctx.strips,
        )

        def work(counter: Counter) -> None:
            vectors = tuple(range(0, width, LANES))
            heads.backward(counter, bounds, *arguments, zeros(4, ctx.room), vectors)

        share(work, len(bounds) - 1, ctx.threads)
        d_moves, d_values = (_summed(chunks).view(-1, width)[:-STRIP] for chunks in by_chunk)
        return d_features, d_moves, d_values, d_pieces, None, None


def _spread_sum(values: Tensor, offsets: NDArray[np.int64]) -> Tensor:
    sums = values.new_empty(len(values))
    heads.spread_sum(values.contiguous().numpy(), offsets, sums.numpy())
    return sums


class LogSoftmax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, offsets: NDArray[np.int64], plain: Plain) -> Tensor:
        result = logits.new_empty(len(logits))
        heads.subtract_maximum(_array(logits), offsets, result.numpy())
        weights = result.exp()
        totals = _spread_sum(weights, offsets)
        ctx.offsets, ctx.probabilities, ctx.plain = offsets, weights / totals, plain
        ctx.save_for_backward(logits)
        return result.sub_(totals.log_())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        if _needs_torch(gradient):
            return *_through_torch(ctx.plain, ctx.saved_tensors, [gradient]), None, None
        return gradient - ctx.probabilities * _spread_sum(gradient, ctx.offsets), None, None
