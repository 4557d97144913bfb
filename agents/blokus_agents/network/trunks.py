"""Trunks: from board planes and a vector to features for each cell.

A trunk of your own is any module whose `forward(planes, vector)` takes (n, planes, rows, columns)
and (n, vector) and gives (n, width, rows, columns). Name a function that builds it from
`(planes, vector, width)` as `network: py:module:factory`.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional


class Form(NamedTuple):
    """What a trunk does not learn. A layer adds `gain * leaky_relu(convolution + bias, slope)`."""

    dilations: tuple[int, ...]
    """Of each separable layer, and 0 for a coarse one."""
    gains: tuple[float, ...]
    slope: float
    stem_size: int = 1
    stem_slope: float = 1.0


class CellLinear(nn.Linear):
    """For (n, rows, columns, features). As a convolution it is twice as fast on AMD processors."""

    def forward(self, x: Tensor) -> Tensor:
        if x.is_cuda:  # where a convolution is planned anew for every size of batch
            return super().forward(x)
        y = functional.conv2d(x.permute(0, 3, 1, 2), self.weight[:, :, None, None], self.bias)
        return y.permute(0, 2, 3, 1)


class Dense(nn.Module):
    """A residual 3x3 convolution."""

    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(width, width, 3, padding=dilation, dilation=dilation)

    def forward(self, x: Tensor) -> Tensor:
        return torch.add(x, self.convolution(x).relu_(), alpha=0.5)


class Coarse(Dense):
    """The same at half the resolution: twice the reach for a quarter of the work."""

    def forward(self, x: Tensor) -> Tensor:
        y = self.convolution(functional.avg_pool2d(x, 2, ceil_mode=True)).relu_()
        y = functional.interpolate(y, scale_factor=2)[..., : x.shape[2], : x.shape[3]]
        return torch.add(x, y, alpha=0.5)


class Separable(nn.Module):
    """A residual 3x3 convolution of each channel on its own, and then a mix of the channels."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.depthwise = nn.Conv2d(width, width, 3, padding=1, groups=width, bias=False)
        self.pointwise = nn.Conv2d(width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        return torch.add(x, self.pointwise(self.depthwise(x)).relu_(), alpha=0.5)


LAYERS: dict[str, Callable[[int, int], nn.Module]] = {
    "light": lambda width, number: Coarse(width) if number % 3 == 1 else Separable(width),
    "dense": lambda width, number: Dense(width, dilation=1 + number % 2),
    "plain": lambda width, number: Dense(width),
}


class Trunk(nn.Module):
    """Residual layers, with the vector as a learned bias on the first."""

    def __init__(self, planes: int, vector: int, width: int, depth: int, kind: str) -> None:
        super().__init__()
        self.stem = nn.Conv2d(planes, width, 3, padding=1)
        self.vector = nn.Linear(vector, width, bias=False)
        self.layers = nn.ModuleList(LAYERS[kind](width, number) for number in range(depth))

    def forward(self, planes: Tensor, vector: Tensor) -> Tensor:
        x: Tensor = self.stem(planes).add_(self.vector(vector)[:, :, None, None]).relu_()
        for layer in self.layers:
            x = layer(x)
        return x


class DeepTrunk(nn.Module):
    """Separable layers, every other one dilated, with the vector as a learned bias on each.

    The activation leaks, and the layers add and subtract in turn, which keeps the features centred.
    Without that, half of the channels fall silent for good in a long run.
    """

    def __init__(self, planes: int, vector: int, width: int, depth: int) -> None:
        super().__init__()
        if depth < 1:
            raise ValueError("network: deep needs a depth of at least 1")
        gains = tuple(0.5 * (-1) ** layer for layer in range(depth))
        self.form = Form(((1, 2) * depth)[:depth], gains, slope=0.1)
        self.stem = CellLinear(planes, width, bias=False)
        self.biases = nn.Linear(vector, depth * width)
        self.filters = nn.Parameter(torch.randn(depth, 9, width) / 3)
        self.mix = nn.Parameter(torch.randn(depth, width, width) / width**0.5)

    def forward(self, planes: Tensor, vector: Tensor) -> Tensor:
        x: Tensor = self.stem(planes.permute(0, 2, 3, 1))
        biases, width = self.biases(vector).view(x.shape[0], *self.mix.shape[:2]), x.shape[3]
        for layer, dilation in enumerate(self.form.dilations):
            square = self.filters[layer].T.reshape(width, 1, 3, 3)
            y = functional.conv2d(x.permute(0, 3, 1, 2), square, None, 1, dilation, dilation, width)
            y = y.permute(0, 2, 3, 1) @ self.mix[layer] + biases[:, layer, None, None]
            x = torch.add(
                x, functional.leaky_relu(y, self.form.slope), alpha=self.form.gains[layer]
            )
        return x.permute(0, 3, 1, 2)
