"""The kernels behind `Matches`. Each works on arrays with one entry for each game."""

from blokus_env.engine import (
    NOBODY,
    find_moves,
    greedy_move,
    is_legal,
    new_moves,
    play,
    player_score,
    random_move,
)
from blokus_env.engine.compiler import inner, kernel
from blokus_env.engine.layout import Array, Record

# Whose turn it is. From zero up, it is the agent's with that number.
OVER, LEARNER, RANDOM, GREEDY = range(-4, 0)
NO_ACTION = -1


@kernel
def mark_illegal(tables: Array, games: Array, actions: Array, wanted: Array, out: Array) -> int:
    """Flag the wanted games whose action is illegal, and count them."""
    count = 0
    for index in range(len(games)):
        state = games[index]
        out[index] = wanted[index] and not is_legal(tables[0], state, state.color, actions[index])
        count += out[index]
    return count


@inner
def _turn(state: Record, movers: Array, index: int) -> int:
    if state.color == NOBODY:
        return OVER
    return RANDOM if state.player == NOBODY else int(movers[index, state.player])


@kernel
def play_on(
    tables: Array,
    games: Array,
    movers: Array,
    streams: Array,
    actions: Array,
    one_move: bool,
    scores: Array,
    moved: Array,
    turns: Array,
    first: int,
    stop: int,
) -> int:
    """Play each game's action, if it has one, and then all the RANDOM and GREEDY turns.

    With `one_move`, a game stops after one player's move and any neutral ones that follow it.
    `scores` gets those before and after. Returns how many games wait for an opponent.
    """
    rules, moves, waiting = tables[0], new_moves(), 0
    for index in range(first, stop):
        state, action = games[index], actions[index]
        turn = _turn(state, movers, index)
        actions[index], moved[index] = NO_ACTION, False
        for player in range(rules.players):
            scores[0, index, player] = player_score(rules, state, player)
        if action == NO_ACTION and RANDOM <= turn <= GREEDY:
            find_moves(rules, state, state.color, moves)
        while action != NO_ACTION or RANDOM <= turn <= GREEDY:
            if state.player != NOBODY:
                if one_move and moved[index]:
                    break
                moved[index] = True
            if action == NO_ACTION and turn == GREEDY:
                action = greedy_move(rules, moves, streams, index)
            elif action == NO_ACTION:
                action = random_move(rules, moves, streams, index)
            play(rules, state, action, moves)
            action, turn = NO_ACTION, _turn(state, movers, index)
        for player in range(rules.players):
            scores[1, index, player] = player_score(rules, state, player)
        turns[index] = turn
        waiting += turn > LEARNER
    return waiting
