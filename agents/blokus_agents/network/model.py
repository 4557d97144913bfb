"""What a model is, and our own: a policy over legal moves, and values by territory."""

import inspect
from collections.abc import Mapping
from contextlib import nullcontext
from functools import cache, partial
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from blokus_agents import factories
from blokus_agents.network.cpu.choice import plan_of
from blokus_agents.network.cpu.parts import compiled_heads, compiled_trunk
from blokus_agents.network.gpu.parts import fused_heads, fused_trunk
from blokus_agents.network.heads import ROLES, move_sums
from blokus_agents.network.positions import Positions, at_least_float, to_device
from blokus_agents.network.prospects import input_names, prospects_of
from blokus_agents.network.resident import Resident
from blokus_agents.network.settings import NetworkSettings
from blokus_agents.network.trunks import CellLinear, DeepTrunk, Trunk
from blokus_env import Rules
from blokus_env.envs.rewards import margin

_HIDDEN = 64
PIECE_SCALE, CORRECTION_SCALE = 3.0, 10.0  # let small weights give outputs of a useful size


WIN_POINTS = 10
"""What a win is worth to a model whose values are outcomes."""


class _NoExtras(dict[str, Tensor]):
    def __missing__(self, name: str) -> Tensor:
        raise KeyError(f"{name}: this network has no extras; is the config's `model` set?")


class Output(NamedTuple):
    """What a model says of some positions. Colours are in the order of the observation."""

    log_probs: Tensor
    """(moves,): the policy, with one value for each of `positions.legal`."""
    to_come: Tensor
    """(positions, colours): the points that each colour is yet to score. This is the value."""
    ownership: Tensor | None = None
    """(positions, rows, columns, colours): logits that the colour ends up showing on the cell."""
    open_cells: Tensor | None = None
    """The same shape: 1 where the colour may yet place a piece. It goes with `ownership`."""
    features: Tensor | None = None
    """(positions, rows, columns, width): what the trunk gave, for further heads."""
    extras: Mapping[str, Tensor] = MappingProxyType(_NoExtras())
    """What further heads gave, by name and in any shape, for a loss of your own."""


class Model(nn.Module):
    """Whatever is trained, plays and searches: a module from `Positions` to an `Output`.

    Args:
        rules: The game. The model also plays any other with its board, pieces and colours.
        settings: Its shape, which a weight file stores.

    Attributes:
        autocast: Whether the trunk is to run in bfloat16.
        value_kind: What its values estimate: "margin", or "outcome" with a win worth ten points.
    """

    value_kind: str = "margin"

    def __init__(self, rules: Rules, settings: NetworkSettings | None = None) -> None:
        super().__init__()
        self.rules = rules
        self.settings = settings or NetworkSettings()
        self.autocast = False

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name == "dense":  # a subclass's layer of that name would be hidden by the method
            vars(self)[name] = value

    @property
    def device(self) -> torch.device:
        """Where its parameters are."""
        return next(self.parameters(), torch.empty(0)).device

    def planes_and_vector(self, positions: Positions) -> tuple[Tensor, Tensor]:
        """The observations of `positions` as (n, planes, rows, columns) and (n, vector) floats."""
        like = next(self.parameters(), torch.empty(0))
        dtype = torch.promote_types(like.dtype, torch.float32)
        if isinstance(positions, Resident):
            parts = positions.split(self.rules)
        else:
            parts = self.rules.split_observation(positions.observations)
        planes, vector = (to_device(_contiguous(part), self.device).to(dtype) for part in parts)
        return planes.permute(0, 3, 1, 2), vector

    def forward(self, positions: Positions) -> Output:
        """The policy and the values of `positions`."""
        raise ValueError(f"model: {type(self).__name__} has no method forward(positions)")

    def dense(self, rules: Rules | None = None) -> nn.Module:
        """A module on tensors alone, which shares these weights and suits `torch.export`.

        It takes observations, (n, rows, columns, planes), and masks, (n, actions). It gives logits,
        (n, actions), and each player's expected margin from the mover on, (n, players). Legal
        actions have their log-probabilities, and the others the lowest finite number.

        Args:
            rules: The game, if its seating or bonus is not that of the model's own.
        """
        from blokus_agents.network.dense import Dense

        return Dense(self, rules or self.rules)


