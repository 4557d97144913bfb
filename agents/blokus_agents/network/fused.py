"""Runs a separable layer as one compiled kernel, where that beats torch.

On a CPU torch spends such a layer's time moving activations between its four operations.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from blokus_agents.network.kernels import separable as kernels
from blokus_env.engine.intrinsics import CHANNELS

_MOST_THREADS = 4  # the kernel uses one, so with many torch wins


def applies_to(x: Tensor) -> bool:
    plain = x.device.type == "cpu" and x.dtype == torch.float32
    return plain and x.shape[1] % CHANNELS == 0 and torch.get_num_threads() <= _MOST_THREADS


def separable(x: Tensor, depthwise: nn.Conv2d, pointwise: nn.Conv2d) -> Tensor:
    """x + relu(pointwise(depthwise(x))) / 2."""
    weights = depthwise.weight, pointwise.weight, pointwise.bias
    y: Tensor = _Separable.apply(x, *weights)  # type: ignore[no-untyped-call]
    return y


def _flat(x: Tensor) -> NDArray[np.float32]:
    """A row for each position, sharing the memory of a channels-last tensor."""
    return np.ascontiguousarray(x.detach().numpy().transpose(0, 2, 3, 1)).reshape(len(x), -1)


def _matrix(weight: Tensor) -> NDArray[np.float32]:
    return weight.detach().numpy().reshape(len(weight), -1)


def _work_space(x: Tensor, count: int) -> tuple[kernels.Size, NDArray[np.float32]]:
    _, width, rows, columns = x.shape
    return (rows, columns, width), torch.zeros(count, (rows + 2) * (columns + 2) * width).numpy()


class _Separable(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, filters: Tensor, mix: Tensor, bias: Tensor) -> Tensor:
        y = torch.empty_like(x, memory_format=torch.channels_last)
        taps, mixing, shift = (_matrix(weight).T.ravel() for weight in (filters, mix, bias))
        kernels.forward(_flat(x), _flat(y), taps, mixing, shift, *_work_space(x, 2))
        ctx.save_for_backward(x, y, filters, mix)
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor, ...]:
        x, y, filters, mix = ctx.saved_tensors
        dx, width = torch.empty_like(y), len(mix)
        taps = _matrix(filters).T
        weights = taps.ravel(), taps[::-1].ravel(), _matrix(mix).ravel()
        d_filters, d_mix, d_bias = (torch.zeros(rows, width) for rows in (9, width, 1))
        gradients = d_filters.numpy().ravel(), d_mix.numpy().ravel(), d_bias.numpy().ravel()
        arrays = _flat(x), _flat(y), _flat(dy), _flat(dx)
        kernels.backward(*arrays, weights, gradients, *_work_space(x, 3))
        return dx, d_filters.T.reshape(filters.shape), d_mix.T.reshape(mix.shape), d_bias[0]
