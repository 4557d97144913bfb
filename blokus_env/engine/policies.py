"""Random and greedy play. What a seed produces is part of the interface and never changes."""

import numpy as np
from numpy.typing import NDArray

from blokus_env.engine.compiler import inner
from blokus_env.engine.layout import NOBODY, Array, Record
from blokus_env.engine.moves import nth_move
from blokus_env.engine.turns import play

_STEP = np.uint64(0x9E3779B97F4A7C15)
_MIX = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


def seed_streams(seed: int | np.random.SeedSequence | None, count: int) -> NDArray[np.uint64]:
    """(count,): independent random streams from `seed`. The first do not depend on `count`."""
    sequence = seed if isinstance(seed, np.random.SeedSequence) else np.random.SeedSequence(seed)
    return np.random.PCG64(sequence).random_raw(count)


@inner
def random_below(streams: Array, index: int, bound: int) -> int:
    """A uniform integer below `bound`, which is at most 2**24, by SplitMix64.

    It advances entry `index` of `streams`, an array (n,) from `seed_streams`.
    """
    streams[index] += _STEP
    z = streams[index]
    z = (z ^ z >> np.uint64(30)) * _MIX[0]
    z = (z ^ z >> np.uint64(27)) * _MIX[1]
    z ^= z >> np.uint64(31)
    return np.int64((z >> np.uint64(24)) * np.uint64(bound) >> np.uint64(40))  # type: ignore[return-value]


@inner
def random_move(tables: Record, moves: Record, streams: Array, index: int) -> int:
    """A uniform choice among `moves`, under `tables`, drawn from `streams` at `index`."""
    return nth_move(tables, moves, random_below(streams, index, moves.count))


@inner
def greedy_move(tables: Record, moves: Record, streams: Array, index: int) -> int:
    """Like `random_move`, among the `moves` of the largest pieces, which are listed last.

    `tables`, `streams` and `index` are as there.
    """
    slot = moves.live - 1
    largest = tables.piece_size[tables.shape_piece[moves.shape[slot]]]
    while slot and tables.piece_size[tables.shape_piece[moves.shape[slot - 1]]] == largest:
        slot -= 1
    first = moves.before[slot]
    return nth_move(tables, moves, first + random_below(streams, index, moves.count - first))


@inner
def move_neutral(tables: Record, state: Record, moves: Record) -> None:
    """Play for a neutral colour, from the state's own stream, until it is a player's turn."""
    while state.player == NOBODY and state.color != NOBODY:
        play(tables, state, random_move(tables, moves, state.random, 0), moves)
