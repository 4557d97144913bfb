"""Carries a network's weights over to a game with another board, other pieces or other colours."""

import itertools
import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from blokus_agents.network.architecture.heads import ROLES, MoveHead
from blokus_agents.network.architecture.inputs import INPUTS, Names, input_names
from blokus_agents.network.architecture.model import Model, Output, checked
from blokus_agents.network.architecture.network import Network, build_model
from blokus_agents.network.architecture.positions import trial_positions
from blokus_agents.network.architecture.scores import fits
from blokus_agents.network.architecture.settings import own_code
from blokus_agents.network.seeding import own_randomness
from blokus_agents.network.weights.storage import load_tensors, stored_tensors
from blokus_env import Rules

_PLANE_READER = "trunk.stem.weight"
_VECTOR_READERS = "trunk.biases.weight", "trunk.vector.weight", "pooled.0.weight"
_PIECE_WRITERS = "pooled.2.weight", "pooled.2.bias"
_COLOR_WRITERS = "value_maps.weight", "value_maps.bias"
_COLOR_AND_LEVEL = re.compile(r"(?:_(\d+))?(?:_level_(\d+))?$")  # at the end of an input's name
_BY_PIECE = "|".join(["hand", *(row.by_piece[0] for row in INPUTS.values() if row.by_piece)])
_PIECE = re.compile(rf"({_BY_PIECE})_(.*)_(\d+)", re.DOTALL)


def obstacle(own: Rules, rules: Rules, other_pieces: bool) -> str | None:
    """Why weights for one game cannot be taken to another, if they cannot."""
    if own.num_colors != rules.num_colors:
        return f"the number of colours must stay {own.num_colors}, and is {rules.num_colors}"
    if own.geometry.levels != rules.geometry.levels:
        return f"the board's height must stay {own.geometry.levels}, and is {rules.geometry.levels}"
    if own.pieces != rules.pieces and not other_pieces:
        return "the pieces must stay the same"
    return None


def obstacle_for(network: Model, rules: Rules) -> str | None:
    """The same for a network. Where a user's code keeps its pieces is not known."""
    return obstacle(network.rules, rules, _is_ours(network))


def _is_ours(network: Model) -> bool:
    return type(network) is Network and not own_code(network.settings)


def carried(network: Model, rules: Rules) -> Model:
    """A copy for a game without an `obstacle_for` it. ValueError if its code is tied to a board."""
    rules = rules.with_observation(network.rules.observation)
    with own_randomness():
        copy = build_model(rules, network.settings)
    copy.value_kind = network.value_kind
    try:
        load_tensors(copy, tensors_for(network, rules))
        _opinion(copy.to(network.device).eval())
    except RuntimeError as error:
        raise _tied(network, rules, " ".join(str(error).split())) from None
    return copy


def set_board(module: nn.Module, rules: Rules) -> None:
    """Point the models and heads within `module` at a board of another size, in place."""
    for part in module.modules():
        if isinstance(part, Model) and not fits(part.rules, rules):
            part.rules = rules
        elif isinstance(part, MoveHead):
            part._rules = rules


def require_board(network: Model, rules: Rules) -> None:
    """ValueError unless, after `set_board`, it is what its code builds for that board."""
    own = network.rules
    if _is_ours(network) or fits(own, rules):
        return
    wanted = _opinion(carried(network, rules))
    try:
        set_board(network.eval(), rules)
        torch.testing.assert_close(_opinion(network)[:2], wanted[:2], atol=1e-3, rtol=1e-3)
    except (AssertionError, RuntimeError, ValueError, IndexError):
        raise _tied(network, rules, "it keeps something of the board it was built for") from None
    finally:
        set_board(network, own)


@torch.no_grad()
def _opinion(network: Model) -> Output:
    return checked(network, trial_positions(network.rules))


def _tied(network: Model, rules: Rules, cause: str) -> ValueError:
    name = ", ".join(own_code(network.settings)) or type(network).__name__
    return ValueError(
        f"{name} cannot be taken to a board of {rules.geometry.rows}x{rules.geometry.columns} "
        f"({cause:.300}); use convolutions and pooling, and read sizes from `self.rules` in forward"
    )


