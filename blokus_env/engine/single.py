"""The kernels behind `Game`. `tables` and `game` are arrays of one record each."""

from blokus_env.engine import turns
from blokus_env.engine.compiler import kernel
from blokus_env.engine.intrinsics.memory import copy_record
from blokus_env.engine.layout import NOBODY, Array
from blokus_env.engine.lists import list_moves, mark_moves
from blokus_env.engine.moves import find_moves, is_legal, new_moves
from blokus_env.engine.observe import write_observation
from blokus_env.engine.policies import greedy_move, random_move
from blokus_env.rules.limits import MAX_COLORS


@kernel
def replay(tables: Array, game: Array, plies: int) -> None:
    """Rebuild the position from the first entries of its own log."""
    rules, state, moves = tables[0], game[0], new_moves()
    turns.clear(rules, state)
    for ply in range(state.setup):
        action, color = divmod(state.log[ply], MAX_COLORS)
        turns.place(rules, state, color, action)
    turns.give_turn(rules, state, state.first_color, moves)
    for ply in range(state.setup, plies):
        turns.play(rules, state, state.log[ply] // MAX_COLORS, moves)


@kernel
def try_play(tables: Array, game: Array, action: int) -> bool:
    """Play an action if it is legal."""
    legal = is_legal(tables[0], game[0], game[0].color, action)
    if legal:
        turns.play(tables[0], game[0], action, new_moves())
    return legal


@kernel
def legal_actions(tables: Array, game: Array, color: int, out: Array) -> int:
    moves = new_moves()
    found = find_moves(tables[0], game[0], color, moves)
    list_moves(tables[0], moves, out, 0)
    return found


@kernel
def mark_legal(tables: Array, game: Array, mask: Array) -> None:
    """Set the legal actions' entries of a zeroed mask."""
    moves = new_moves()
    find_moves(tables[0], game[0], game[0].color, moves)
    mark_moves(tables[0], moves, mask)


@kernel
def observe(tables: Array, game: Array, player: int, out: Array) -> None:
    write_observation(tables[0], game[0], player, new_moves(), out)


@kernel
def observe_turn(tables: Array, game: Array, player: int, out: Array, mask: Array) -> None:
    """`observe` and `mark_legal` for the cost of one call."""
    mark_legal(tables, game, mask)
    observe(tables, game, player, out)


@kernel
def board(tables: Array, game: Array, out: Array) -> None:
    turns.write_board(tables[0], game[0], out)


@kernel
def choose(tables: Array, game: Array, greedy: bool, stream: Array) -> int:
    """A random or a greedy move in a game that is not over."""
    rules, moves = tables[0], new_moves()
    find_moves(rules, game[0], game[0].color, moves)
    if greedy:
        return greedy_move(rules, moves, stream, 0)
    return random_move(rules, moves, stream, 0)


@kernel
def playouts(tables: Array, game: Array, streams: Array, scores: Array, lengths: Array) -> None:
    """Play one random game to its end for each stream."""
    rules, state, moves = tables[0], turns.new_state(), new_moves()
    for index in range(len(streams)):
        copy_record(state, game[0])
        find_moves(rules, state, state.color, moves)
        while state.color != NOBODY:
            turns.play(rules, state, random_move(rules, moves, streams, index), moves)
        lengths[index] = state.plies - game[0].plies
        for player in range(rules.players):
            scores[index, player] = turns.player_score(rules, state, player)
