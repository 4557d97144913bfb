"""The engine as a user's own compiled code sees it."""

import numba
import numpy as np

from blokus_env import Game, engine


@numba.njit
def accepted(tables, states, color, first, out):
    for index in range(len(out)):
        out[index] = engine.is_legal(tables[0], states[0], color, first + index)


@numba.njit
def count_replies(tables, states, actions):
    rules, moves, child = tables[0], engine.new_moves(), engine.new_state()
    total = 0
    found = engine.find_moves(rules, states[0], states[0].color, moves)
    engine.list_moves(rules, moves, actions, 0)
    for index in range(found):
        engine.copy_record(child, states[0])
        engine.play(rules, child, actions[index], moves)
        total += moves.count
    return total


def test_is_legal_accepts_exactly_the_listed_actions(any_rules, random_positions):
    games, beyond = random_positions(any_rules), 70
    verdicts = np.empty(any_rules.num_actions + 2 * beyond, bool)
    for game in games[0], games[1], games[len(games) // 2], games[-2], games[-1]:
        for color in range(any_rules.num_colors):
            accepted(game.tables, game.state, color, -beyond, verdicts)
            assert np.array_equal(np.flatnonzero(verdicts) - beyond, game.legal_actions(color))


def test_a_users_function_can_search_with_the_kernels():
    game, expected = Game("classic", start="fixed"), 58 * 58
    actions = np.empty(game.rules.actions.placements + engine.LIST_SLACK, np.int64)
    assert count_replies(game.tables, game.state, actions) == expected
    assert np.array_equal(actions[:58], game.legal_actions())
    assert game.history == []