def tensors_for(network: Model, rules: Rules) -> dict[str, Tensor]:
    """Its weights for another game. Those of a new piece or plane are zero.

    Past an `obstacle`, each colour and level takes the weights of its nearest peer. That is a head
    start for training, and no way to play.
    """
    tensors, own, settings = stored_tensors(network), network.rules, network.settings
    if obstacle(own, rules, other_pieces=False) is None:
        return tensors
    if not _is_ours(network):
        raise ValueError(f"a network of your own has limits: {obstacle_for(network, rules)}")
    rules, heirs = rules.with_observation(own.observation), _heirs(own, rules)
    colors = [0, *(1 + k for k in _peers(own.num_colors - 1, rules.num_colors - 1))]
    levels = _peers(own.geometry.levels, rules.geometry.levels)

    def peer(end: re.Match[str]) -> str:
        color = f"_{colors[int(end[1])]}" if end[1] else ""
        return color + (f"_level_{1 + levels[int(end[2]) - 1]}" if end[2] else "")

    def as_peers(names: Sequence[str]) -> list[str]:
        return [_COLOR_AND_LEVEL.sub(peer, name, 1) for name in names]

    def as_heir(name: str) -> str:
        found = _PIECE.fullmatch(name)
        return f"{found[1]}_{heirs[found[2]]}_{found[3]}" if found else name

    (old_planes, old_vector), (planes, vector) = (input_names(r, settings) for r in (own, rules))
    old_inputs = old_planes, [as_heir(name) for name in old_vector]
    tensors = with_inputs(tensors, old_inputs, (as_peers(planes), as_peers(vector)))

    pieces: tuple[list[Any], ...] = list(heirs.values()), [piece.name for piece in rules.pieces]
    outputs = [
        [
            *itertools.product((0, 1), shown),
            *itertools.product(names, range(settings.move_features)),
        ]
        for shown, names in zip((range(own.num_colors), colors), pieces, strict=True)
    ]
    for name in _PIECE_WRITERS:
        tensors[name] = _matched(tensors[name], 0, *outputs)
    for name in _COLOR_WRITERS:
        tensors[name] = tensors[name][colors]
    by_level = tensors["move_maps.weight"].unflatten(0, (-1, ROLES * settings.move_features))
    return tensors | {"move_maps.weight": by_level[levels].flatten(0, 1)}


def with_inputs(tensors: dict[str, Tensor], old: Names, new: Names) -> dict[str, Tensor]:
    """Our network's tensors for other planes and another vector, matched by their names."""
    readers = {_PLANE_READER: 0} | dict.fromkeys(tensors.keys() & _VECTOR_READERS, 1)
    return tensors | {n: _matched(tensors[n], 1, old[k], new[k]) for n, k in readers.items()}


def _peers(had: int, has: int) -> list[int]:
    """For each of some things in a row, the one of a longer or shorter row that is as far along."""
    return [round(k * (had - 1) / max(has - 1, 1)) for k in range(has)]


def _heirs(own: Rules, rules: Rules) -> Mapping[str, str | None]:
    """Who gets each old piece's weights: its namesake, or between lattices its peer in size."""
    if own.geometry.lattice == rules.geometry.lattice:
        return {piece.name: piece.name for piece in own.pieces}
    old, new = ([piece.name for piece in reversed(r.pieces)] for r in (own, rules))
    peers = dict(zip(old, new, strict=False))
    return {piece.name: peers.get(piece.name) for piece in own.pieces}


def _matched(tensor: Tensor, axis: int, old: Sequence[Hashable], new: Sequence[Hashable]) -> Tensor:
    """The tensor with its last slices, which stand for `old`, replaced by slices for `new`.

    Axis 1 is that of the inputs, where those that stand for the same one share its weight.
    """
    kept, named = tensor.movedim(axis, 0).tensor_split([tensor.shape[axis] - len(old)])
    rows, zero = dict(zip(old, named, strict=True)), torch.zeros_like(named[0])
    shares = Counter(new if axis else set(new))
    slices = [rows.get(name, zero) / shares[name] for name in new]
    return torch.cat([kept, torch.stack(slices)]).movedim(0, axis)
