"""A batch of positions as a network sees them, with legal actions in one flat list."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from blokus_agents.network.architecture.operations import operation
from blokus_agents.network.move_lists import checked_lists, count_by_piece, observe, offsets_of
from blokus_env import Game, Rules
from blokus_env.engine import check_states, tables_for
from blokus_env.rules import Symmetry


class Positions(NamedTuple):
    """A batch of positions. Whatever has one value for each legal move is a flat list."""

    observations: NDArray[np.int8]
    """(positions, rows, columns, planes), as the environments give them."""
    legal: NDArray[np.int32]
    """(moves,): the legal actions of one position after those of the other."""
    offsets: NDArray[np.int64]
    """(positions + 1,): position i's actions are `legal[offsets[i]:offsets[i + 1]]`."""
    colors: NDArray[np.int64]
    """(positions,): the colour that each observation shows first, which is the one to move."""
    color_scores: NDArray[np.float32]
    """(positions, colours): the scores so far, in the game's own order of colours."""

    @classmethod
    def from_states(cls, rules: Rules, states: NDArray[np.void]) -> "Positions":
        """Observe `states`, (games,) of `engine.STATE`, such as `game.state`, under `rules`."""
        states = check_states(rules, states)
        observations = np.empty((len(states), *rules.observation_shape), np.int8)
        return cls(observations, *observe(rules, states, observations), color_scores(rules, states))

    @classmethod
    def join(cls, parts: Sequence["Positions"]) -> "Positions":
        """One batch from the `parts`, in their order."""

        def joined(name: str) -> NDArray[Any]:
            return np.concatenate([getattr(part, name) for part in parts])

        offsets = offsets_of(np.concatenate([np.diff(part.offsets) for part in parts]))
        return cls(
            joined("observations"),
            joined("legal"),
            offsets,
            joined("colors"),
            joined("color_scores"),
        )

    @property
    def size(self) -> int:
        """The number of positions."""
        return len(self.colors)

    @property
    def rows(self) -> NDArray[np.int64]:
        """(moves,): each move's position. `table[rows, legal]` picks the legal moves' entries."""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    def log_softmax(self, logits: Tensor) -> Tensor:
        """(moves,): `logits` of that shape, normalised within each position."""
        if logits.shape != self.legal.shape:
            raise ValueError(
                f"expected one logit for each legal move, {self.legal.shape}, "
                f"not shape {tuple(logits.shape)}"
            )
        return log_softmax(at_least_float(logits), self._checked())

    def sum(self, values: Tensor) -> Tensor:
        """(positions,): the sum of `values`, of shape (moves,), within each position."""
        rows = to_device(self.rows, values.device)
        return values.new_zeros(self.size).index_add(0, rows, values)

    def take(self, rows: NDArray[np.int64]) -> "Positions":
        """The positions with the numbers in `rows`, of shape (n,)."""
        moves, offsets = self.moves_of(rows)
        return Positions(
            self.observations[rows],
            self.legal[moves],
            offsets,
            self.colors[rows],
            self.color_scores[rows],
        )

    def turned(self, symmetry: Symmetry) -> "Positions":
        """The positions under a `symmetry` of `rules.symmetries`. Each move keeps its place."""
        observations = symmetry.observation(self.observations)
        return self._replace(observations=observations, legal=symmetry.action_map[self.legal])

    def moves_by_piece(self, rules: Rules) -> NDArray[np.float32]:
        """(positions, pieces): how many legal moves each piece of the `rules` has."""
        counts = np.zeros((self.size, len(rules.pieces)), np.float32)
        safe = self._checked(rules.num_actions)
        count_by_piece(tables_for(rules), safe.legal, safe.offsets, counts)
        return counts

    def moves_of(self, rows: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """For the positions in `rows` (n,): their moves' places (moves,), and offsets (n + 1,)."""
        counts = self.offsets[rows + 1] - self.offsets[rows]
        offsets = offsets_of(counts)
        shifts = np.repeat(self.offsets[rows] - offsets[:-1], counts)
        return shifts + np.arange(offsets[-1]), offsets

    def _split(self, rules: Rules) -> tuple[Any, Any]:
        """The observations' planes and vectors."""
        planes, vector = rules.split_observation(self.observations)
        return np.ascontiguousarray(planes), np.ascontiguousarray(vector)

    def _checked(self, actions: int = 1 << 31) -> "Positions":
        """With lists that kernels can trust with their memory, or ValueError."""
        legal, offsets = checked_lists(self.legal, self.offsets, self.size, actions)
        return Positions(self.observations, legal, offsets, self.colors, self.color_scores)


def trial_positions(rules: Rules) -> Positions:
    """Three early ones: so many that a model's wrong shape does not pass by broadcasting."""
    game = Game(rules)
    states = [game.state.copy()] * 3
    for _ in range(2 * rules.num_colors):
        if not game.is_over:
            game.play(game.legal_actions()[-1])
        if game.player is not None:
            states.append(game.state.copy())
    return Positions.from_states(rules, np.concatenate(states[-3:]))


@operation
def log_softmax(logits: Tensor, positions: Positions) -> Tensor:
    rows, zeros = to_device(positions.rows, logits.device), logits.new_zeros(positions.size)
    largest = zeros.scatter_reduce(0, rows, logits.detach(), "amax", include_self=False)
    shifted = logits - largest.index_select(0, rows)
    return shifted - zeros.index_add(0, rows, shifted.exp()).index_select(0, rows).log()


def at_least_float(tensor: Tensor) -> Tensor:
    return tensor if tensor.dtype == torch.float64 else tensor.float()


def to_device(array: NDArray[Any] | Tensor, device: torch.device) -> Tensor:
    """A copy to a GPU waits for all its earlier work, unless it comes from pinned memory."""
    tensor = torch.as_tensor(array)
    if device.type == "cuda" and tensor.is_cpu:
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def color_scores(rules: Rules, states: NDArray[np.void]) -> NDArray[np.float32]:
    return states["score"][:, : rules.num_colors].astype(np.float32)
