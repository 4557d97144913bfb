"""The kernels behind `BatchEnv`. Each works on arrays with one entry for each game."""

import numpy as np

from blokus_env.engine import coverage, prefetching, turns
from blokus_env.engine.compiler import inner, kernel
from blokus_env.engine.intrinsics.memory import copy_record, prefetch_entry, publish
from blokus_env.engine.layout import EMPTY, NOBODY, Array, Record
from blokus_env.engine.lists import LIST_SLACK, list_moves
from blokus_env.engine.moves import find_moves, is_legal, new_moves
from blokus_env.engine.observe import observe_into, write_observation
from blokus_env.engine.policies import greedy_move, move_neutral, random_below, random_move
from blokus_env.rules.limits import MAX_COLORS

KEEP, MOVE, RESTART = range(3)
_CACHE_BYTES = 1 << 20  # more observations than this would only push the tables out of the cache

REPORT = np.dtype(
    [
        ("before", "f8", (MAX_COLORS,)),  # scores by player, around the step
        ("after", "f8", (MAX_COLORS,)),
        ("count", "i8"),  # of legal actions
        ("color", "i8"),
        ("player", "i8"),
        ("moved", "?"),
        ("first", "?"),  # whether this was the game's first step
        ("terminated", "?"),
    ],
    align=True,
)


@kernel
def first_illegal(tables: Array, games: Array, orders: Array, actions: Array) -> int:
    """The first unfinished game that is to MOVE by an illegal action, or -1."""
    for index in range(len(games)):
        prefetching.for_checks(tables[0], games, actions, index)
        color = games[index].color
        wanted = orders[index] == MOVE and color != NOBODY
        if wanted and not is_legal(tables[0], games[index], color, actions[index]):
            return index
    return -1


@inner
def restart(tables: Record, state: Record, origin: Record, moves: Record) -> None:
    """Go back to a starting position, keeping the game's own random stream."""
    stream = state.random[0]
    copy_record(state, origin)
    state.random[0] = stream
    state.stepped = 0
    find_moves(tables, state, state.color, moves)
    move_neutral(tables, state, moves)


@inner
def _note_scores(tables: Record, state: Record, out: Array) -> None:
    for player in range(tables.players):
        out[player] = turns.player_score(tables, state, player)


@inner
def _carry_out(
    tables: Record,
    state: Record,
    order: int,
    action: int,
    scoring: bool,
    report: Record,
    moves: Record,
) -> None:
    report.moved = order == MOVE and state.color != NOBODY
    report.first = not state.stepped
    if scoring:
        _note_scores(tables, state, report.before)
    if report.moved:
        state.stepped = 1
        turns.play(tables, state, action, moves)
    elif order != RESTART:
        find_moves(tables, state, state.color, moves)
    if order != RESTART:
        move_neutral(tables, state, moves)
    report.terminated = order != RESTART and state.color == NOBODY
    if scoring or report.terminated:
        _note_scores(tables, state, report.after)


@kernel
def step(
    tables: Array,
    games: Array,
    origins: Array,
    orders: Array,
    actions: Array,
    autoreset: bool,
    scoring: bool,
    memos: Array,
    streams: Array,
    next_streams: Array,
    samples: Array,
    reports: Array,
    observations: Array,
    final_boards: Array,
    legal: Array,
    listed: int,
    first: int,
    stop: int,
) -> tuple[int, int]:
    """Carry out the orders from game `first`, appending legal actions to `legal[listed:]`.

    Without `scoring`, only the final scores are reported. `memos` is None unless observations are
    rich. `samples` gets the random move that `choose` would take, while the list is at hand, and
    `next_streams` what that would make of `streams`.

    Returns the game at which it stopped, before `stop` if `legal` might overflow, and the new
    length of the list.
    """
    rules, moves = tables[0], new_moves()
    large = observations.size > _CACHE_BYTES
    for index in range(first, stop):
        if listed + rules.placements + LIST_SLACK > len(legal):
            stop = index
            break
        later = games[min(index + 2, stop - 1)]
        prefetching.first_third(later)
        prefetching.span(final_boards, (index + 2) * rules.cells, rules.cells)
        state, report = games[index], reports[index]
        _carry_out(rules, state, orders[index], actions[index], scoring, report, moves)
        if report.terminated:
            turns.write_board(rules, state, final_boards[index])
        else:
            board = final_boards[index]
            for cell in range(len(board)):
                board[cell] = EMPTY
        if orders[index] == RESTART or (report.terminated and autoreset):
            restart(rules, state, origins[index if len(origins) > 1 else 0], moves)
        prefetching.second_third(later)
        prefetching.for_writing(games, reports, min(index + 1, stop - 1))
        list_moves(rules, moves, legal, listed)
        prefetching.last_third(later)
        report.count, report.color, report.player = moves.count, state.color, state.player
        prefetching.span(legal, listed + prefetching.LIST_AHEAD, moves.count)
        prefetch_entry(observations, (index + 2) * rules.area * rules.planes)  # a shared line
        player, out = max(report.player, 0), observations[index]
        if memos is None:  # decided while compiling, which then leaves the coverage out
            observe_into(rules, state, player, moves, None, out, large)
        else:
            prefetching.memo(rules, memos[min(index + 1, stop - 1)])
            if orders[index] != MOVE or report.terminated:
                coverage.forget(memos[index])
            observe_into(rules, state, player, moves, memos[index], out, large)
        next_streams[index], samples[index] = streams[index], -1
        if report.count:
            samples[index] = legal[listed + random_below(next_streams, index, report.count)]
        listed += report.count
    publish()
    return stop, listed


@kernel
def unpack(
    reports: Array,
    players: Array,
    colors: Array,
    offsets: Array,
    terminated: Array,
    final_scores: Array,
) -> None:
    """Copy the reports into the arrays of a `Step`, in one pass."""
    offsets[0] = 0
    for index in range(len(reports)):
        report = reports[index]
        players[index], colors[index] = report.player, report.color
        offsets[index + 1] = offsets[index] + report.count
        terminated[index] = report.terminated
        for player in range(final_scores.shape[1]):
            final_scores[index, player] = report.after[player] if report.terminated else 0.0


@kernel
def choose(tables: Array, games: Array, greedy: bool, streams: Array, out: Array) -> None:
    """A random or a greedy move for each game, or -1 if it is over."""
    rules, moves = tables[0], new_moves()
    for index in range(len(games)):
        if find_moves(rules, games[index], games[index].color, moves) == 0:
            out[index] = -1
        elif greedy:
            out[index] = greedy_move(rules, moves, streams, index)
        else:
            out[index] = random_move(rules, moves, streams, index)


@kernel
def observe(tables: Array, games: Array, players: Array, out: Array) -> None:
    """Each game's observation for one of its players."""
    moves = new_moves()
    for index in range(len(games)):
        write_observation(tables[0], games[index], players[index], moves, out[index])


@kernel
def mark(legal: Array, offsets: Array, masks: Array) -> bool:
    """Set the listed entries of zeroed masks. False if an offset or an action is out of range."""
    for index in range(len(masks)):
        start, stop = offsets[index], offsets[index + 1]
        if not 0 <= start <= stop <= len(legal):
            return False
        for action in legal[start:stop]:
            if not 0 <= action < masks.shape[1]:
                return False
            masks[index, action] = 1
    return True
