"""What a model is: a module from positions to a policy over their legal moves, and values."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from blokus_agents.network.architecture.positions import Positions, to_device
from blokus_agents.network.architecture.settings import NetworkSettings
from blokus_agents.network.architecture.tensor_model import TensorModel
from blokus_env import Rules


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

    @property
    def device(self) -> torch.device:
        """Where its parameters are."""
        return next(self.parameters(), torch.empty(0)).device

    def planes_and_vector(self, positions: Positions) -> tuple[Tensor, Tensor]:
        """The observations of `positions` as (n, planes, rows, columns) and (n, vector) floats."""
        like = next(self.parameters(), torch.empty(0))
        dtype = torch.promote_types(like.dtype, torch.float32)
        planes, vector = (to_device(p, like.device).to(dtype) for p in positions._split(self.rules))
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
        return TensorModel(self, rules or self.rules)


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
