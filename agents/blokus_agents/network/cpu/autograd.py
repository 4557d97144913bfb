"""The kernels as torch operations, with their gradients.

A kernel's gradient cannot itself be differentiated. So each operation also takes `plain`, the same
function in torch, and goes back through that when the caller asks for `create_graph`.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from blokus_agents.network.cpu import moves, stack
from blokus_agents.network.cpu.choice import needs_torch
from blokus_agents.network.cpu.floats import LANES, STRIP
from blokus_agents.network.cpu.threads import Counter, chunk_bounds, kernel_threads, share
from blokus_agents.network.trunks import Form

Legal = tuple[NDArray[np.int16], NDArray[np.int32], NDArray[np.int64]]
"""The taps, the legal actions and their offsets."""
Plain = Callable[..., Any]
_LINE = 16  # floats in a cache line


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
    """Aligned to a cache line."""
    room = np.zeros(math.prod(shape) + _LINE, np.float32)
    start = -(room.__array_interface__["data"][0] // 4) % _LINE
    return room[start : start - _LINE].reshape(shape)


def trunk_scratch(
    layout: stack.Layout, pairs: int
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The last two arguments of `stack.run_trunk`."""
    cells, width = len(layout.inside), LANES * len(layout.vectors)
    return zeros(cells * layout.planes), zeros(1 + 2 * pairs, cells * width)


def _array(tensor: Tensor) -> NDArray[np.float32]:
    """Shares the memory of a contiguous tensor."""
    return tensor.detach().contiguous().numpy()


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


class Stack(torch.autograd.Function):
    """From (positions, rows, columns, planes) to (positions, rows, columns, width).

    The `weights` and `biases` are packed from the `sources`, of which `plain` is a function.
    """

    @staticmethod
    def forward(
        ctx: Any,
        planes: Tensor,
        weights: Tensor,
        biases: Tensor,
        form: Form,
        plain: Plain,
        *sources: Tensor,
    ) -> Tensor:
        ctx.layout = layout = trunk_layout(*planes.shape[1:], biases.shape[2], form)
        ctx.plain, ctx.threads = plain, kernel_threads(torch.get_num_threads())
        ctx.save_for_backward(planes, weights, biases, *sources)
        features = planes.new_empty(*planes.shape[:3], biases.shape[2])
        tensors = planes.flatten(1), features.flatten(1), weights, biases.flatten(1)
        arrays: Any = [_array(tensor) for tensor in tensors]

        def work(counter: Counter) -> None:
            stack.forward(counter, *arrays, layout, *trunk_scratch(layout, 2))  # type: ignore[call-arg]

        share(work, len(planes), ctx.threads)
        return features

    @staticmethod
    def backward(ctx: Any, d_features: Tensor) -> tuple[Tensor | None, ...]:
        (planes, weights, biases, *sources), layout = ctx.saved_tensors, ctx.layout
        if needs_torch(d_features):
            return *[None] * 5, *_through_torch(ctx.plain, sources, [d_features])
        width, first = biases.shape[2], layout.layers["mix"].min(initial=len(weights))
        squares = weights[first:].view(-1, width, width).mT
        transposed = torch.cat([weights[:first], squares.flatten()])
        tensors = planes.flatten(1), d_features.flatten(1), weights, transposed, biases.flatten(1)
        arrays: Any = [_array(tensor) for tensor in tensors]
        bounds = chunk_bounds(len(planes), ctx.threads)
        gradients = zeros(len(bounds) - 1, len(weights) + STRIP * width)
        d_biases = zeros(len(biases), math.prod(biases.shape[1:]))

        def work(counter: Counter) -> None:
            scratch = (
                *trunk_scratch(layout, len(layout.layers) + 3),
                zeros(len(layout.cells) * width),
            )
            stack.backward(counter, bounds, *arrays, gradients, d_biases, layout, *scratch)  # type: ignore[call-arg]

        share(work, len(gradients), ctx.threads)
        packed = _summed(gradients)[: len(weights)], torch.from_numpy(d_biases).view(biases.shape)
        return None, *packed, *[None] * (2 + len(sources))


class Heads(torch.autograd.Function):
    """Each move's sum of features, and ownership without its bias. See `moves.heads_forward`."""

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
            moves.heads_forward(counter, *arguments, zeros(2, ctx.room))

        share(work, count, ctx.threads)
        return sums, ownership

    @staticmethod
    def backward(ctx: Any, d_sums: Tensor, d_ownership: Tensor) -> tuple[Tensor | None, ...]:
        features, move_maps, value_maps, pieces = inputs = ctx.saved_tensors
        if needs_torch(d_sums, d_ownership):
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
            moves.heads_backward(counter, bounds, *arguments, zeros(4, ctx.room), vectors)

        share(work, len(bounds) - 1, ctx.threads)
        d_moves, d_values = (_summed(chunks).view(-1, width)[:-STRIP] for chunks in by_chunk)
        return d_features, d_moves, d_values, d_pieces, None, None


class SumTaps(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, legal: Legal, plain: Plain) -> Tensor:
        ctx.legal, ctx.plain, ctx.shape = legal, plain, rows.shape
        out = rows.new_empty(len(legal[1]), rows.shape[2])
        moves.gather(_array(rows.flatten(1)), *legal, out.numpy())
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        if needs_torch(gradient):  # it is linear, so any rows will do
            rows = torch.zeros(ctx.shape, requires_grad=True)
            return *_through_torch(ctx.plain, [rows], [gradient]), None, None
        rows = gradient.new_empty(ctx.shape)
        moves.scatter(_array(rows.flatten(1)), *ctx.legal, _array(gradient))  # type: ignore[call-arg]
        return rows, None, None


def _spread_sum(values: Tensor, offsets: NDArray[np.int64]) -> Tensor:
    sums = values.new_empty(len(values))
    moves.spread_sum(values.contiguous().numpy(), offsets, sums.numpy())
    return sums


class LogSoftmax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, offsets: NDArray[np.int64], plain: Plain) -> Tensor:
        result = logits.new_empty(len(logits))
        moves.subtract_maximum(_array(logits), offsets, result.numpy())
        weights = result.exp()
        totals = _spread_sum(weights, offsets)
        ctx.offsets, ctx.probabilities, ctx.plain = offsets, weights / totals, plain
        ctx.save_for_backward(logits)
        return result.sub_(totals.log_())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        if needs_torch(gradient):
            return *_through_torch(ctx.plain, ctx.saved_tensors, [gradient]), None, None
        return gradient - ctx.probabilities * _spread_sum(gradient, ctx.offsets), None, None
