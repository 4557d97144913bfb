"""The operations that Triton's kernels know. Each gives None if its arguments do not suit.

They have no second derivative.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from blokus_agents.network.architecture import heads, prospects, trunks
from blokus_agents.network.architecture.positions import Positions, to_device
from blokus_agents.network.backends import doubts
from blokus_agents.network.backends.triton.autograd import MoveSums, Stack
from blokus_agents.network.backends.triton.places import count_places
from blokus_env import Rules

DEVICE, DTYPE = "cuda", torch.bfloat16
# `tl.dot` needs sides of 16, and beyond 128 a layer's gradient does not fit into the registers.
WIDTHS = range(16, 129, 16)
_ALIGNED = 8  # the fastest matrix products need sides that are multiples of this


def knows(operation: Any) -> bool:
    """For one of a trunk's operations."""
    return doubts.is_separable(operation) or doubts.is_stem(operation)


def run_stretch(operations: Sequence[Any], x: Tensor) -> Tensor | None:
    """A run of known operations: perhaps the stem, and then separable layers."""
    has_stem = isinstance(operations[0], nn.Module)
    layers = operations[has_stem:]
    if not layers or not all(map(doubts.is_separable, layers)):
        return None
    settings = [layer.settings for layer in layers]
    with torch.autocast(DEVICE, enabled=False), torch.cuda.device_of(x):
        filters, mix, biases = trunks.stacked(layers)
        if mix.shape[1] not in WIDTHS or not doubts.are_plain([filters, mix, biases], DEVICE):
            return None
        x = x.to(DTYPE)
        if has_stem:
            padding = 0, -x.shape[3] % _ALIGNED
            weight = functional.pad(operations[0].weight.to(DTYPE), padding)
            x = functional.linear(functional.pad(x, padding), weight)
        features: Tensor = Stack.apply(x, filters, mix, biases, settings, torch.is_grad_enabled())  # type: ignore[no-untyped-call]
    return features


def _read_out(
    features: Tensor,
    move_maps: Any,
    value_maps: Any,
    pieces: Tensor,
    rules: Rules,
    given: Positions,
) -> tuple[Tensor, Tensor] | None:
    if value_maps is None or not doubts.are_plain_heads(move_maps, value_maps):
        return None
    features, device, colors = features.to(DTYPE), features.device, len(value_maps.weight)
    cells = functional.linear(features, move_maps.weight.to(DTYPE))
    table = torch.cat([cells.view(len(pieces), -1, pieces.shape[2]), pieces.to(DTYPE)], 1)
    safe = given._checked(rules.num_actions)
    legal, rows = to_device(safe.legal, device), to_device(safe.rows, device)
    with torch.cuda.device_of(table):
        moves = MoveSums.apply(table, _taps(rules, device), legal, rows)  # type: ignore[no-untyped-call]
    weights = functional.pad(value_maps.weight.to(DTYPE), (0, 0, 0, -colors % _ALIGNED))
    by_cell = functional.linear(features, weights)[..., :colors]
    return moves, by_cell.float() if value_maps.bias is None else by_cell + value_maps.bias


@cache
def _taps(rules: Rules, device: torch.device) -> Tensor:
    return torch.from_numpy(heads.tap_table(rules)).to(device)


def _count_places(rules: Rules, sets: Tensor, hands: Tensor) -> tuple[Any, Any] | None:
    return count_places(rules, sets, hands) if doubts.are_plain([hands], DEVICE) else None


FUNCTIONS = {heads.read_out: _read_out, prospects.count_places: _count_places}
