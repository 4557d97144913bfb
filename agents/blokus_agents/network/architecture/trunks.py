"""Trunks: from board planes and a vector to features for each cell.

A trunk of your own is any module whose `forward(planes, vector)` takes (n, planes, rows, columns)
and (n, vector) and gives (n, width, rows, columns). Name a function that builds it from
`(planes, vector, width)` as `network: py:module:factory`.
"""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from blokus_agents.network.architecture.operations import operation

Operation = Callable[[Tensor], Tensor]
"""From (n, rows, columns, features) to (n, rows, columns, width). A module will do."""


class CellLinear(nn.Linear):
    """For (n, rows, columns, features). As a convolution it is twice as fast on AMD processors."""

    def forward(self, x: Tensor) -> Tensor:
        if x.is_cuda:  # where a convolution is planned anew for every size of batch
            return super().forward(x)
        y = functional.conv2d(x.permute(0, 3, 1, 2), self.weight[:, :, None, None], self.bias)
        return y.permute(0, 2, 3, 1)


class Stem(CellLinear):
    """The first operation of a `DeepTrunk`: from each cell's planes to its features."""

    def __init__(self, planes: int, width: int) -> None:
        super().__init__(planes, width, bias=False)


class LayerSettings(NamedTuple):
    """What a separable layer does not learn."""

    dilation: int
    gain: float
    slope: float


@dataclass
class Separable:
    """A residual layer: a 3x3 filter of each channel on its own, and then a mix of the channels."""

    filters: Tensor
    """(9, width)"""
    mix: Tensor
    """(width, width)"""
    bias: Tensor
    """(n, width)"""
    settings: LayerSettings

    def __call__(self, x: Tensor) -> Tensor:
        (dilation, gain, slope), width = self.settings, x.shape[3]
        square = self.filters.T.reshape(width, 1, 3, 3)
        y = functional.conv2d(x.permute(0, 3, 1, 2), square, None, 1, dilation, dilation, width)
        y = y.permute(0, 2, 3, 1) @ self.mix
        y = y + self.bias[:, None, None].to(y.dtype)
        return torch.add(x, functional.leaky_relu(y, slope), alpha=gain)


def stacked(layers: Sequence[Separable]) -> tuple[Tensor, Tensor, Tensor]:
    """Their filters, mixes and biases, each with a first axis of layers."""
    filters = torch.stack([layer.filters for layer in layers])
    mixes = torch.stack([layer.mix for layer in layers])
    return filters, mixes, torch.stack([layer.bias for layer in layers])


@operation
def run_operations(operations: Sequence[Operation], x: Tensor) -> Tensor:
    for each in operations:
        x = each(x)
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
        self.layer_settings = tuple(
            LayerSettings(dilation=1 + k % 2, gain=0.5 * (-1) ** k, slope=0.1) for k in range(depth)
        )
        self.stem = Stem(planes, width)
        self.biases = nn.Linear(vector, depth * width)
        self.filters = nn.Parameter(torch.randn(depth, 9, width) / 3)
        self.mix = nn.Parameter(torch.randn(depth, width, width) / width**0.5)

    def operations(self, vector: Tensor) -> list[Operation]:
        """The trunk, in order. A backend runs the operations that it knows, and torch the rest."""
        # In bfloat16, a bias would have the same rounding error in every cell.
        with torch.autocast("cuda", enabled=False) if vector.is_cuda else nullcontext():
            biases = self.biases(vector).unflatten(1, self.mix.shape[:2])
        layers = self.filters.unbind(), self.mix.unbind(), biases.unbind(1), self.layer_settings
        operations: list[Operation] = [self.stem]
        operations += [Separable(*layer) for layer in zip(*layers, strict=True)]
        return operations

    def forward(self, planes: Tensor, vector: Tensor) -> Tensor:
        x = run_operations(self.operations(vector), planes.permute(0, 2, 3, 1))
        return x.permute(0, 3, 1, 2)


class FullLayer(nn.Module):
    """A residual 3x3 convolution."""

    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(width, width, 3, padding=dilation, dilation=dilation)

    def forward(self, x: Tensor) -> Tensor:
        return torch.add(x, self.convolution(x).relu_(), alpha=0.5)


class CoarseLayer(FullLayer):
    """The same at half the resolution: twice the reach for a quarter of the work."""

    def forward(self, x: Tensor) -> Tensor:
        y = self.convolution(functional.avg_pool2d(x, 2, ceil_mode=True)).relu_()
        y = functional.interpolate(y, scale_factor=2)[..., : x.shape[2], : x.shape[3]]
        return torch.add(x, y, alpha=0.5)


class LightLayer(nn.Module):
    """A residual 3x3 convolution of each channel on its own, and then a mix of the channels."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.depthwise = nn.Conv2d(width, width, 3, padding=1, groups=width, bias=False)
        self.pointwise = nn.Conv2d(width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        return torch.add(x, self.pointwise(self.depthwise(x)).relu_(), alpha=0.5)


LAYERS: dict[str, Callable[[int, int], nn.Module]] = {
    "light": lambda width, number: CoarseLayer(width) if number % 3 == 1 else LightLayer(width),
    "dense": lambda width, number: FullLayer(width, dilation=1 + number % 2),
    "plain": lambda width, number: FullLayer(width),
}


class ConvolutionalTrunk(nn.Module):
    """Residual layers of one of the kinds in `LAYERS`, with the vector as a bias on the first."""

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
