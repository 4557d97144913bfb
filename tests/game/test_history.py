"""Undo, copies, pickles and keys."""

import copy
import pickle
import tracemalloc

import numpy as np
import pytest

from blokus_env import BatchEnv, Game, get_rules


def snapshot(game):
    arrays = game.board, game.hands, game.color_scores, game.legal_actions(), game.observe()
    return game.key, game.color, game.player, game.history, [array.tobytes() for array in arrays]


def test_undo_restores_every_earlier_position(any_rules, random_positions):
    *earlier, game = random_positions(any_rules)
    for expected in reversed(earlier):
        game.undo()
        assert snapshot(game) == snapshot(expected)
    with pytest.raises(ValueError, match="no move to undo"):
        game.undo()


def test_copies_and_pickles_are_equal_and_independent(any_rules, random_positions):
    games = random_positions(any_rules.with_observation("rich"))
    for game in games[len(games) // 2], games[-1]:
        before = snapshot(game)
        twins = game.copy(), copy.copy(game), copy.deepcopy(game), pickle.loads(pickle.dumps(game))
        for twin in twins:
            assert snapshot(twin) == before
            twin.undo()
            assert snapshot(twin) == snapshot(games[len(twin.history)])
        assert snapshot(game) == before


def test_a_pickle_from_a_newer_release_is_refused():
    saved = Game("duo").__getstate__() | {"version": 2}
    with pytest.raises(ValueError, match="newer"):
        Game.__new__(Game).__setstate__(saved)


def test_every_position_of_a_game_has_its_own_key(any_rules, random_positions):
    games = random_positions(any_rules)
    assert len({game.key for game in games}) == len(games)


def played(moves, **options):
    game = Game(**options)
    for move in moves.split():
        game.play(game.parse(move))
    return game


def test_a_key_ignores_the_order_of_moves():
    one = played("e10 j5 f11,g11 k6,l6 d9,c9,b9", variant="duo")
    other = played("e10 j5 d9,c9,b9 k6,l6 f11,g11", variant="duo")
    assert one.key == other.key == one.with_observation("rich").key


def test_a_key_tells_apart_what_the_board_does_not():
    options = {"variant": "custom:size=7:pieces=2", "bonus": (15, 20)}
    single_last = Game.from_setup({0: ["b6,c6", "a7"]}, 1, **options)
    single_first = Game.from_setup({0: ["a7", "b6,c6"]}, 1, **options)
    assert (single_last.scores[0], single_first.scores[0]) == (23, 18)
    assert single_last.key != single_first.key
    assert Game.from_setup([], 0).key != Game.from_setup([], 1).key
    assert Game(players=2).key != Game(players=4).key


def test_from_state_takes_only_one_state_of_the_same_game():
    batch = BatchEnv(2, "duo", seed=0)
    batch.reset()
    batch.step(batch.sample())
    states = batch.get_state()
    assert snapshot(Game.from_state(batch.rules, states[1])) == snapshot(batch.game(1))
    for wrong in states, Game("junior").state[0], np.zeros(3), None:
        with pytest.raises(ValueError, match="not the state of one game"):
            Game.from_state(get_rules("duo"), wrong)


@pytest.mark.parametrize("name", ["classic", "trigon-4", "3d-tower-4"])
def test_a_game_holds_under_10_kb(named_rules, random_positions, name):
    game = random_positions(named_rules(name))[-2]
    tracemalloc.start()
    try:
        games = [game.copy() for _ in range(50)]
        for each in games:
            each.play(each.legal_actions()[0])
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert 100 < held / len(games) < 10_000
