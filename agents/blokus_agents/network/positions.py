"""A batch of positions as a network sees them, with legal actions in one flat list."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from blokus_agents.network.cpu import choice
from blokus_agents.network.cpu import moves as inputs
from blokus_agents.network.cpu.autograd import LogSoftmax
from blokus_env import Game, Rules
from blokus_env.engine import LIST_SLACK, check_states, tables_for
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
        return cls(*observed(rules, states, observations))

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
        """(moves,): each move's position. `dense[rows, legal]` picks the legal moves' entries."""
        return _rows(self.offsets)

    def log_softmax(self, logits: Tensor) -> Tensor:
        """(moves,): `logits` of that shape, normalised within each position."""
        if logits.shape != self.legal.shape:
            raise ValueError(
                f"expected one logit for each legal move, {self.legal.shape}, "
                f"not shape {tuple(logits.shape)}"
            )
        _, offsets = checked_moves(self.legal, self.offsets, self.size)
        return log_softmax(at_least_float(logits), offsets)

    def sum(self, values: Tensor) -> Tensor:
        """(positions,): the sum of `values`, of shape (moves,), within each position."""
        rows = position_of_moves(self.offsets, values.device)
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
        moves = checked_moves(self.legal, self.offsets, self.size, rules.num_actions)
        inputs.count_by_piece(tables_for(rules), *moves, counts)
        return counts

    def moves_of(self, rows: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """For the positions in `rows` (n,): their moves' places (moves,), and offsets (n + 1,)."""
        counts = self.offsets[rows + 1] - self.offsets[rows]
        offsets = offsets_of(counts)
        return np.repeat(self.offsets[rows] - offsets[:-1], counts) + np.arange(
            offsets[-1]
        ), offsets


def observed(rules: Rules, states: NDArray[np.void], observations: NDArray[np.int8]) -> Positions:
    """`from_states` without its checks, and into the given `observations`."""
    tables, count = tables_for(rules), len(states)
    offsets, colors = np.empty(count + 1, np.int64), np.empty(count, np.int64)
    inputs.count_legal(tables, states, offsets)
    legal = np.empty(offsets[-1] + LIST_SLACK, np.int32)
    inputs.write_inputs(tables, states, offsets, legal, observations, colors)
    scores = color_scores(rules, states)
    return Positions(observations, legal[: offsets[-1]], offsets, colors, scores)


def trial_positions(rules: Rules) -> Positions:
    """The empty board three times, so that a model's wrong shape does not pass by broadcasting."""
    return Positions.from_states(rules, np.repeat(Game(rules).state, 3))


def checked_moves(
    legal: NDArray[Any], offsets: NDArray[Any], positions: int, actions: int = 1 << 31
) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """Copies that kernels can trust with their memory, even in a later backward pass."""
    legal, offsets = (np.asarray(array) for array in (legal, offsets))
    if legal.ndim != 1 or legal.dtype.kind not in "iu" or offsets.dtype.kind not in "iu":
        raise ValueError("positions.legal and positions.offsets must be flat arrays of integers")
    if legal.dtype != np.int32:
        legal = legal.astype(np.int64).clip(-1, (1 << 31) - 1)
    legal, offsets = legal.astype(np.int32), offsets.astype(np.int64)
    fault = 1 if offsets.shape != (positions + 1,) else inputs.first_fault(legal, offsets, actions)
    if fault == 1:
        raise ValueError(
            f"positions.offsets must be {positions + 1} rising numbers from 0 to {len(legal)}, "
            f"one more than the positions, not {offsets}"
        )
    if fault:
        raise ValueError(f"positions.legal must hold this game's actions, from 0 to {actions - 1}")
    return legal, offsets


def log_softmax(logits: Tensor, offsets: NDArray[np.int64]) -> Tensor:
    """Normalises each position's part of a flat list of logits."""
    if not choice.suits(logits):
        return portable_log_softmax(logits, offsets)
    result: Tensor = LogSoftmax.apply(
        logits, offsets, partial(portable_log_softmax, offsets=offsets)
    )  # type: ignore[no-untyped-call]
    return result


def portable_log_softmax(logits: Tensor, offsets: NDArray[np.int64]) -> Tensor:
    position = position_of_moves(offsets, logits.device)
    zeros = logits.new_zeros(len(offsets) - 1)
    largest = zeros.scatter_reduce(0, position, logits.detach(), "amax", include_self=False)
    shifted = logits - largest.index_select(0, position)
    return shifted - zeros.index_add(0, position, shifted.exp()).index_select(0, position).log()


def at_least_float(tensor: Tensor) -> Tensor:
    return tensor if tensor.dtype == torch.float64 else tensor.float()


def position_of_moves(offsets: NDArray[np.int64], device: torch.device) -> Tensor:
    return to_device(_rows(offsets), device)


def to_device(array: NDArray[Any] | Tensor, device: torch.device) -> Tensor:
    """A copy to a GPU waits for all its earlier work, unless it comes from pinned memory."""
    tensor = torch.as_tensor(array)
    if device.type == "cuda" and tensor.is_cpu:
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def _rows(offsets: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def color_scores(rules: Rules, states: NDArray[np.void]) -> NDArray[np.float32]:
    return states["score"][:, : rules.num_colors].astype(np.float32)


def best_moves(values: NDArray[np.floating[Any]], offsets: NDArray[np.int64]) -> NDArray[np.int64]:
    """The index in the flat list of each position's largest value. Each must have a move."""
    best = np.empty(len(offsets) - 1, np.int64)
    if not inputs.first_largest(np.ascontiguousarray(values), offsets, best):
        raise FloatingPointError("the network's output is no longer finite")
    return best


def sample_moves(
    log_probs: NDArray[np.float32],
    offsets: NDArray[np.int64],
    generator: np.random.Generator,
    temperature: float = 1.0,
) -> NDArray[np.int64]:
    """Like `best_moves`, drawn from the policy by adding Gumbel noise."""
    if temperature == 0:
        return best_moves(log_probs, offsets)
    waits = generator.standard_exponential(len(log_probs), np.float32) + np.float32(1e-30)
    return best_moves(log_probs - np.float32(temperature) * np.log(waits), offsets)


def offsets_of(counts: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.concatenate([np.zeros(1, np.int64), counts.cumsum()])
