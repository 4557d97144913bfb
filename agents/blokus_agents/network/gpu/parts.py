"""A network's trunk and heads through the kernels, wherever `choice` allows."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from blokus_agents.network.cpu import choice
from blokus_agents.network.heads import tap_table
from blokus_agents.network.positions import Positions
from blokus_agents.network.resident import Resident, moves_on
from blokus_agents.network.trunks import DeepTrunk
from blokus_env import Rules

_ALIGNED = 8  # the fastest matrix products need sides that are multiples of this


def fused_trunk(network: Any) -> Callable[[Tensor, Tensor], Tensor] | None:
    """What stands in for `network.trunk`, if anything may."""
    return partial(run_trunk, network.trunk, torch.bfloat16) if choice.gpu_suits(network) else None


def fused_heads(
    network: Any,
) -> Callable[[Tensor, Tensor, Tensor, Positions], tuple[Tensor, Tensor]] | None:
    """What stands in for `Network._heads`, if anything may."""
    return partial(run_heads, network, torch.bfloat16) if choice.gpu_suits(network) else None


def run_trunk(trunk: DeepTrunk, dtype: torch.dtype, planes: Tensor, vector: Tensor) -> Tensor:
    from blokus_agents.network.gpu.autograd import Stack

    padding = 0, -planes.shape[1] % _ALIGNED
    # The biases stay in float32, since a rounding error there would be the same in every cell.
    with torch.autocast(planes.device.type, enabled=False), torch.cuda.device_of(planes):
        inputs = functional.pad(planes.permute(0, 2, 3, 1).to(dtype), padding)
        x = functional.linear(inputs, functional.pad(trunk.stem.weight.to(dtype), padding))
        biases = trunk.biases(vector).view(len(x), *trunk.mix.shape[:2]).transpose(0, 1)
        layers = trunk.filters, trunk.mix, biases, trunk.form, torch.is_grad_enabled()
        features: Tensor = Stack.apply(x, *layers)  # type: ignore[no-untyped-call]
    return features.permute(0, 3, 1, 2)


def run_heads(
    network: Any,
    dtype: torch.dtype,
    features: Tensor,
    pieces: Tensor,
    bias: Tensor,
    positions: Positions | Resident,
) -> tuple[Tensor, Tensor]:
    from blokus_agents.network.gpu.autograd import MoveSums

    rules, device, values = network.rules, features.device, network.value_maps
    features, colors = features.to(dtype), rules.num_colors
    cells = functional.linear(features, network.move_maps.weight.to(dtype))
    table = torch.cat([cells.view(len(pieces), -1, pieces.shape[2]), pieces.to(dtype)], 1)
    with torch.cuda.device_of(table):
        moves = MoveSums.apply(table, _taps(rules, device), *moves_on(device, positions, rules))  # type: ignore[no-untyped-call]
    weights = functional.pad(values.weight.to(dtype), (0, 0, 0, -colors % _ALIGNED))
    ownership = functional.linear(features, weights)[..., :colors]
    return moves, ownership + (bias + values.bias)[:, None, None]


@cache
def _taps(rules: Rules, device: torch.device) -> Tensor:
    return torch.from_numpy(tap_table(rules)).to(device)
