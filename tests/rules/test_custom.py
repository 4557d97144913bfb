import pickle

import numpy as np
import pytest

from blokus_env import Game, custom, get_rules


def test_a_call_a_name_and_a_mapping_give_the_same_game():
    rules = get_rules(custom(7, pieces=3))
    assert rules.piece_names == ("1", "2", "I3", "V3")
    assert rules.geometry.shape == (7, 7)
    for other in "custom:size=7:pieces=3", "custom:size = 7 X 7:pieces=V3,i3,##,#":
        assert get_rules(other) is rules
    assert get_rules({"size": [7, 7], "pieces": [1, 2, "I3", "#./##"]}) is rules


@pytest.mark.parametrize(
    "pieces", [1, 6, ["2"], ["1"], ["1", "1"], ["###/#.#/###"], ["L4", "#./#./##", "######"]]
)
def test_a_name_and_a_pickle_hold_the_whole_variant(pieces):
    variant = custom((6, 28), pieces, colors=3, starts=["ab6", "a1", "c3", "aa2"])
    for twin in variant.name, pickle.loads(pickle.dumps(variant)):
        assert get_rules(twin).pieces == variant.pieces()
        assert get_rules(twin).starts[0] == ((0, 27), (5, 0), (3, 2), (4, 26))


def test_one_shape_given_twice_is_one_piece_with_two_copies():
    game = Game(custom(5, ["V3", ".#/##"]))
    assert game.hands.tolist() == [[2], [2]]
    assert len(game.legal_actions()) == 2 * 3


def test_a_custom_copy_of_duo_plays_like_duo():
    duo, twin = Game("duo"), Game(custom(14, starts="e10,j5"), bonus=(15, 20))
    assert np.array_equal(duo.observe(), twin.observe())
    assert np.array_equal(duo.playouts(20, seed=0).scores, twin.playouts(20, seed=0).scores)


def test_the_longest_game_fits_in_the_history():
    game = Game(custom((24, 32), ["1"] * 64, colors=4, starts="h8,y8,y17,i17"), start="fixed")
    rng = np.random.default_rng(0)
    while not game.is_over:
        game.play(rng.choice(game.legal_actions()))
    assert len(game.history) == 256
    assert pickle.loads(pickle.dumps(game)).color_scores.tolist() == [64] * 4


@pytest.mark.parametrize(
    ("variant", "message"),
    [
        ({"size": 2}, "size must be an integer from 3 to 32"),
        ({"size": (3, 33)}, "from 3 to 32, not 33"),
        ({"size": 28}, "784 cells; the limit is 768"),
        ({"size": (5, 5, 5)}, "size must be an integer"),
        ({"size": 7, "pieces": 7}, "from 1 to 6"),
        ({"size": 7, "pieces": []}, "number of pieces"),
        ({"size": 7, "pieces": ["1"] * 65}, "from 1 to 64, not 65"),
        ({"size": 7, "pieces": ["Q"]}, "unknown piece 'Q'"),
        ({"size": 9, "pieces": ["#" * 9]}, "from 1 to 8, not 9"),
        ({"size": 7, "pieces": [".."]}, "from 1 to 8, not 0"),
        ({"size": 7, "pieces": ["#./.#"]}, "not all joined"),
        ({"size": 7, "pieces": ["X"]}, "no piece fits on the start cell a7"),
        ({"size": 7, "pieces": ["X"], "starts": "d4,a1"}, "no piece fits on the start cell a1"),
        ({"size": 7, "colors": 1}, "colors must be an integer from 2 to 4"),
        ({"size": 7, "colors": 5}, "colors must be an integer from 2 to 4"),
        ({"size": 7, "starts": "a1"}, "but there are 2 colours"),
        ({"size": 7, "starts": "a1,h1"}, "starts: h1 is off the board"),
        ({"size": 7, "starts": "a1,a1"}, "starts: a1 is named twice"),
        ({"size": 7, "colours": 2}, "did you mean 'colors'"),
        ({"pieces": 3}, "needs a size"),
        ("custom:size=7:size=8", "size is given twice"),
        ("custom:size=seven", "size must be an integer"),
    ],
)
def test_games_beyond_the_limits_are_refused(variant, message):
    with pytest.raises(ValueError, match=message):
        Game(variant)
