"""Moves, the reasons for refusing them, turns and scores."""

import numpy as np
import pytest

from blokus_env import Game, IllegalMoveError, custom


def played(moves, variant, **options):
    game = Game(variant, **options)
    for move in moves.split():
        game.play(game.parse(move))
    return game


@pytest.mark.parametrize(
    ("variant", "moves", "move", "reason"),
    [
        ("duo", "", "a1", r"a1 is illegal for purple: .* start cell \(e10, j5\)"),
        ("duo", "e10", "a1", r"orange: .* start cell \(j5\)"),
        ("duo", "e10", "e10", "e10 is already occupied by purple"),
        ("duo", "e10 j5", "f11", "purple has already played piece 1"),
        ("duo", "e10 j5", "f10,f11", "f10 touches its own colour along an edge"),
        ("duo", "e10 j5", "a1,a2", "must touch its own colour at a corner"),
        ("junior", "e10 j5 f11 k6", "g12", "already played piece 1"),
        ("trigon", "r15 r4 j12 j7", "s15,t15", "s15 touches its own colour along an edge"),
        ("3d", "", "a1:2,b1:2", "gap beneath a1:2"),
        ("3d", "", "a1:1,a1:2,b1:2", "gap beneath b1:2"),
        ("3d", "a1:1,b1:1", "a1:2,b1:2", "must stand on the ground"),
        ("3d", "a1:1,b1:1", "c2:1,d2:1", "share a face with an earlier piece"),
        (
            "3d",
            "a1:1,b1:1 c1:1,d1:1 a2:1,b2:1 c2:1,d2:1",
            "a4:1,b4:1,c4:1",
            "share a face with its own colour",
        ),
    ],
)
def test_an_illegal_move_names_the_broken_rule_and_changes_nothing(variant, moves, move, reason):
    game = played(moves, variant)
    before = game.state.tobytes()
    with pytest.raises(IllegalMoveError, match=reason):
        game.play(game.parse(move))
    assert game.state.tobytes() == before


@pytest.mark.parametrize(
    ("action", "reason"),
    [
        (-1, "out of range: actions are 0 to 17835"),
        (17836, "out of range"),
        (2**70, "out of range"),
        (17835, "does not lie on the board"),
        (60.0, "an action is an integer"),
        (True, "an action is an integer"),
        (None, "an action is an integer"),
        (np.array([60, 61]), "an action is an integer"),
        ("e10", r"parse\(\) turns notation into one"),
    ],
)
def test_what_is_no_placement_is_refused(action, reason):
    game = Game("duo")
    with pytest.raises(IllegalMoveError, match=reason):
        game.play(action)
    assert game.key == Game("duo").key


@pytest.mark.parametrize("kind", [int, np.int32, np.uint64, np.array])
def test_any_integer_is_an_action(kind):
    game = Game("duo")
    game.play(kind(game.parse("e10")))
    assert game.moves == [(0, "e10")]
    assert type(game.history[0]) is int


def test_a_finished_game_has_no_turn_and_takes_no_move(any_rules, random_positions):
    game = random_positions(any_rules)[-1]
    assert (game.color, game.player, game.is_over) == (None, None, True)
    assert len(game.legal_actions()) == game.action_mask().sum() == 0
    assert game.playouts(2).scores.tolist() == [game.scores.tolist()] * 2
    with pytest.raises(IllegalMoveError, match="the game is over"):
        game.play(0)


@pytest.mark.parametrize(
    ("name", "players"),
    [
        ("classic", [0, 1, 2, 3] * 4),
        ("classic-teams", [0, 1, 2, 3] * 4),
        ("classic-2", [0, 1] * 8),
        ("classic-3-shared", [0, 1, 2, 0, 0, 1, 2, 1, 0, 1, 2, 2, 0, 1, 2, 0]),
        ("classic-3-neutral", [0, 1, 2, None] * 4),
        ("classic-3-owned", [0, 1, 2, 1] * 4),
        ("trigon-2", [0, 1] * 8),
        ("trigon-3", [0, 1, 2] * 4),
    ],
)
def test_who_moves_each_colour(named_rules, random_positions, name, players):
    games = random_positions(named_rules(name))
    assert [game.player for game in games[: len(players)]] == players


