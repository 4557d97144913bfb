"""Figures from the rulebooks and from other engines."""

import pytest

from blokus_env import Game, custom, get_rules


@pytest.mark.parametrize(
    ("variant", "pieces", "cells"),
    [("classic", 21, 89), ("duo", 21, 89), ("junior", 24, 88), ("trigon", 22, 110), ("3d", 11, 40)],
)
def test_pieces_in_a_hand(variant, pieces, cells):
    hand = get_rules(variant).pieces
    assert sum(piece.copies for piece in hand) == pieces
    assert sum(piece.copies * piece.size for piece in hand) == cells


@pytest.mark.parametrize(
    ("options", "shape"),
    [
        ({"variant": "classic"}, (91, 20, 20)),
        ({"variant": "duo"}, (91, 14, 14)),
        ({"variant": "junior"}, (46, 14, 14)),
        ({"variant": "trigon"}, (155, 18, 35)),  # 2 + 3 + 6 + 14 + 36 + 94 fixed polyiamonds
        ({"variant": "trigon", "players": 3}, (155, 16, 31)),
        ({"variant": "3d"}, (104, 8, 4, 5)),
        ({"variant": custom(9, pieces=6)}, (91 + 216, 9, 9)),
    ],
)
def test_action_shapes(options, shape):
    assert get_rules(**options).action_shape == shape


@pytest.mark.parametrize(
    ("name", "placements"),
    [
        ("classic", 30_433),
        ("duo", 13_729),
        ("junior", 7_217),
        ("trigon-4", 32_131),
        ("trigon-3", 24_859),
    ],
)
def test_placements_on_the_board(named_rules, name, placements):
    assert named_rules(name).actions.placements == placements


@pytest.mark.parametrize(
    ("variant", "start", "moves"),
    [
        ("classic", "any", 232),
        ("classic", "fixed", 58),
        ("duo", "any", 828),
        ("duo", "fixed", 414),
        ("junior", "fixed", 189),
        ("trigon", "any", 2478),
        ("trigon", "fixed", 2478),
    ],
)
def test_first_moves(variant, start, moves):
    assert len(Game(variant, start=start).legal_actions()) == moves


def test_the_trigon_board_has_486_triangles_and_i1_points_down():
    geometry = get_rules("trigon").geometry
    assert geometry.on_board.sum() == 486
    bottom = [geometry.cell_name((17, c)) for c in range(35) if geometry.on_board[17, c]]
    assert (bottom[0], bottom[-1]) == ("i1", "aa1")
    assert geometry.parities[geometry.index((17, 8))] == 1


@pytest.mark.parametrize(
    ("board", "cubes"),
    [
        ("tower", (80, 120, 160)),
        ("corner", (66, 99, 132)),
        ("steps", (114, 126, 140)),
        ("pyramid", (60, 120, 120)),
    ],
)
def test_the_number_of_players_sets_the_room_on_a_3d_board(board, cubes):
    rooms = (get_rules("3d", board=board, players=n).geometry.on_board.sum() for n in (2, 3, 4))
    assert tuple(rooms) == cubes


@pytest.mark.parametrize(("variant", "moves"), [("classic", 59.0), ("duo", 27.1)])
def test_the_length_of_random_games(variant, moves):
    lengths = Game(variant, start="fixed").playouts(2000, seed=0).lengths
    assert lengths.mean() == pytest.approx(moves, abs=0.25)
