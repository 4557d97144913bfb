"""Flat lists of legal moves, in NumPy and compiled code.

Position i's moves are `legal[offsets[i]:offsets[i + 1]]`. This is a folder of its own, since a
kernel recompiles when any file in or below its folder changes.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from blokus_env import Rules
from blokus_env.engine import (
    LIST_SLACK,
    find_moves,
    kernel,
    list_moves,
    new_moves,
    tables_for,
    write_observation,
)


def observe(
    rules: Rules, states: NDArray[np.void], observations: NDArray[np.int8]
) -> tuple[NDArray[np.int32], NDArray[np.int64], NDArray[np.int64]]:
    """Fill in the `observations` of valid states. Returns `legal`, `offsets` and the colours."""
    tables, count = tables_for(rules), len(states)
    offsets, colors = np.empty(count + 1, np.int64), np.empty(count, np.int64)
    _count_legal(tables, states, offsets)
    legal = np.empty(offsets[-1] + LIST_SLACK, np.int32)
    _write_inputs(tables, states, offsets, legal, observations, colors)
    return legal[: offsets[-1]], offsets, colors


def checked_lists(
    legal: NDArray[Any], offsets: NDArray[Any], positions: int, actions: int = 1 << 31
) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """Copies that kernels can trust with their memory, even in a later backward pass."""
    legal, offsets = (np.asarray(array) for array in (legal, offsets))
    if legal.ndim != 1 or legal.dtype.kind not in "iu" or offsets.dtype.kind not in "iu":
        raise ValueError("positions.legal and positions.offsets must be flat arrays of integers")
    if legal.dtype != np.int32:
        legal = legal.astype(np.int64).clip(-1, (1 << 31) - 1)
    legal, offsets = legal.astype(np.int32), offsets.astype(np.int64)
    fault = 1 if offsets.shape != (positions + 1,) else _first_fault(legal, offsets, actions)
    if fault == 1:
        raise ValueError(
            f"positions.offsets must be {positions + 1} rising numbers from 0 to {len(legal)}, "
            f"one more than the positions, not {offsets}"
        )
    if fault:
        raise ValueError(f"positions.legal must hold this game's actions, from 0 to {actions - 1}")
    return legal, offsets


def best_moves(values: NDArray[np.floating[Any]], offsets: NDArray[np.int64]) -> NDArray[np.int64]:
    """The index in the flat list of each position's largest value. Each must have a move."""
    best = np.empty(len(offsets) - 1, np.int64)
    if not _first_largest(np.ascontiguousarray(values), offsets, best):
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


@kernel
def _count_legal(tables: Any, states: Any, offsets: Any) -> None:
    moves = new_moves()
    offsets[0] = 0
    for i in range(len(states)):
        offsets[i + 1] = offsets[i] + find_moves(tables[0], states[i], states[i].color, moves)


@kernel
def _write_inputs(
    tables: Any, states: Any, offsets: Any, legal: Any, observations: Any, colors: Any
) -> None:
    """Each state as its mover sees it, or else player 0, and the colour that is shown first."""
    rules, moves = tables[0], new_moves()
    for i in range(len(states)):
        find_moves(rules, states[i], states[i].color, moves)
        list_moves(rules, moves, legal, offsets[i])
        player = max(states[i].player, 0)
        colors[i] = write_observation(rules, states[i], player, moves, observations[i])


@kernel
def _first_fault(legal: Any, offsets: Any, actions: int) -> int:
    """1 if `offsets` do not divide up `legal`, 2 if it has what is no action, and else 0."""
    uneven = offsets[0] != 0 or offsets[-1] != len(legal)
    for i in range(len(offsets) - 1):
        uneven |= offsets[i] > offsets[i + 1]
    largest = np.uint32(0)
    for i in range(len(legal)):
        largest = max(largest, np.uint32(legal[i]))
    return 1 if uneven else 2 if largest >= actions else 0


@kernel
def count_by_piece(tables: Any, legal: Any, offsets: Any, counts: Any) -> None:
    cells = np.uint32(tables[0].cells)
    for i in range(len(counts)):
        for action in legal[offsets[i] : offsets[i + 1]]:
            counts[i, tables[0].shape_piece[np.uint32(action) // cells]] += 1


@kernel
def _first_largest(values: Any, offsets: Any, best: Any) -> bool:
    """Where each position's largest value first is. False for a NaN or an empty position."""
    sound = True
    for position in range(len(best)):
        start, largest, found = offsets[position], -np.inf, 0
        own = values[start : offsets[position + 1]]
        for move in range(len(own)):
            if not own[move] <= largest:
                largest, found = own[move], move
                sound &= not np.isnan(largest)
        best[position] = start + found
        sound &= len(own) > 0
    return sound
