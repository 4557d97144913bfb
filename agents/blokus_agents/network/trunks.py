"""Trunks: from board planes and a vector to features for each cell.

A trunk of your own is any module whose `forward(planes, vector)` takes (n, planes, rows, columns)
and (n, vector) and gives (n, width, rows, columns). Name a function that builds it from
`(planes, vector, width)` as `network: py:module:factory`.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Coarse(nn.Module):
    """A convolution at half the resolution: twice the reach for a quarter of the work."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(width, width, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        y = self.convolution(functional.avg_pool2d(x, 2, ceil_mode=True)).relu_()
        return functional.interpolate(y, scale_factor=2)[..., : x.shape[2], : x.shape[3]]


def light_layer(width: int, number: int) -> nn.Module:
    if number % 3 == 1:
        return Coarse(width)
    depthwise = nn.Conv2d(width, width, 3, padding=1, groups=width, bias=False)
    return nn.Sequential(depthwise, nn.Conv2d(width, width, 1), nn.ReLU(inplace=True))


def dense_layer(width: int, number: int, dilation: int = 2) -> nn.Module:
    step = dilation if number % 2 else 1
    convolution = nn.Conv2d(width, width, 3, padding=step, dilation=step)
    return nn.Sequential(convolution, nn.ReLU(inplace=True))


LAYERS = {
    "light": light_layer,
    "dense": dense_layer,
    "plain": lambda width, number: dense_layer(width, number, dilation=1),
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
            x = torch.add(x, layer(x), alpha=0.5)
        return x
