"""A model as a function of tensors alone, from observations and masks to logits and values."""

from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from blokus_agents.network.architecture.operations import using_kernels
from blokus_agents.network.architecture.scores import fits, held_cells, margin_weights, showing
from blokus_env import Rules


class TensorPositions(NamedTuple):
    """As much of `Positions` as an observation and a mask tell, in tensors."""

    observations: Tensor
    mask: Tensor
    rows: Tensor
    legal: Tensor

    @property
    def size(self) -> int:
        return self.mask.shape[0]

    def spread(self, values: Tensor, others: float) -> Tensor:
        """(positions, actions), from one value for each legal move."""
        return values.new_full(self.mask.shape, others).index_put((self.rows, self.legal), values)

    def log_softmax(self, logits: Tensor) -> Tensor:
        by_action = self.spread(logits.float(), torch.finfo(torch.float32).min)
        return by_action.log_softmax(1)[self.rows, self.legal]

    def sum(self, values: Tensor) -> Tensor:
        return self.spread(values, 0).sum(1)

    def moves_by_piece(self, rules: Rules) -> Tensor:
        by_shape = self.mask.float().unflatten(1, (-1, rules.geometry.size)).sum(2)
        pieces = np.eye(len(rules.pieces), dtype=np.float32)[rules.actions.shape_piece]
        return torch.matmul(by_shape, torch.as_tensor(pieces, device=by_shape.device))

    def _split(self, rules: Rules) -> tuple[Tensor, Tensor]:
        planes, vector = rules.split_observation(self.observations)
        return planes.contiguous(), vector.contiguous()

    def _checked(self, actions: int) -> "TensorPositions":
        return self


class TensorModel(nn.Module):
    """See `Model.dense`."""

    def __init__(self, model: Any, rules: Rules) -> None:
        super().__init__()
        if not fits(model.rules, rules):
            raise ValueError(
                f"a network for {model.rules} cannot play {rules}; for another board, take the "
                "network of open_models(..., any_board=True)"
            )
        self.model, self.rules = model, rules.with_observation(model.rules.observation)
        self.training = model.training
        for name, table in zip(("views", "weights"), _seats(rules), strict=True):
            self.register_buffer(name, torch.tensor(table, device=model.device), persistent=False)

    views: Tensor
    """(views, 2 * colours): the vector's `own_side` and `scores`, for each colour's movers."""
    weights: Tensor
    """(views, colours, players): what a point for each colour adds to each player's margin."""

    def forward(self, observation: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        if mask.shape != (observation.shape[0], self.rules.num_actions) or observation.ndim != 4:
            raise ValueError(
                f"expected observations (n, *{self.rules.observation_shape}) and masks (n, "
                f"{self.rules.num_actions}), not {tuple(observation.shape)} and {tuple(mask.shape)}"
            )
        legal = mask != 0
        positions = TensorPositions(observation, legal, *legal.nonzero().unbind(1))
        with nullcontext() if torch.compiler.is_compiling() else using_kernels(False):
            output = self.model(positions)
        logits = positions.spread(output.log_probs, torch.finfo(output.log_probs.dtype).min)

        planes, vector = (part.float() for part in self.rules.split_observation(observation))
        facts = vector.unflatten(1, (self.rules.num_colors, -1))
        view = torch.cat([facts[..., -4], facts[..., -3]], 1)
        matches = ((view[:, None] - self.views).abs().sum(2) == 0).float()
        shares = matches / matches.sum(1, keepdim=True).clamp(min=1)
        weights = (shares @ self.weights.flatten(1)).unflatten(1, self.weights.shape[1:])
        finals = self._scores(planes, facts) + output.to_come
        return logits, (finals[:, :, None] * weights).sum(1)

    def _scores(self, planes: Tensor, facts: Tensor) -> Tensor:
        """(n, colours). A colour's `facts` are its hand, and then four flags."""
        held = held_cells(self.rules, planes)
        left = facts[..., :-4].sum(2)
        if self.rules.geometry.stacked:
            return showing(held).sum((1, 2)) - left
        all_placed, single_last = self.rules.bonus
        bonus = all_placed + (single_last - all_placed) * facts[..., -1]
        return held.sum((1, 2, 4)) + (left == 0) * bonus


def _seats(rules: Rules) -> tuple[np.ndarray, np.ndarray]:
    """The two tables of `TensorModel`. Seats that an observation cannot tell apart share a view."""
    seating, views, weights = rules.seating, [], []
    for color, movers in enumerate(seating.movers):
        sides = np.roll(seating.color_sides, -color)
        for player in movers:
            views.append(np.r_[sides == seating.player_sides[player], sides >= 0])
            weights.append(np.roll(margin_weights(rules)[color], -player, 1))
    return np.array(views, np.float32), np.array(weights, np.float32)
