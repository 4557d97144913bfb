"""The engine as a user's own compiled code sees it."""

import gc
import re

import numba
import numpy as np
import pytest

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


def test_a_kernel_calls_move_generation_without_compiling_it_again():
    def count_moves(tables, states):
        return engine.find_moves(tables[0], states[0], 0, engine.new_moves())

    count_moves.__code__ = count_moves.__code__.replace(co_filename="<not cached>")
    compiled, game = engine.kernel(count_moves), Game("classic", start="fixed")
    assert compiled(game.tables, game.state) == 58
    [code] = compiled.inspect_llvm().values()
    assert re.search(r"(?m)^declare .*(find_moves|_sweep)", code)
    assert not re.search(r"(?m)^define .*_sweep", code)


@pytest.mark.parametrize("collecting", [False, True])
def test_a_failed_compile_leaves_the_garbage_collector_as_it_was(collecting):
    (gc.enable if collecting else gc.disable)()
    try:
        with pytest.raises(numba.TypingError):
            engine.kernel(lambda number: number.missing)(0)
        assert gc.isenabled() == collecting
    finally:
        gc.enable()
