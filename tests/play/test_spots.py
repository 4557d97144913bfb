"""The data from which the page draws pieces and ghosts agrees with the engine."""

import numpy as np
import pytest

from blokus_agents.play.layout import layout_of
from blokus_agents.play.spots import spots
from blokus_env import Game, get_rules

SAMPLES = ["duo", "trigon-3", "3d-tower-2", "3d-corner-4", "3d-steps-3", "3d-pyramid-2", "tiny"]


@pytest.mark.parametrize("name", SAMPLES)
def test_the_spots_without_a_reason_are_exactly_the_legal_moves(
    name, named_rules, random_positions
):
    rules = named_rules(name)
    games = random_positions(rules)
    game = games[len(games) // 3]
    orientations = range(0, rules.action_shape[0], 1 if rules.geometry.stacked else 7)
    listed = [spot for each in orientations for spot in spots(game, each)]
    legal = [a for a in game.legal_actions() if a // rules.geometry.size in orientations]
    assert sorted(spot["action"] for spot in listed if "reason" not in spot) == legal
    assert all(spot.get("reason") or spot["move"] for spot in listed)


def test_a_dropped_piece_says_what_is_wrong():
    game = Game("3d", players=2)
    game.play(game.parse("a1:1,a1:2,a1:3,a1:4"))
    game.play(game.parse("b1:1,b1:2"))
    lying = game.parse("a1:1,b1:1") // game.rules.geometry.size
    reasons = {spot["cells"][0]: spot.get("reason") for spot in spots(game, lying)}
    assert reasons[4, 3, 0] == "the piece would rise above the height limit"
    assert reasons[2, 3, 1] == "there is a gap beneath c1:3"
    assert reasons[0, 0, 0] == "a piece must share a face with its own colour"
    assert reasons[0, 2, 0] is None


@pytest.mark.parametrize("variant", ["classic", "trigon", "3d"])
def test_turning_and_flipping_reach_every_orientation_of_a_piece_and_no_other(variant):
    rules = get_rules(variant)
    layout = layout_of(rules)
    for number, piece in enumerate(layout["pieces"]):
        reached = {piece["orientation"]}
        while more := {t[each] for t in layout["turns"].values() for each in reached} - reached:
            reached |= more
        assert sorted(reached) == np.flatnonzero(rules.actions.shape_piece == number).tolist()


@pytest.mark.parametrize(
    ("variant", "turn", "before", "after"),
    [
        ("duo", "turn", "a1,a2,b1", "a1,a2,b2"),
        ("duo", "flip", "a1,a2,b1", "a1,b1,b2"),
        ("trigon", "turn", "i1,j1,k1", "i1,j1,i2"),
        ("3d", "turn", "a1:1,a2:1,b1:1", "a1:1,a2:1,b2:1"),
        ("3d", "aboutRow", "a1:1,b1:1,a1:2", "a1:1,b1:1,a2:1"),
        ("3d", "aboutColumn", "a1:1,a2:1,a1:2", "a1:1,a2:1,b1:1"),
    ],
)
def test_pieces_turn_the_way_that_the_buttons_show(variant, turn, before, after):
    game = Game(variant)
    start, end = (game.parse(move) // game.rules.geometry.size for move in (before, after))
    assert layout_of(game.rules)["turns"][turn][start] == end
