"""Alpha-beta search to the end of a two-sided game, with a table of positions already seen.

The stack is explicit, so that a search can pause and go on. Values are the final margin of the
side to move. A side may move twice running, so the sign flips only when the side changes.
"""

import math

import numpy as np

from blokus_agents.search.kernels import Array, Record
from blokus_agents.search.kernels.rating import mark, new_marks, rate_quickly
from blokus_env.engine import (
    LIST_SLACK,
    NOBODY,
    copy_record,
    find_moves,
    inner,
    kernel,
    list_moves,
    new_moves,
    new_state,
    play,
    player_score,
    random_move,
)

RUNNING, SOLVED, TOO_WIDE = range(3)
FRAME = np.dtype(
    [
        ("placements", "u8"),  # a hash of the pieces placed since the root, in any order
        ("key", "u8"),
        ("alpha", "f4"),  # as on entry
        ("beta", "f4"),
        ("best", "f4"),
        ("best_action", "i4"),
        ("next", "i4"),  # the untried moves are actions[next:end]
        ("end", "i4"),
    ],
    align=True,
)
ENTRY = np.dtype([("key", "u8"), ("lower", "f4"), ("upper", "f4"), ("action", "i4")], align=True)
PROGRESS = np.dtype([("depth", "i8"), ("positions", "i8")], align=True)
_INFINITE = 1e9
_MIX = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9)


@inner
def _hash(number: int) -> np.uint64:
    mixed = np.uint64(number + 1) * _MIX[0]
    mixed = (mixed ^ mixed >> np.uint64(32)) * _MIX[1]
    return mixed ^ mixed >> np.uint64(29)


@inner
def _key(tables: Record, state: Record, placements: Array) -> Array:
    """Adds what the order of the moves can change: the turn, a bonus, and who is out."""
    rest = state.color
    for color in range(tables.colors):
        rest = 4 * rest + 2 * state.out[color] + state.single_last[color]
    return np.uint64(placements) + _hash(-2 - rest)


@inner
def _open(
    tables: Record,
    rule: Record,
    footprints: Array,
    state: Record,
    moves: Record,
    frame: Record,
    actions: Array,
    ratings: Array,
    favorite: int,
) -> None:
    """List and rate a frame's moves from `frame.next` on."""
    marks = new_marks()
    mark(tables, state, marks)
    list_moves(tables, moves, actions, frame.next)
    frame.end = frame.next + moves.count
    frame.best = -_INFINITE
    for index in range(frame.next, frame.end):
        ratings[index] = rate_quickly(tables, rule, footprints, marks, actions[index])
        ratings[index] += 1000 * (actions[index] == favorite)


@inner
def _take_best(frame: Record, actions: Array, ratings: Array) -> int:
    """Move the best untried move to `frame.next - 1`."""
    first = best = frame.next
    for index in range(first + 1, frame.end):
        if ratings[index] > ratings[best]:
            best = index
    actions[first], actions[best] = actions[best], actions[first]
    ratings[best] = ratings[first]
    frame.next += 1
    return int(actions[first])


@inner
def _report(frame: Record, actions: Array, value: float) -> None:
    if value > frame.best:
        frame.best, frame.best_action = value, actions[frame.next - 1]


@inner
def _sign(tables: Record, one: Record, other: Record) -> float:
    return 1.0 if tables.player_side[one.player] == tables.player_side[other.player] else -1.0


@kernel
def advance(
    tables: Array,
    rule: Array,
    footprints: Array,
    states: Array,
    frames: Array,
    actions: Array,
    ratings: Array,
    table: Array,
    progress: Array,
    positions: int,
) -> int:
    """Search some more positions below `states[0]`. Once SOLVED, `frames[0]` has the answer.

    `table` has a power of two of entries. It, `frames` and `progress` start as zeros.
    """
    rules, moves, at = tables[0], new_moves(), progress[0]
    mask = np.uint64(len(table) - 1)
    if at.positions == 0:
        if find_moves(rules, states[0], states[0].color, moves) + LIST_SLACK > len(actions):
            return TOO_WIDE
        frames[0].alpha, frames[0].beta = -_INFINITE, _INFINITE
        _open(rules, rule[0], footprints, states[0], moves, frames[0], actions, ratings, NOBODY)
    stop = at.positions + positions
    while at.positions < stop:
        frame, state = frames[at.depth], states[at.depth]
        if frame.next == frame.end or frame.best >= frame.beta:
            if at.depth == 0:
                return SOLVED
            entry = table[frame.key & mask]
            entry.key, entry.action = frame.key, frame.best_action
            entry.lower = frame.best if frame.best > frame.alpha else -_INFINITE
            entry.upper = frame.best if frame.best < frame.beta else _INFINITE
            at.depth -= 1
            _report(frames[at.depth], actions, frame.best * _sign(rules, state, states[at.depth]))
            continue

        at.positions += 1
        child, after = frames[at.depth + 1], states[at.depth + 1]
        copy_record(after, state)
        play(rules, after, _take_best(frame, actions, ratings), moves)
        if after.color == NOBODY:
            margin = player_score(rules, after, 0) - player_score(rules, after, 1)
            _report(frame, actions, -margin if rules.player_side[state.player] else margin)
            continue
        sign, alpha = _sign(rules, state, after), max(frame.alpha, frame.best)
        child.alpha, child.beta = (alpha, frame.beta) if sign > 0 else (-frame.beta, -alpha)
        child.placements = frame.placements + _hash(after.log[state.plies])
        child.key = _key(rules, after, child.placements)
        entry, favorite = table[child.key & mask], NOBODY
        if entry.key == child.key:
            if entry.lower >= child.beta or entry.lower == entry.upper:
                _report(frame, actions, sign * entry.lower)
                continue
            if entry.upper <= child.alpha:
                _report(frame, actions, sign * entry.upper)
                continue
            favorite = entry.action
        if frame.end + moves.count + LIST_SLACK > len(actions):
            return TOO_WIDE
        child.next = frame.end
        _open(rules, rule[0], footprints, after, moves, child, actions, ratings, favorite)
        at.depth += 1
    return RUNNING


@kernel
def log_size(tables: Array, game: Array, stream: Array, probes: int) -> float:
    """An estimate, from random games, of the logarithm of the number of ways to finish."""
    rules, state, moves = tables[0], new_state(), new_moves()
    total = 0.0
    for _ in range(probes):
        copy_record(state, game[0])
        find_moves(rules, state, state.color, moves)
        while state.color != NOBODY:
            total += math.log(moves.count)
            play(rules, state, random_move(rules, moves, stream, 0), moves)
    return total / probes