class Network(Model):
    """Our model: a trunk, a head that scores legal moves, and values by territory.

    Args:
        rules: The game.
        settings: The trunk and the heads' shape.
    """

    def __init__(self, rules: Rules, settings: NetworkSettings | None = None) -> None:
        super().__init__(rules, settings)
        settings = self.settings
        planes, colors, width = rules.planes, rules.num_colors, settings.width
        pieces, features = len(rules.pieces), settings.move_features
        if settings.prospects and rules.geometry.stacked:
            raise ValueError(f"prospects needs a flat board, and {rules} stacks its pieces")
        plane_count, vector = map(len, input_names(rules, settings))
        inputs = plane_count, vector, width
        if settings.network.startswith(factories.PREFIX):
            keywords = {} if settings.model else settings.network_args
            self.trunk: nn.Module = _call("network", settings.network, inputs, keywords)
        elif settings.network == "deep":
            self.trunk = DeepTrunk(*inputs, settings.depth)
        else:
            self.trunk = Trunk(*inputs, settings.depth, settings.network)
        self.move_maps = CellLinear(width, rules.geometry.levels * ROLES * features, bias=False)
        self.value_maps = nn.Linear(width, colors)
        self.pooled = nn.Sequential(
            nn.Linear(width + vector, _HIDDEN),
            nn.ReLU(),
            nn.Linear(_HIDDEN, 2 * colors + pieces * features),
        )
        self.move_weights = nn.Parameter(torch.tensor([0.0, *[-0.5, 0.5] * features][:features]))
        if settings.mobility:
            self.mobility_weights = nn.Parameter(torch.zeros(features))
        if settings.prospects:
            self._scarcity_weights = nn.Parameter(torch.zeros(features))
        with torch.no_grad():  # start close to a uniform policy
            self.move_maps.weight.mul_(0.3)
            for parameter in (*self.value_maps.parameters(), *self.pooled[2].parameters()):
                parameter.mul_(0.1)
        shown = [settings.hands or not name.startswith("hand") for name in planes.vector_names]
        self._constant("vector_scale", np.array(shown))
        self._constant("plane_scale", np.minimum(1, 2 / planes.high[planes.board_planes]))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._plan = plan_of(self)

    vector_scale: Tensor
    """(vector,): 0 for each entry that the network is not shown, and otherwise 1."""
    plane_scale: Tensor
    """(board planes,): what each plane is multiplied by."""

    def _constant(self, name: str, values: NDArray[np.generic]) -> None:
        self.register_buffer(name, torch.from_numpy(values).float(), persistent=False)

    @property
    def device(self) -> torch.device:
        """Where its parameters are."""
        return self.move_weights.device

    def forward(self, positions: Positions) -> Output:
        """The policy, values, ownership and features of `positions`."""
        planes, vector = self._inputs(positions)
        # All threads share torch's cache of casts, and on a GPU one would read another's too soon.
        lowered = partial(torch.autocast, self.device.type, torch.bfloat16, cache_enabled=False)
        with lowered() if self.autocast else nullcontext():
            trunk = compiled_trunk(self, planes) or fused_trunk(self) or self.trunk
            features = trunk(planes.permute(0, 3, 1, 2), vector)
        wanted = (planes.shape[0], self.settings.width, *planes.shape[1:3])
        if getattr(features, "shape", None) != wanted:
            raise ValueError(
                f"network {self.settings.network}: a trunk must return (n, width, rows, columns) "
                f"= {wanted}, not {described(features)}"
            )
        features = at_least_float(features.permute(0, 2, 3, 1))
        mean = features.sum((1, 2)) / (features.shape[1] * features.shape[2])
        colors = self.rules.num_colors
        pooled = self.pooled(torch.cat([mean, vector], 1))
        bias, correction, pieces = pooled.tensor_split([colors, 2 * colors], 1)

        pieces = self._piece_features(pieces, vector)
        heads = compiled_heads(self, features, pieces) or fused_heads(self) or self._heads
        moves, ownership = heads(features, PIECE_SCALE * pieces, bias - 1, positions)
        logits = moves[:, 0]
        if self.settings.move_layer:
            logits = logits + moves.relu() @ self.move_weights

        open_cells, on_top = self._open_cells(planes)
        to_come = CORRECTION_SCALE * correction
        if self.settings.territory_value:
            to_come = to_come + ((ownership.sigmoid() - on_top) * open_cells).sum((1, 2))
        return Output(positions.log_softmax(logits), to_come, ownership, open_cells, features)

    def _inputs(self, positions: Positions) -> tuple[Tensor, Tensor]:
        """(n, rows, columns, planes) and (n, vector), in the order of `input_names`."""
        planes, vector = self.planes_and_vector(positions)
        planes = planes.permute(0, 2, 3, 1).mul_(self.plane_scale)
        vector = vector * self.vector_scale
        if self.settings.prospects:
            maps, facts = prospects_of(self.rules, positions.observations, self.device)
            planes, vector = torch.cat([planes, maps], 3), torch.cat([vector, facts], 1)
        if self.settings.mobility:
            vector = torch.cat([vector, self._mobility(positions)], 1)
        return planes, vector

    def _by_piece(self) -> list[Tensor]:
        """The weights of the vector's runs of one entry for each piece, from its end backwards."""
        runs = {"mobility_weights": self.settings.mobility}
        runs["_scarcity_weights"] = self.settings.prospects
        return [getattr(self, name) for name, is_used in runs.items() if is_used]

    def _piece_features(self, pooled: Tensor, vector: Tensor) -> Tensor:
        """(n, pieces, features), from the pooled head's share and the `vector`."""
        pieces: Tensor = pooled.unflatten(1, (-1, self.settings.move_features))
        for weights in self._by_piece():
            vector, entries = vector[:, : -pieces.shape[1]], vector[:, -pieces.shape[1] :]
            pieces = pieces + entries[:, :, None] * weights
        return pieces

    def _mobility(self, positions: Positions) -> Tensor:
        """(positions, pieces), from 0 to about 1: the logarithm of each piece's legal moves."""
        counts = positions.moves_by_piece(self.rules)
        return to_device(counts, self.device).log1p().div(4)

    def _heads(
        self, features: Tensor, pieces: Tensor, bias: Tensor, positions: Positions
    ) -> tuple[Tensor, Tensor]:
        """Each move's sum of features, (moves, features), and the logits of ownership."""
        cells = self.move_maps(features).reshape(pieces.shape[0], -1, pieces.shape[2])
        moves = move_sums(torch.cat([cells, pieces], 1), self.rules, positions)
        return moves, self.value_maps(features) + bias[:, None, None]

    def _open_cells(self, planes: Tensor) -> tuple[Tensor, Tensor | float]:
        """Seen from above: where each colour may yet place a piece, and where it shows now."""
        colors, levels = self.rules.num_colors, self.rules.geometry.levels
        sets = planes[..., : 3 * colors * levels].unflatten(3, (colors, 3, levels))
        held, usable = sets[..., 0, :], sets[..., 1, :]
        if levels == 1:
            return usable[..., 0].contiguous(), 0.0
        return usable.amax(4), showing(held)


