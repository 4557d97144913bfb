"""Carries a network's weights over to a game with another board, or other pieces."""

from collections.abc import Hashable, Mapping, Sequence

import torch
from torch import Tensor

from blokus_agents.network.model import Model, Network
from blokus_agents.network.settings import own_code
from blokus_env import Rules

_PLANE_READER = "trunk.stem.weight"
_VECTOR_READERS = "trunk.biases.weight", "trunk.vector.weight", "pooled.0.weight"
_PIECE_WRITERS = "pooled.2.weight", "pooled.2.bias"


def transfers(network: Model, rules: Rules) -> bool:
    """Whether its weights carry over. Where a user's code keeps its pieces is not known."""
    own = network.rules
    kinds = {(r.num_colors, r.geometry.levels) for r in (own, rules)}
    ours = type(network) is Network and not own_code(network.settings)
    return len(kinds) == 1 and (ours or own.pieces == rules.pieces)


def tensors_for(network: Model, rules: Rules) -> dict[str, Tensor]:
    """Its weights for a game that it `transfers` to. Those of a new piece or plane are zero."""
    tensors, own, settings = network.state_dict(), network.rules, network.settings
    if own.pieces == rules.pieces:
        return tensors
    rules, heirs = rules.with_observation(own.observation), _heirs(own, rules)
    hands = {
        f"hand_{old}_{color}": f"hand_{new}_{color}"
        for old, new in heirs.items()
        for color in range(own.num_colors)
    }
    vectors = [hands.get(name, name) for name in own.planes.vector_names], rules.planes.vector_names
    pieces = list(heirs.values()), [piece.name for piece in rules.pieces]
    inputs = [[*vectors[k], *(pieces[k] if settings.mobility else ())] for k in (0, 1)]
    outputs = [[(p, k) for p in names for k in range(settings.move_features)] for names in pieces]
    for name in tensors.keys() & _VECTOR_READERS:
        tensors[name] = _matched(tensors[name], 1, *inputs)
    for name in _PIECE_WRITERS:
        tensors[name] = _matched(tensors[name], 0, *outputs)
    planes = own.planes.board_names, rules.planes.board_names
    tensors[_PLANE_READER] = _matched(tensors[_PLANE_READER], 1, *planes)
    return tensors


def _heirs(own: Rules, rules: Rules) -> Mapping[str, str | None]:
    """Who gets each old piece's weights: its namesake, or between lattices its peer in size."""
    if own.geometry.lattice == rules.geometry.lattice:
        return {piece.name: piece.name for piece in own.pieces}
    old, new = ([piece.name for piece in reversed(r.pieces)] for r in (own, rules))
    peers = dict(zip(old, new, strict=False))
    return {piece.name: peers.get(piece.name) for piece in own.pieces}


def _matched(tensor: Tensor, axis: int, old: Sequence[Hashable], new: Sequence[Hashable]) -> Tensor:
    """The tensor with its last slices, which stand for `old`, replaced by slices for `new`."""
    kept, named = tensor.movedim(axis, 0).tensor_split([tensor.shape[axis] - len(old)])
    rows, zero = dict(zip(old, named, strict=True)), torch.zeros_like(named[0])
    return torch.cat([kept, torch.stack([rows.get(name, zero) for name in new])]).movedim(0, axis)
