import pytest

from blokus_agents import Line, load
from blokus_agents.lines import distinct, listed, mirror_images
from blokus_env import Game, custom


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ({"variant": "duo"}, 4),
        ({"variant": "duo", "start": "fixed"}, 2),
        ({"variant": "classic"}, 8),
        ({"variant": "classic", "start": "fixed"}, 1),  # a flip would swap yellow and green
        ({"variant": "trigon"}, 12),
        ({"variant": "3d"}, 4),
    ],
)
def test_the_symmetries_of_an_opening_keep_its_legal_moves(options, count):
    game = Game(**options)
    images = mirror_images(game)[:, game.legal_actions()]
    assert len(images) == count
    assert all(sorted(image) == game.legal_actions().tolist() for image in images)


def test_a_piece_on_the_board_keeps_only_its_own_symmetries():
    assert len(mirror_images(Game.from_setup({0: ["e10"]}, 1, variant="duo"))) == 2
    assert len(mirror_images(Game.from_setup({0: ["e10,f10"]}, 1, variant="duo"))) == 1


def test_a_flip_that_swaps_a_played_screw_with_one_in_hand_is_no_symmetry():
    game = {"variant": "3d", "board": "pyramid", "players": 3}
    flat = ["d4:1,e4:1,d5:1,e5:1", "d4:2,e4:2,d5:2", "e5:2,e5:3"]
    screwed = ["d4:1,e4:1,d5:1,e4:2", "e5:1,e5:2,e5:3", "d4:2,d5:2"]  # the same cells
    assert len(mirror_images(Game.from_setup({0: flat}, **game))) == 2
    assert len(mirror_images(Game.from_setup({0: screwed}, **game))) == 1


def test_mirrored_lines_are_listed_once_and_an_included_one_has_the_same_figures():
    game = Game("duo", start="fixed")
    across, down, single, reply = map(game.parse, ["e10,f10", "e9,e10", "e10", "j5,k5"])
    lines = [
        Line(across, 0.4, 9, 2.0, (across, reply)),
        Line(down, 0.3, 5, -1.0, (down,)),
        Line(single, 0.1, 1, -3.0, (single,)),
    ]
    assert distinct(game, [down, single, across]) == [down, single]
    assert listed(game, lines, 2, []) == [lines[0], lines[2]]
    mirrored = Line(down, 0.4, 9, 2.0, (down, game.parse("j4,j5")))
    assert listed(game, lines, 1, [down]) == [lines[0], mirrored]
    assert listed(game, lines[::-1], 1, [across]) == [lines[2], lines[0]]


def test_a_line_says_whether_its_margin_is_proven(exact_margins):
    game, agent = Game(custom(4, pieces=3), start="fixed"), load("mcts:2000", 0)
    truth, single = exact_margins(game), game.parse("a4")
    lines = agent.analyze(game, include=[single])
    proven = {line.action: line.margin for line in lines if line.exact}
    assert {lines[0].action, single} <= set(proven)
    assert proven.items() < truth.items()
    assert not any(line.exact for line in agent.analyze(Game("duo")))
