"""Writes down what each mover of a checked game saw."""

from typing import Any

from blokus_env.engine import find_moves, kernel, list_moves, new_moves, play, write_observation
from blokus_env.engine.layout import Array
from blokus_env.engine.observe import observe_into


@kernel
def write_rows(
    tables: Array,
    game: Array,
    history: Array,
    chosen: Array,
    rich: Any,
    observations: Array,
    players: Array,
    colors: Array,
    scores: Array,
    counts: Array,
    legal: Array,
) -> int:
    """Play a `history`, with a row for each `chosen` move. Returns how much of `legal` is filled.

    `rich` is True or None, as for `single.observe`.
    """
    rules, state, moves, scratch = tables[0], game[0], new_moves(), new_moves()
    find_moves(rules, state, state.color, moves)
    row = listed = 0
    for ply in range(len(history)):
        if chosen[ply]:
            if rich is None:
                observe_into(rules, state, state.player, scratch, None, observations[row], False)
            else:
                write_observation(rules, state, state.player, scratch, observations[row])
            players[row], colors[row], counts[row] = state.player, state.color, moves.count
            for color in range(rules.colors):
                scores[row, color] = state.score[color]
            list_moves(rules, moves, legal, listed)
            listed += moves.count
            row += 1
        play(rules, state, history[ply], moves)
    return listed
