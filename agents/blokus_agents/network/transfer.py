"""Carries a network's weights over to a game with another size of board, or other pieces."""

from collections.abc import Hashable, Sequence

import torch
from torch import Tensor

from blokus_agents import factories
from blokus_agents.network.model import Model, Network
from blokus_env import Rules

_VECTOR_READERS = "trunk.biases.weight", "trunk.vector.weight", "pooled.0.weight"
_PIECE_WRITERS = "pooled.2.weight", "pooled.2.bias"


def transfers(network: Model, rules: Rules) -> bool:
    """Whether its weights carry over. Where a user's code keeps its pieces is not known."""
    own = network.rules
    kinds = {(r.num_colors, r.geometry.lattice, r.geometry.levels) for r in (own, rules)}
    ours = type(network) is Network and not network.settings.network.startswith(factories.PREFIX)
    return len(kinds) == 1 and (ours or own.pieces == rules.pieces)


def tensors_for(network: Model, rules: Rules) -> dict[str, Tensor]:
    """Its weights for a game that it `transfers` to. Those of a new piece are zero."""
    tensors, own, settings = network.state_dict(), network.rules, network.settings
    if own.pieces == rules.pieces:
        return tensors
    inputs = [
        [*r.planes.vector_names, *(piece.name for piece in r.pieces if settings.mobility)]
        for r in (own, rules)
    ]
    outputs = [
        [(piece.name, k) for piece in r.pieces for k in range(settings.move_features)]
        for r in (own, rules)
    ]
    for name in tensors.keys() & _VECTOR_READERS:
        tensors[name] = _matched(tensors[name].T, *inputs).T
    for name in _PIECE_WRITERS:
        tensors[name] = _matched(tensors[name], *outputs)
    return tensors


def _matched(tensor: Tensor, old: Sequence[Hashable], new: Sequence[Hashable]) -> Tensor:
    """The tensor with its last rows, which stand for `old`, replaced by rows for `new`."""
    kept, named = tensor.tensor_split([len(tensor) - len(old)])
    rows, zero = dict(zip(old, named, strict=True)), torch.zeros_like(named[0])
    return torch.cat([kept, torch.stack([rows.get(name, zero) for name in new])])
