"""A network's trunk and heads through the kernels, with gradients, wherever `choice` allows."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from blokus_agents.network.cpu import choice
from blokus_agents.network.cpu.autograd import Heads, Stack
from blokus_agents.network.cpu.floats import LANES
from blokus_agents.network.heads import portable_sum_taps, tap_table
from blokus_agents.network.positions import Positions, checked_moves
from blokus_agents.network.trunks import DeepTrunk, Form, Separable, Trunk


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


def parts_of(trunk: Trunk | DeepTrunk) -> Parts:
    if isinstance(trunk, DeepTrunk):
        weights = [trunk.stem.weight.T, trunk.filters, trunk.mix]
        return Parts(trunk.form, weights, [trunk.biases.bias], trunk.biases.weight, first_row=1)
    layers: list[Any] = list(trunk.layers)
    fine = [layer for layer in layers if isinstance(layer, Separable)]
    ends: list[Any] = [layer.pointwise if layer in fine else layer.convolution for layer in layers]
    ordered: list[Any] = [trunk.stem, *(layer.depthwise for layer in fine)]
    ordered += sorted(ends, key=lambda convolution: convolution.kernel_size)
    dilations = tuple(int(layer in fine) for layer in layers)
    return Parts(
        Form(dilations, (0.5,) * len(layers), slope=0.0, stem_size=3, stem_slope=0.0),
        [convolution.weight.permute(2, 3, 1, 0) for convolution in ordered],
        [convolution.bias for convolution in ordered[:1] + ends],
        trunk.vector.weight,
        first_row=0,
    )


def _padded(tensor: Tensor, *sizes: int) -> Tensor:
    return functional.pad(tensor, sizes) if any(sizes) else tensor


def compiled_trunk(network: Any, planes: Tensor) -> Callable[[Tensor, Tensor], Tensor] | None:
    """What stands in for `network.trunk`, if anything may."""
    return partial(run_trunk, network.trunk) if choice.trunk_suits(network, planes) else None


def run_trunk(trunk: Trunk | DeepTrunk, planes: Tensor, vector: Tensor) -> Tensor:
    parts = parts_of(trunk)
    parameters = dict(trunk.named_parameters()) if torch.is_grad_enabled() else {}
    width, rows = parts.weights[0].shape[-1], 1 + len(parts.form.gains)
    fixed = torch.cat(parts.biases)
    biases = _padded(vector @ parts.vector.T, 0, len(fixed) - len(parts.vector)) + fixed
    biases = _padded(biases, parts.first_row * width, 0)
    biases = biases.view(-1, rows, width).expand(len(planes), rows, width)
    weights = torch.cat([tensor.flatten() for tensor in parts.weights])

    def plain(vector: Tensor, *tensors: Tensor) -> Tensor:
        own = dict(zip(parameters, tensors, strict=True))
        features: Tensor = torch.func.functional_call(trunk, own, (planes, vector))
        return features.permute(0, 2, 3, 1)

    packed = planes.permute(0, 2, 3, 1), weights, biases, parts.form
    features: Tensor = Stack.apply(*packed, plain, vector, *parameters.values())  # type: ignore[no-untyped-call]
    return features.permute(0, 3, 1, 2)


def compiled_heads(
    network: Any, features: Tensor, pieces: Tensor
) -> Callable[[Tensor, Tensor, Tensor, Positions], tuple[Tensor, Tensor]] | None:
    """What stands in for `Network._heads`, if anything may."""
    return partial(_run_heads, network) if choice.heads_suit(network, features, pieces) else None


def _run_heads(
    network: Any, features: Tensor, pieces: Tensor, bias: Tensor, positions: Positions
) -> tuple[Tensor, Tensor]:
    taps, count, values = tap_table(network.rules), pieces.shape[2], network.value_maps
    legal = taps, *checked_moves(positions.legal, positions.offsets, len(features), len(taps))
    maps = network.move_maps.weight.unflatten(0, (-1, count))
    maps = _padded(maps, 0, 0, 0, -count % LANES).flatten(0, 1)
    pieces = _padded(pieces, 0, -count % LANES)

    def plain(features: Tensor, maps: Tensor, values: Tensor, pieces: Tensor) -> tuple[Tensor, ...]:
        cells = (features @ maps.T).reshape(len(pieces), -1, pieces.shape[2])
        return portable_sum_taps(torch.cat([cells, pieces], 1), *legal), features @ values.T

    moves, ownership = Heads.apply(features, maps, values.weight, pieces, legal, plain)  # type: ignore[no-untyped-call]
    return moves[:, :count], ownership + (bias + values.bias)[:, None, None]
