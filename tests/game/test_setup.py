import pickle

import numpy as np
import pytest

from blokus_env import Game


def test_a_composed_position_equals_the_played_one(any_rules, random_positions):
    games = random_positions(any_rules)
    # In 3D, who has been skipped is no part of a set-up, so stay before that can happen.
    game = games[2 if any_rules.geometry.stacked else 2 * len(games) // 3]
    by_color = sorted(game.moves, key=lambda move: -move[0])
    composed = Game.from_setup(by_color, game.color, **any_rules.options)
    assert (composed.key, composed.player) == (game.key, game.player)
    assert np.array_equal(composed.observe(), game.observe())
    assert np.array_equal(composed.playouts(3, 0).scores, game.playouts(3, 0).scores)


@pytest.mark.parametrize("name", ["3d-tower-4", "3d-steps-2"])
def test_stacked_pieces_may_be_listed_from_the_top(named_rules, random_positions, name):
    game = random_positions(named_rules(name))[-1]
    composed = Game.from_setup(game.moves[::-1], 0, variant=game.rules)
    assert np.array_equal(composed.board, game.board)
    assert np.array_equal(composed.scores, game.scores)


def test_history_and_undo_start_from_the_set_up():
    start = Game.from_setup([(0, "a1"), (0, "a2,a3")], "orange", variant="duo")
    game = start.copy()
    game.play(game.parse("j5"))
    game = pickle.loads(pickle.dumps(game))
    assert (game.setup, game.moves) == ([(0, "a1"), (0, "a2,a3")], [(1, "j5")])
    game.undo()
    assert (game.key, game.history, game.color) == (start.key, [], 1)
    with pytest.raises(ValueError, match="no move to undo"):
        game.undo()


@pytest.mark.parametrize(
    "placements",
    [
        [("purple", "E10"), [1, 9 * 14 + 9]],
        {"purple": ["e10"], 1: np.array([9 * 14 + 9])},
        {0: "e10", "orange": 9 * 14 + 9},
        zip(np.arange(2), ["e10", "j5"], strict=True),
    ],
)
def test_placements_come_in_several_forms(placements):
    assert Game.from_setup(placements, 0, variant="duo").setup == [(0, "e10"), (1, "j5")]


def test_a_blocked_colour_passes_the_turn_on():
    covered = {"purple": ["e10", "j5,j6"]}
    assert Game.from_setup(covered, "orange", variant="duo").color == 0


@pytest.mark.parametrize(
    ("placements", "to_move", "variant", "message"),
    [
        ([(0, "a1"), (1, "a1,a2")], 0, "duo", "cannot set up a1,a2: a1 is already occupied"),
        ([(0, "a1"), (0, "c3")], 0, "duo", "cannot set up c3: purple has already played piece 1"),
        ([(0, "a1:2,b1:2")], 0, "3d", "gap beneath a1:2"),
        ([(0, 17835)], 0, "duo", "does not lie on the board"),
        ([(2, "a1")], 0, "duo", "color must be an integer from 0 to 1"),
        (["a1"], 0, "duo", r"a placement is a \(colour, move\) pair"),
        ("a1", 0, "duo", "placements are"),
        (None, 0, "duo", "placements are"),
        ([], 2, "duo", "to_move must be an integer from 0 to 1"),
        ([], "blue", "duo", "to_move='blue' is not allowed"),
    ],
)
def test_an_impossible_set_up_is_refused(placements, to_move, variant, message):
    with pytest.raises(ValueError, match=message):
        Game.from_setup(placements, to_move, variant=variant)
