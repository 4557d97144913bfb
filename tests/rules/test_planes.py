import numpy as np
import pytest

from blokus_env import Game, get_rules


def test_split_gives_the_board_planes_and_the_vector(any_rules, random_positions):
    rules = any_rules.with_observation("rich")
    game = random_positions(rules)[3]
    observation = game.observe()
    board, vector = rules.split_observation(observation)
    assert board.shape[-1] == len(rules.planes.board_names)
    for number, name in enumerate(rules.planes.board_names):
        assert np.array_equal(board[..., number], observation[..., rules.plane_names.index(name)])
    if game.player is not None:
        facts = dict(zip(rules.planes.vector_names, vector, strict=True))
        hand = [facts[f"hand_{name}_0"] for name in rules.piece_names]
        assert hand == game.hands[game.color].tolist()
        assert facts["to_move_0"] == 1


@pytest.mark.parametrize("leading", [(2, 3), (0,)])
def test_split_keeps_leading_axes(leading):
    game = Game("duo")
    board, vector = game.rules.split_observation(np.tile(game.observe(), (*leading, 1, 1, 1)))
    assert (board.shape, vector.shape) == ((*leading, 14, 14, 7), (*leading, 50))


def test_split_refuses_channels_first():
    game = Game("duo")
    with pytest.raises(ValueError, match=r"not \(8, 14, 14\)"):
        game.rules.split_observation(game.observe().transpose(2, 0, 1))


def test_the_layout_does_not_depend_on_the_seating():
    layouts = [{}, {"players": 2}, {"players": 3}, {"teams": True}, {"start": "fixed"}]
    assert len({get_rules(**options).plane_names for options in layouts}) == 1
