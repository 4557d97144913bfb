"""The kernels behind `Game`. `tables` and `game` are arrays of one record each.

The short ones keep the GIL, which serialises threads that share a game at no cost.
"""

from typing import Any

from blokus_env.engine import turns
from blokus_env.engine.compiler import atomic_kernel, inner, kernel
from blokus_env.engine.intrinsics.memory import copy_record
from blokus_env.engine.layout import EMPTY, NOBODY, Array, Record
from blokus_env.engine.lists import list_moves, mark_moves
from blokus_env.engine.moves import find_moves, has, is_legal, new_moves
from blokus_env.engine.observe import observe_into, write_observation
from blokus_env.engine.policies import greedy_move, random_move
from blokus_env.rules.limits import MAX_COLORS


@inner
def _can_set_up(tables: Record, state: Record, color: int, action: int) -> bool:
    """Whether the piece is in hand, and would lie on empty cells of the board."""
    if color >= tables.colors or not 0 <= action < tables.actions:
        return False
    shape, position = divmod(action, tables.cells)
    piece = tables.shape_piece[shape]
    if state.hand[color, piece] == 0 or not has(tables.anchors, shape, position):
        return False
    for k in range(tables.piece_size[piece]):
        if turns.owner(tables, state, position + tables.offsets[shape, k]) != EMPTY:
            return False
    return True


@inner
def _replay(tables: Record, game: Record, plies: int) -> bool:
    state, moves = turns.new_state(), new_moves()
    copy_record(state, game)
    if not (0 <= state.setup <= plies <= len(state.log) and 0 <= state.first_color < tables.colors):
        return False
    turns.clear(tables, state)
    for ply in range(state.setup):
        action, color = divmod(state.log[ply], MAX_COLORS)
        if not _can_set_up(tables, state, color, action):
            return False
        turns.place(tables, state, color, action)
    turns.give_turn(tables, state, state.first_color, moves)
    for ply in range(state.setup, plies):
        action = state.log[ply] // MAX_COLORS
        if not is_legal(tables, state, state.color, action):
            return False
        turns.play(tables, state, action, moves)
    copy_record(game, state)
    return True


@atomic_kernel
def begin(tables: Array, game: Array) -> None:
    """Make a zeroed state the opening position. `replay` would take longer to compile."""
    turns.clear(tables[0], game[0])
    turns.give_turn(tables[0], game[0], 0, new_moves())


@atomic_kernel
def replay(tables: Array, game: Array, plies: int) -> bool:
    """Rebuild the position from the first entries of its own log, unless they cannot be played."""
    return _replay(tables[0], game[0], plies)


@atomic_kernel
def try_undo(tables: Array, game: Array) -> bool:
    """Take back the last move, if there is one and those before it can be played."""
    return _replay(tables[0], game[0], game[0].plies - 1)


@atomic_kernel
def try_play(tables: Array, game: Array, action: int) -> bool:
    """Play an action if it is legal."""
    legal = is_legal(tables[0], game[0], game[0].color, action)
    if legal:
        turns.play(tables[0], game[0], action, new_moves())
    return legal


@atomic_kernel
def legal_actions(tables: Array, game: Array, color: int, out: Array) -> int:
    moves = new_moves()
    found = find_moves(tables[0], game[0], color, moves)
    list_moves(tables[0], moves, out, 0)
    return found


@atomic_kernel
def mark_legal(tables: Array, game: Array, mask: Array) -> None:
    """Set the legal actions' entries of a zeroed mask."""
    moves = new_moves()
    find_moves(tables[0], game[0], game[0].color, moves)
    mark_moves(tables[0], moves, mask)


@atomic_kernel
def observe(tables: Array, game: Array, player: int, out: Array, mask: Array, rich: Any) -> None:
    """Write an observation and, given a zeroed `mask`, mark the legal moves in the same call.

    `rich` is True or None. Numba compiles apart for each None, and leaves that branch out.
    """
    rules, state, moves = tables[0], game[0], new_moves()
    if mask is not None:
        find_moves(rules, state, state.color, moves)
        mark_moves(rules, moves, mask)
    if rich is None:
        observe_into(rules, state, player, moves, None, out, False)
    else:
        write_observation(rules, state, player, moves, out)


@atomic_kernel
def board(tables: Array, game: Array, out: Array) -> None:
    turns.write_board(tables[0], game[0], out)


@atomic_kernel
def choose(tables: Array, game: Array, greedy: bool, stream: Array) -> int:
    """A random or a greedy move, or -1 if the game is over."""
    rules, moves = tables[0], new_moves()
    if find_moves(rules, game[0], game[0].color, moves) == 0:
        return -1
    if greedy:
        return greedy_move(rules, moves, stream, 0)
    return random_move(rules, moves, stream, 0)


@kernel
def playouts(tables: Array, game: Array, streams: Array, scores: Array, lengths: Array) -> None:
    """Play one random game to its end for each stream. No other thread may change `game`."""
    rules, state, moves = tables[0], turns.new_state(), new_moves()
    for index in range(len(streams)):
        copy_record(state, game[0])
        find_moves(rules, state, state.color, moves)
        while state.color != NOBODY:
            turns.play(rules, state, random_move(rules, moves, streams, index), moves)
        lengths[index] = state.plies - game[0].plies
        for player in range(rules.players):
            scores[index, player] = turns.player_score(rules, state, player)
