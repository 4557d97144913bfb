"""The kernels as functions with a first derivative."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from triton import cdiv, next_power_of_2

from blokus_agents.network.architecture.trunks import LayerSettings
from blokus_agents.network.backends.triton import kernels

# The layers' sizes, and their launches' warps, are the fastest found on an H100 at width 96.
_MOVES_AT_ONCE, _CELLS_AT_ONCE, _CHANNELS_AT_ONCE = 32, 16, 64
_FILTERED_AT_ONCE, _UNFILTERED_AT_ONCE = 512, 512  # numbers
_MIXERS, _FILTERERS = 2, 6  # programs for each of the GPU's processors, going backwards
_STAGES = 3


def _processors(device: torch.device) -> int:
    """Elsewhere than on a GPU, the kernels run in Triton's interpreter."""
    is_gpu = device.type == "cuda"
    return int(torch.cuda.get_device_properties(device).multi_processor_count) if is_gpu else 1


class Stack(torch.autograd.Function):
    """Separable layers on (positions, rows, columns, width), in the type of that tensor.

    The `biases` are (depth, positions, width).
    """

    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        filters: Tensor,
        mix: Tensor,
        biases: Tensor,
        settings: Sequence[LayerSettings],
        learns: bool,
    ) -> Tensor:
        x, filters, biases = x.contiguous(), filters.contiguous(), biases.contiguous()
        mix, (count, rows, columns, width) = mix.to(x.dtype).contiguous(), x.shape
        filtering = rows, columns, width, _FILTERED_AT_ONCE, _STAGES
        mixing = rows * columns, width, next_power_of_2(width), _CELLS_AT_ONCE, _STAGES
        blocks, kept = cdiv(count * columns * width, _FILTERED_AT_ONCE), []
        layers = zip(filters, mix, biases, settings, strict=True)
        for taps, *weights, (dilation, gain, slope) in layers:
            y, filtered = torch.empty_like(x), torch.empty_like(x)
            kernels.depthwise[(dilation * blocks,)](
                x, filtered, taps, count, dilation, *filtering, num_warps=2
            )
            kernels.mixer[(count,)](x, y, filtered, *weights, gain, slope, *mixing, num_warps=4)
            kept += [x, filtered] if learns else []
            x = y
        ctx.settings = settings
        ctx.save_for_backward(filters, mix, biases, *kept)
        return x

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        filters, mix, biases, *kept = ctx.saved_tensors
        dy, (count, rows, columns, width) = dy.contiguous(), dy.shape
        cells, chunk = rows * columns, math.gcd(width, _CHANNELS_AT_ONCE)
        mixing = cells, width, next_power_of_2(width), _CELLS_AT_ONCE, _STAGES
        processors = _processors(dy.device)
        mixers, filterers = _MIXERS * processors, max(_FILTERERS * processors * chunk // width, 1)
        d_mix = filters.new_empty(len(mix), mixers, width, width)
        d_filters = filters.new_empty(len(mix), filterers, 9, width)
        d_biases, d_filtered = torch.empty_like(biases), torch.empty_like(dy)
        for k in reversed(range(len(mix))):
            x, filtered, dx = kept[2 * k], kept[2 * k + 1], torch.empty_like(dy)
            dilation, gain, slope = ctx.settings[k]
            kernels.unmix[(mixers,)](
                *(dy, filtered, mix[k], biases[k], d_filtered, d_mix[k], d_biases[k], count),
                *(gain, slope, *mixing),
                num_warps=4,
            )
            kernels.unfilter[width // chunk, filterers](
                *(dy, d_filtered, x, filters[k], dx, d_filters[k], count * cells),
                *(dilation, rows, columns, width, chunk, _UNFILTERED_AT_ONCE // chunk),
                num_warps=4,
            )
            dy = dx
        return dy, d_filters.sum(1), d_mix.sum(1), d_biases, None, None


class MoveSums(torch.autograd.Function):
    """`heads.sum_taps` in float32, given each move's action and position."""

    @staticmethod
    def forward(ctx: Any, table: Tensor, taps: Tensor, legal: Tensor, positions: Tensor) -> Tensor:
        sums = table.new_empty(len(legal), table.shape[2], dtype=torch.float32)
        ctx.shape, ctx.moves = table.shape, (taps, legal, positions)
        _move_sums(table.contiguous(), sums, *ctx.moves, backwards=False)
        return sums

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_sums: Tensor) -> tuple[Tensor | None, ...]:
        d_table = d_sums.new_zeros(ctx.shape)
        _move_sums(d_table, d_sums.contiguous(), *ctx.moves, backwards=True)
        return d_table, None, None, None


def _move_sums(table: Tensor, sums: Tensor, taps: Tensor, *moves: Tensor, backwards: bool) -> None:
    count, (_, rows, features) = len(sums), table.shape
    sizes = rows, taps.shape[1], features, next_power_of_2(features), _MOVES_AT_ONCE
    if count:
        grid = (cdiv(count, _MOVES_AT_ONCE),)
        kernels.move_sums[grid](table, sums, taps, *moves, count, backwards, *sizes)
