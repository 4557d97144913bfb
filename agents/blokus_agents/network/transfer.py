"""Carries a network's weights over to a game with another board, or other pieces."""

from collections.abc import Hashable, Mapping, Sequence

import torch
from torch import Tensor, nn

from blokus_agents.network.heads import MoveHead
from blokus_agents.network.model import Model, Network, Output, build_model, checked, fits
from blokus_agents.network.positions import trial_positions
from blokus_agents.network.seeding import own_randomness
from blokus_agents.network.settings import own_code
from blokus_agents.network.storage import stored_tensors
from blokus_env import Rules

_PLANE_READER = "trunk.stem.weight"
_VECTOR_READERS = "trunk.biases.weight", "trunk.vector.weight", "pooled.0.weight"
_PIECE_WRITERS = "pooled.2.weight", "pooled.2.bias"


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
        copy.load_state_dict(tensors_for(network, rules))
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
    """Its weights for a game without an obstacle. Those of a new piece or plane are zero."""
    tensors, own, settings = stored_tensors(network), network.rules, network.settings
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
