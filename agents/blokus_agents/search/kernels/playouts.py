"""Plays a game out with plausible moves, and says what its end is worth to each player."""

import numpy as np

from blokus_agents.search.kernels import Array, Record
from blokus_agents.search.kernels.rating import mark, new_marks, rate_quickly
from blokus_env.engine import (
    NOBODY,
    find_moves,
    greedy_move,
    inner,
    kernel,
    new_moves,
    nth_move,
    play,
    player_score,
    random_below,
    random_move,
)


@kernel
def draw_move(tables: Array, game: Array, greedy: bool, stream: Array) -> int:
    """A random move, or with `greedy` one of a largest piece. -1 if there is none."""
    rules, moves = tables[0], new_moves()
    if find_moves(rules, game[0], game[0].color, moves) == 0:
        return -1
    return greedy_move(rules, moves, stream, 0) if greedy else random_move(rules, moves, stream, 0)


@inner
def _first_large_move(tables: Record, moves: Record, wanted: int) -> int:
    """Where the largest pieces' moves start, taking in smaller ones until there are `wanted`."""
    slot = moves.live - 1
    size = tables.piece_size[tables.shape_piece[moves.shape[slot]]]
    while slot:
        smaller = tables.piece_size[tables.shape_piece[moves.shape[slot - 1]]]
        if smaller != size and moves.count - moves.before[slot] >= wanted:
            break
        slot, size = slot - 1, smaller
    return int(moves.before[slot])


@inner
def play_out(
    tables: Record,
    rule: Record,
    footprints: Array,
    state: Record,
    moves: Record,
    candidates: int,
    stream: Array,
) -> None:
    """Finish a game whose `moves` are found. Each move is the best of a few large random ones."""
    marks = new_marks()
    while state.color != NOBODY:
        if state.player == NOBODY or moves.count == 1:
            play(tables, state, random_move(tables, moves, stream, 0), moves)
            continue
        mark(tables, state, marks)
        first = _first_large_move(tables, moves, candidates)
        choices = moves.count - first
        best, best_rating = 0, -1e9
        for k in range(min(candidates, choices)):
            index = k if choices <= candidates else random_below(stream, 0, choices)
            action = nth_move(tables, moves, first + index)
            rating = rate_quickly(tables, rule, footprints, marks, action)
            if rating > best_rating:
                best, best_rating = action, rating
        play(tables, state, best, moves)


@inner
def write_margins(tables: Record, state: Record, out: Array) -> int:
    """Write each player's score minus the mean of the other sides'. Returns the number of sides."""
    total, sides = 0.0, 0
    for player in range(tables.players):
        if tables.player_side[player] == sides:  # sides are numbered as they first appear
            sides += 1
            total += player_score(tables, state, player)
    for player in range(tables.players):
        score = player_score(tables, state, player)
        out[player] = score - (total - score) / max(sides - 1, 1)
    return sides


@inner
def best_and_share(tables: Record, margins: Array, sides: int) -> tuple[float, float]:
    """The winners' margin, and each winning side's share of the win."""
    best, winners = -np.inf, 0
    for player in range(tables.players):
        winners = 1 if margins[player] > best else winners + (margins[player] == best)
        best = max(best, margins[player])
    return best, tables.players / (sides * winners)


@inner
def write_outcomes(tables: Record, state: Record, win_points: float, out: Array) -> None:
    """The environments' reward "outcome", times `win_points`."""
    sides = write_margins(tables, state, out)
    best, share = best_and_share(tables, out, sides)
    for player in range(tables.players):
        out[player] = win_points * (share * (out[player] == best) * sides - 1) / (sides - 1)


@inner
def write_results(tables: Record, state: Record, scale: float, out: Array) -> None:
    """Each player's result from 0 to 1: half for its share of the win, half for its margin.

    The margin keeps moves apart when nearly every playout has the same winner.
    """
    best, share = best_and_share(tables, out, write_margins(tables, state, out))
    for player in range(tables.players):
        margin = out[player]
        out[player] = 0.5 * share * (margin == best) + 0.25 + 0.25 * margin / (abs(margin) + scale)
