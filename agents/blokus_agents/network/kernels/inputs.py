"""A network's inputs, from engine states."""

import numpy as np

from blokus_env.engine import find_moves, list_moves, new_moves, write_observation
from blokus_env.engine.compiler import kernel
from blokus_env.engine.layout import Array
from blokus_env.engine.observe import viewpoint


@kernel
def count_legal(tables: Array, states: Array, offsets: Array) -> None:
    moves = new_moves()
    offsets[0] = 0
    for i in range(len(states)):
        offsets[i + 1] = offsets[i] + find_moves(tables[0], states[i], states[i].color, moves)


@kernel
def write_inputs(
    tables: Array, states: Array, offsets: Array, legal: Array, observations: Array, colors: Array
) -> None:
    """Each state as its mover sees it, or else player 0, and the colour that is shown first."""
    rules, moves = tables[0], new_moves()
    for i in range(len(states)):
        find_moves(rules, states[i], states[i].color, moves)
        list_moves(rules, moves, legal, offsets[i])
        player = max(states[i].player, 0)
        colors[i] = viewpoint(rules, states[i], player, moves)
        write_observation(rules, states[i], player, moves, observations[i])


@kernel
def count_by_piece(tables: Array, legal: Array, offsets: Array, counts: Array) -> None:
    cells = np.uint32(tables[0].cells)
    for i in range(len(counts)):
        for action in legal[offsets[i] : offsets[i + 1]]:
            counts[i, tables[0].shape_piece[np.uint32(action) // cells]] += 1
