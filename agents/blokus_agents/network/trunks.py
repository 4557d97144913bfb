"""Trunks: from board planes and a vector to features for each cell.

A trunk of your own is any module whose `forward(planes, vector)` takes (n, planes, rows, columns)
and (n, vector) and gives (n, width, rows, columns). Name a function that builds it from
`(planes, vector, width)` as `network: py:module:factory`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary, ref

import torch
from torch import Tensor, nn
from torch.nn import functional

from blokus_agents.network.cpu.autograd import Form, Stack, untouched
from blokus_agents.network.cpu.floats import LANES

_MOST_THREADS = 4  # the kernel uses one, so with many torch wins


class CellLinear(nn.Linear):
    """For (n, rows, columns, features). As a convolution it is twice as fast on AMD processors."""

    def forward(self, x: Tensor) -> Tensor:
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


class Parts(NamedTuple):
    """A trunk as the compiled kernels take it. The tensors are views of its parameters."""

    form: Form
    weights: list[Tensor]
    """Each is (..., width): the stem, all filters, all mixes, all coarse convolutions."""
    biases: list[Tensor]
    """Joined, they are (1 + layers, width) from `first_row` on. The stem has row 0."""
    vector: Tensor
    """(biases, vector): what the vector adds to the first of them."""
    first_row: int


class Trunk(nn.Module):
    """Residual layers, with the vector as a learned bias on the first."""

    def __init__(self, planes: int, vector: int, width: int, depth: int, kind: str) -> None:
        super().__init__()
        self.stem = nn.Conv2d(planes, width, 3, padding=1)
        self.vector = nn.Linear(vector, width, bias=False)
        self.layers = nn.ModuleList(LAYERS[kind](width, number) for number in range(depth))
        self._built = outline(self) if kind == "light" else None

    def forward(self, planes: Tensor, vector: Tensor) -> Tensor:
        if _suits_kernel(self, planes):
            return _run_kernel(self.parts(), planes, vector)
        x: Tensor = self.stem(planes).add_(self.vector(vector)[:, :, None, None]).relu_()
        for layer in self.layers:
            x = layer(x)
        return x

    def parts(self) -> Parts:
        layers: list[Any] = list(self.layers)
        fine = [layer for layer in layers if isinstance(layer, Separable)]
        ends: list[Any] = [
            layer.pointwise if layer in fine else layer.convolution for layer in layers
        ]
        ordered: list[Any] = [self.stem, *(layer.depthwise for layer in fine)]
        ordered += sorted(ends, key=lambda convolution: convolution.kernel_size)
        dilations = tuple(int(layer in fine) for layer in layers)
        return Parts(
            Form(dilations, (0.5,) * len(layers), slope=0.0, stem_size=3, stem_slope=0.0),
            [convolution.weight.permute(2, 3, 1, 0) for convolution in ordered],
            [convolution.bias for convolution in ordered[:1] + ends],
            self.vector.weight,
            first_row=0,
        )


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
        self._built = outline(self)

    def forward(self, planes: Tensor, vector: Tensor) -> Tensor:
        if _suits_kernel(self, planes):
            return _run_kernel(self.parts(), planes, vector)
        x: Tensor = self.stem(planes.permute(0, 2, 3, 1))
        biases, width = self.biases(vector).view(len(x), *self.mix.shape[:2]), x.shape[3]
        for layer, dilation in enumerate(self.form.dilations):
            square = self.filters[layer].T.reshape(width, 1, 3, 3)
            y = functional.conv2d(x.permute(0, 3, 1, 2), square, None, 1, dilation, dilation, width)
            y = y.permute(0, 2, 3, 1) @ self.mix[layer] + biases[:, layer, None, None]
            x = torch.add(
                x, functional.leaky_relu(y, self.form.slope), alpha=self.form.gains[layer]
            )
        return x.permute(0, 3, 1, 2)

    def parts(self) -> Parts:
        weights = [self.stem.weight.T, self.filters, self.mix]
        return Parts(self.form, weights, [self.biases.bias], self.biases.weight, first_row=1)


_TORCHS = nn.Conv2d, nn.Linear, nn.ModuleList, nn.ReLU, nn.Sequential
FORWARDS: dict[type, Any] = {
    kind: vars(kind).get("forward", nn.Module.forward)
    for kind in (CellLinear, Coarse, Separable, Trunk, DeepTrunk, *_TORCHS)
}
"""The methods that the kernels stand in for."""


def outline(module: nn.Module) -> tuple[Any, ...]:
    """Changes when a part is added, removed, or swapped for one of another kind or shape."""
    shapes = [tuple(tensor.shape) for tensor in (*module.parameters(), *module.buffers())]
    return repr(module), getattr(module, "form", None), *shapes


_verdicts: WeakKeyDictionary[nn.Module, tuple[list[Any], object]] = WeakKeyDictionary()


def _identify(module: nn.Module, marks: list[Any]) -> list[Any]:
    """Add whatever tells that a module's parts are still the same ones, in the same memory."""
    marks.append(vars(module).get("form"))
    for t in (*module._parameters.values(), *module._buffers.values()):
        plain = t is not None and type(t) in (Tensor, nn.Parameter) and t.is_cpu
        marks.append(t is not None and plain and (t.data_ptr(), t.dtype, t.shape, t.stride()))
    for part in module._modules.values():
        if part is not None:
            marks.append(untouched(part, FORWARDS) and ref(part))
            _identify(part, marks)
    return marks


def as_built(module: nn.Module) -> object:
    """Whether the kernels may stand in for its parts: none is replaced, hooked or converted.

    If they may, this is one and the same object for as long as its tensors stay where they are.
    """
    marks, (known, verdict) = _identify(module, []), _verdicts.get(module, (None, None))
    if marks != known:
        tensors = *module.parameters(), *module.buffers()
        suits = (
            getattr(module, "_built", None) == outline(module)
            and all(untouched(part, FORWARDS) for part in module.modules() if part is not module)
            and all(type(t) in (Tensor, nn.Parameter) for t in tensors)
            and all(t.is_cpu and t.dtype == torch.float32 for t in tensors)
        )
        _verdicts[module] = marks, (verdict := suits and object())
    return verdict


def suits_kernels(x: Tensor, width: int) -> bool:
    """Whether to hand `x` to kernels of that `width`. Torch would mostly be moving activations."""
    return (
        x.is_cpu
        and x.dtype == torch.float32
        and width % LANES == 0
        and not torch.is_autocast_enabled("cpu")
        and torch.get_num_threads() <= _MOST_THREADS
    )


def _suits_kernel(trunk: Trunk | DeepTrunk, planes: Tensor) -> bool:
    if not planes.is_cpu or planes.requires_grad or planes.ndim != 4 or not as_built(trunk):
        return False
    width, inputs = trunk.stem.weight.shape[:2]
    return planes.shape[1] == inputs and suits_kernels(planes, width)


def _run_kernel(parts: Parts, planes: Tensor, vector: Tensor) -> Tensor:
    width, rows = parts.weights[0].shape[-1], 1 + len(parts.form.gains)
    fixed = torch.cat(parts.biases)
    biases = functional.pad(vector @ parts.vector.T, (0, len(fixed) - len(parts.vector))) + fixed
    biases = functional.pad(biases, (parts.first_row * width, 0))
    biases = biases.view(-1, rows, width).expand(len(planes), rows, width)
    weights = torch.cat([tensor.flatten() for tensor in parts.weights])
    features: Tensor = Stack.apply(planes.permute(0, 2, 3, 1), weights, biases, parts.form)  # type: ignore[no-untyped-call]
    return features.permute(0, 3, 1, 2)