def showing(held: Tensor) -> Tensor:
    """From (n, rows, columns, colours, levels), 1 where a colour is the top one of its column."""
    covered = held.sum(3, keepdim=True)[..., 1:]
    return held.sum(4) - (held[..., :-1] * covered).sum(4)


def _contiguous(part: Any) -> Any:
    return part.contiguous() if isinstance(part, Tensor) else np.ascontiguousarray(part)


def build_model(rules: Rules, settings: NetworkSettings) -> Model:
    """Our network or the user's model, with random weights."""
    if settings.model is None:
        return Network(rules, settings)
    model = _call("model", settings.model, (rules, settings), settings.network_args)
    if not isinstance(model, Model):
        raise ValueError(
            f"model {settings.model} returned {type(model).__name__}, which is no subclass of "
            "blokus_agents.network.Model or Network"
        )
    model.rules, model.settings = rules, settings  # what a weight file needs to build it again
    return model


def _call(key: str, name: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    factory = factories.find(name)
    try:
        inspect.signature(factory).bind(*arguments, **keywords)
    except TypeError as error:
        usage = "rules, settings" if key == "model" else "planes, vector, width"
        raise ValueError(f"{key} {name} must take ({usage}, **network_args): {error}") from None
    return factory(*arguments, **keywords)


def checked(model: Model, positions: Positions) -> Output:
    """The model's output, if it has the right shapes."""
    output = model(positions)
    name = model.settings.model or type(model).__name__
    if not isinstance(output, Output):
        raise ValueError(f"model {name} must return an Output, not {described(output)}")
    colors = model.rules.num_colors
    wanted = {"log_probs": positions.legal.shape, "to_come": (positions.size, colors)}
    if output.ownership is not None:
        cells = (positions.size, *positions.observations.shape[1:3], colors)
        wanted |= {"ownership": cells, "open_cells": cells}
    for field, shape in wanted.items():
        if not isinstance(value := getattr(output, field), Tensor) or value.shape != shape:
            raise ValueError(
                f"model {name} must return {field} of shape {shape} for {positions.size} "
                f"positions with {len(positions.legal)} legal moves, not {described(value)}"
            )
    return output


def described(value: Any) -> str:
    return f"shape {tuple(value.shape)}" if isinstance(value, Tensor) else type(value).__name__


@cache
def margin_weights(rules: Rules) -> NDArray[np.float32]:
    """[first, k, player]: what a point for the k-th colour from `first` adds to a margin."""
    by_color = margin(rules, rules.seating.weights.T).astype(np.float32)
    return np.stack([np.roll(by_color, -first, 0) for first in range(rules.num_colors)])


def margins(rules: Rules, positions: Positions, to_come: Tensor) -> Tensor:
    """(positions, players): each player's expected final score minus the other sides' mean.

    Args:
        rules: Their seating decides how colours add up.
        positions: They have the scores so far.
        to_come: (positions, colours), as in an `Output`.
    """
    weights = margin_weights(rules)
    so_far = to_device(positions.color_scores @ weights[0], to_come.device)
    rolled = to_device(weights[positions.colors], to_come.device)
    return so_far + (to_come[:, :, None] * rolled).sum(1)


def fits(trained: Rules, rules: Rules) -> bool:
    """Whether a network for one game can play another."""
    return (trained.geometry, trained.pieces, trained.num_colors) == (
        rules.geometry,
        rules.pieces,
        rules.num_colors,
    )