@pytest.mark.parametrize(
    ("options", "scores", "winners"),
    [
        ({}, [1, 2, 3, 5], [3]),
        ({"teams": True}, [4, 7, 4, 7], [1, 3]),
        ({"players": 2}, [4, 7], [1]),
        ({"players": 3}, [1, 2, 3], [2]),
        ({"players": 3, "fourth_color": "neutral"}, [1, 2, 3], [2]),
        ({"players": 3, "fourth_color": "owned"}, [1, 3.5, 3], [1]),
    ],
)
def test_whose_score_each_colour_counts_for(options, scores, winners):
    game = played("a20 t20,t19 t1,t2,t3 a1,a2,a3,a4,a5", "classic", **options)
    assert game.color_scores.tolist() == [1, 2, 3, 5]
    assert (game.scores.tolist(), game.winners) == (scores, winners)


@pytest.mark.parametrize(
    ("bonus", "scores", "winners"),
    [((15, 20), [18, 23], [1]), ((20, 15), [23, 18], [0]), (None, [3, 3], [0, 1])],
)
def test_the_bonus_depends_on_the_last_piece(bonus, scores, winners):
    game = played("a7 g1,f1 b6,c6 e2", custom(7, pieces=2), bonus=bonus)
    assert game.is_over
    assert (game.scores.tolist(), game.winners) == (scores, winners)


def test_a_skipped_colour_stays_out_in_3d_even_when_a_move_opens():
    moves = """
        e1:1,f1:1,e2:1,e3:1 b3:1,c3:1,d3:1,d4:1 c1:1,c2:1,d2:1,c2:2 d5:1,e5:1,d6:1,e5:2 d2:2,e2:2
        c3:2,d3:2,e3:2 a1:1,b1:1,a2:1,a2:2 e6:1,f6:1,e7:1,e7:2 f3:1,f4:1,f3:2 e4:1,e4:2,f4:2
        b2:1,b2:2,b3:2,b3:3 b4:1,c4:1,c5:1 f2:1,g2:1,h2:1,g2:2 d4:2,c5:2,d5:2,c5:3 b4:2,c4:2,b4:3
        d6:2,e6:2,d6:3,d6:4 e3:3,f3:3,e4:3,f4:3 d5:3,c5:4,d5:4,c5:5 c4:3,d4:3 d7:1,d8:1
        e5:3,d4:4,e4:4,e5:4 g4:1,g4:2,g4:3,g4:4 e8:1,d8:2,e8:2,d8:3 f5:1,f5:2,f5:3,f5:4 g3:1,g3:2
        e6:3,e6:4,e6:5 d5:5,e5:5,f5:5 e8:3,d8:4,e8:4,e8:5 c6:1,c6:2,c6:3,c6:4
    """
    game = played(moves, "3d", board="steps")
    afresh = Game.from_setup(game.moves, game.color, variant=game.rules)
    assert np.array_equal(afresh.board, game.board)
    assert len(afresh.legal_actions("blue")) > len(game.legal_actions("blue")) == 0
    assert afresh.key != game.key
    assert not np.array_equal(afresh.observe(), game.observe())


def test_arrays_are_read_only_or_the_callers():
    game = Game("duo")
    board, hands, legal = game.board, game.hands, game.legal_actions()
    assert (board.flags.writeable, hands.flags.writeable) == (False, False)
    first = legal[0]
    legal[:] = game.color_scores[:] = game.observe()[:] = 7
    assert game.legal_actions()[0] == first
    assert not game.color_scores.any()
    game.play(first)
    assert (board == -1).all()
    assert hands.all()


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("legal_actions", [2], "color must be an integer from 0 to 1"),
        ("legal_actions", [-1], "color must be an integer from 0 to 1"),
        ("legal_actions", ["blue"], "choose from 'purple', 'orange'"),
        ("observe", [2], "player must be an integer from 0 to 1"),
        ("notation", [17835], "does not lie on the board"),
        ("playouts", [-1], "games must be an integer of at least 0"),
        ("playouts", [1, -1], "seed must be"),
        ("playouts", [1, 0, 0], "threads must be"),
        ("describe", [60], "moves=60 is not allowed; choose from 'some', 'all', 'none'"),
    ],
)
def test_bad_arguments_are_named(method, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(Game("duo"), method)(*arguments)
