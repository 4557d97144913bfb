import numpy as np
import pytest

from blokus_env import get_rules


def test_an_action_is_its_place_in_the_action_shape(any_rules):
    rules, rng = any_rules, np.random.default_rng(0)
    for action in rng.integers(rules.num_actions, size=20):
        piece, orientation, position = rules.decode(action)
        earlier = sum(len(each.orientations) for each in rules.pieces[:piece])
        assert np.unravel_index(action, rules.action_shape) == (earlier + orientation, *position)
        assert rules.encode(piece, orientation, position) == action
        assert rules.encode(rules.piece_names[piece], orientation, np.array(position)) == action


def test_notation_round_trips_and_the_position_is_the_lowest_corner(any_rules):
    actions, rng = any_rules.actions, np.random.default_rng(0)
    for action in rng.choice(np.flatnonzero(actions.fits), 20):
        cells = actions.notation(action).upper().split(",")
        assert actions.parse(" , ".join(rng.permutation(cells))) == action
        assert tuple(np.min(actions.cells(action), 0)) == actions.decode(action).position


@pytest.mark.parametrize("name", ["junior", "trigon-3", "3d-steps-4", "oblong"])
def test_no_two_actions_cover_the_same_cells(named_rules, name):
    actions = named_rules(name).actions
    assert len({row.tobytes() for row in actions.covers[actions.fits]}) == actions.placements
    assert (actions.covers[~actions.fits] == -1).all()


@pytest.mark.parametrize(
    ("variant", "move", "canonical"),
    [
        ("classic", " A20 b19,a19 ,\tC18,b18\n", "b18,c18,a19,b19,a20"),
        ("trigon", "AA1,z1", "z1,aa1"),
        ("3d", "C2:2, d2 : 1, c2:1", "c2:1,d2:1,c2:2"),
    ],
)
def test_notation_is_canonical(variant, move, canonical):
    actions = get_rules(variant).actions
    assert actions.notation(actions.parse(move)) == canonical


def test_rows_count_from_the_top_in_actions_and_from_the_bottom_in_notation():
    rules = get_rules()
    assert rules.actions.notation(rules.encode("1", 0, (0, 8))) == "i20"


@pytest.mark.parametrize(
    ("variant", "move", "message"),
    [
        ("duo", "", "not a list of cells"),
        ("duo", "pass", "not a list of cells"),
        ("duo", "a1;b1", "not a list of cells"),
        ("duo", 5, "a move is text"),
        ("duo", "o1", "o1 is off the board"),
        ("duo", "a0", "a0 is off the board"),
        ("duo", "a15", "a15 is off the board"),
        ("duo", "a1,a1", "a1 is named twice"),
        ("duo", "a1,c1", "no piece has the shape of a1,c1"),
        ("duo", "a1:1", "this board is flat"),
        ("junior", "a2,b1,b2,b3,c2", "no piece has the shape"),
        ("trigon", "a1", "a1 is off the board"),
        ("trigon", "i1,i2,k2", "no piece has the shape"),
        ("3d", "a1,b1", "a1 needs a level"),
        ("3d", "a1:0,a1:1", "a1:0 is off the board"),
    ],
)
def test_text_that_is_no_move_is_refused(variant, move, message):
    with pytest.raises(ValueError, match=message):
        get_rules(variant).actions.parse(move)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((21, 0, (0, 0)), "piece must be an integer from 0 to 20"),
        (("Q", 0, (0, 0)), "piece='Q' is not allowed"),
        (("X", 1, (0, 0)), "orientation must be an integer from 0 to 0"),
        ((0, 0, (0, 14)), "column must be an integer from 0 to 13"),
        ((0, 0, (-1, 0)), "row must be"),
        ((0, 0, 5), r"a position is \(row, column\)"),
    ],
)
def test_encode_refuses_what_is_no_action(arguments, message):
    with pytest.raises(ValueError, match=message):
        get_rules("duo").encode(*arguments)


def test_shared_tables_are_read_only():
    rules = get_rules("junior")
    for table in rules.covers, rules.borders, rules.touches, rules.symmetries[1].action_map:
        assert not table.flags.writeable
