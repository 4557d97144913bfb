"""The network that PPO and AlphaZero share: a policy over legal moves, and values by territory."""

from contextlib import nullcontext
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from blokus_agents import factories
from blokus_agents.network.move_head import ROLES, log_softmax, sum_taps, tap_table
from blokus_agents.network.positions import Positions
from blokus_agents.network.settings import NetworkSettings
from blokus_agents.network.trunks import CellLinear, DeepTrunk, Trunk
from blokus_env import Rules
from blokus_env.envs.rewards import margin

_HIDDEN = 64
_PIECE_SCALE, _CORRECTION_SCALE = 3.0, 10.0  # let small weights give outputs of a useful size


class Output(NamedTuple):
    """Colours are in the order of the observation."""

    log_probs: Tensor
    """One for each entry of the flat list of legal actions."""
    to_come: Tensor
    """(positions, colours): the points that each colour is yet to score."""
    ownership: Tensor
    """(positions, rows, columns, colours): logits that the colour ends up showing on the cell."""
    open_cells: Tensor
    """The same shape: 1 where the colour may yet place a piece."""


class Network(nn.Module):
    """It fits every game with the board, pieces and colours of `rules`, whatever the seating."""

    def __init__(self, rules: Rules, settings: NetworkSettings | None = None) -> None:
        super().__init__()
        self.rules = rules
        self.settings = settings = settings or NetworkSettings()
        self.autocast = False
        """Whether the trunk runs in bfloat16."""
        planes, colors, width = rules.planes, rules.num_colors, settings.width
        pieces, features = len(rules.pieces), settings.move_features
        vector = len(planes.vector_names) + pieces * settings.mobility
        inputs = len(planes.board_names), vector, width
        if settings.network.startswith(factories.PREFIX):
            self.trunk: nn.Module = factories.find_factory(settings.network)(*inputs)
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
        with torch.no_grad():  # start close to a uniform policy
            self.move_maps.weight.mul_(0.3)
            for parameter in (*self.value_maps.parameters(), *self.pooled[2].parameters()):
                parameter.mul_(0.1)
        shown = [settings.hands or not name.startswith("hand") for name in planes.vector_names]
        self._constant("vector_scale", np.array(shown))
        self._constant("plane_scale", np.minimum(1, 2 / planes.high[planes.board_planes]))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    vector_scale: Tensor
    plane_scale: Tensor

    def _constant(self, name: str, values: NDArray[np.generic]) -> None:
        self.register_buffer(name, torch.from_numpy(values).float(), persistent=False)

    @property
    def device(self) -> torch.device:
        return self.move_weights.device

    def forward(self, positions: Positions) -> Output:
        planes, vector = (
            torch.from_numpy(np.ascontiguousarray(part)).to(self.device).float()
            for part in self.rules.split_observation(positions.observations)
        )
        planes, vector = planes.mul_(self.plane_scale), vector * self.vector_scale
        if self.settings.mobility:
            vector = torch.cat([vector, self._mobility(positions)], 1)
        with torch.autocast(self.device.type, torch.bfloat16) if self.autocast else nullcontext():
            features = self.trunk(planes.permute(0, 3, 1, 2), vector)
        features = features.permute(0, 2, 3, 1).float()
        mean = features.sum((1, 2)) / (features.shape[1] * features.shape[2])
        colors = self.rules.num_colors
        pooled = self.pooled(torch.cat([mean, vector], 1))
        bias, correction, pieces = pooled.tensor_split([colors, 2 * colors], 1)

        ownership = self.value_maps(features) + (bias[:, None, None] - 1)
        open_cells, showing = self._open_cells(planes)
        to_come = _CORRECTION_SCALE * correction
        if self.settings.territory_value:
            to_come = to_come + ((ownership.sigmoid() - showing) * open_cells).sum((1, 2))
        pieces = pieces.unflatten(1, (-1, self.settings.move_features))
        if self.settings.mobility:
            pieces = pieces + vector[:, -pieces.shape[1] :, None] * self.mobility_weights
        return Output(self._policy(features, pieces, positions), to_come, ownership, open_cells)

    def _mobility(self, positions: Positions) -> Tensor:
        """(positions, pieces), from 0 to about 1: the logarithm of each piece's legal moves."""
        counts = positions.moves_by_piece(self.rules)
        return torch.from_numpy(counts).to(self.device).log1p_().div_(4)

    def _policy(self, features: Tensor, pieces: Tensor, positions: Positions) -> Tensor:
        cells = self.move_maps(features).reshape(len(pieces), -1, pieces.shape[2])
        rows, taps = torch.cat([cells, _PIECE_SCALE * pieces], 1), tap_table(self.rules.actions)
        moves = sum_taps(rows, taps, positions.legal, positions.offsets)
        logits = moves[:, 0]
        if self.settings.move_layer:
            logits = logits + moves.relu() @ self.move_weights
        return log_softmax(logits, positions.offsets)

    def _open_cells(self, planes: Tensor) -> tuple[Tensor, Tensor | float]:
        """Seen from above: where each colour may yet place a piece, and where it shows now."""
        colors, levels = self.rules.num_colors, self.rules.geometry.levels
        sets = planes[..., : 3 * colors * levels].unflatten(3, (colors, 3, levels))
        held, usable = sets[..., 0, :], sets[..., 1, :]
        if levels == 1:
            return usable[..., 0].contiguous(), 0.0
        covered = held.sum(3, keepdim=True)[..., 1:]
        return usable.amax(4), held.sum(4) - (held[..., :-1] * covered).sum(4)


@cache
def _margin_weights(rules: Rules) -> NDArray[np.float32]:
    """[first, k, player]: what a point for the k-th colour from `first` adds to a margin."""
    by_color = margin(rules, rules.seating.weights.T).astype(np.float32)
    return np.stack([np.roll(by_color, -first, 0) for first in range(rules.num_colors)])


def margins(rules: Rules, positions: Positions, to_come: Tensor) -> Tensor:
    """(positions, players): each player's expected final score minus the other sides' mean."""
    weights = _margin_weights(rules)
    so_far = torch.from_numpy(positions.color_scores @ weights[0]).to(to_come.device)
    rolled = torch.from_numpy(weights[positions.colors]).to(to_come.device)
    return so_far + (to_come[:, :, None] * rolled).sum(1)


def fits(trained: Rules, rules: Rules) -> bool:
    """Whether a network for one game can play another."""
    return (trained.geometry, trained.pieces, trained.num_colors) == (
        rules.geometry,
        rules.pieces,
        rules.num_colors,
    )
