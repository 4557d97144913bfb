import re

import numpy as np
import pytest

from blokus_env import Game, custom


def test_a_description_offers_legal_moves_of_every_playable_piece(any_rules, random_positions):
    games = random_positions(any_rules)
    game = games[len(games) // 2]
    offers = re.findall(r"^  \S+ \((\d+)\): (.*)$", game.describe(), re.MULTILINE)
    assert sum(int(count) for count, _ in offers) == len(game.legal_actions())
    assert all(game.action_mask()[game.parse(m)] for _, moves in offers for m in moves.split())
    assert games[-1].describe().endswith("The game is over.")


@pytest.mark.parametrize("name", ["duo", "trigon-4", "3d-tower-2"])
def test_a_description_lists_all_the_legal_moves_or_none(name, named_rules, random_positions):
    game = random_positions(named_rules(name))[4]
    some, every, none = game.describe(), game.describe(moves="all"), game.describe(moves="none")
    listed = " ".join(re.findall(r"^  \S+ \(\d+\): (.*)$", every, re.MULTILINE)).split()
    assert sorted(map(game.parse, listed)) == game.legal_actions().tolist()
    assert len(none) < len(some) < len(every)
    assert none.endswith("A move is the cells that it covers.")
    assert some.startswith(none)
    assert every.startswith(none)


def test_a_description_has_the_board_the_open_starts_and_the_bonus():
    game = Game(custom(3, pieces=3), bonus=(15, 20))
    game.play(game.parse("a3,b3"))
    text = game.describe()
    assert "   a b c\n 3 @ @ .\n 2 . . .\n 1 . . .\n" in text
    assert "score 2; in hand: 1 I3 V3\n" in text
    assert "score 0; in hand: 1 2 I3 V3; start cells: c1\n" in text
    assert "plus 15 for placing every piece, or 20" in text


def test_each_piece_can_be_rebuilt_from_its_drawing(any_rules):
    lattice = any_rules.geometry.lattice
    drawn = dict(re.findall(r"^Piece (\S+):\n((?: .*\n)+)", Game(any_rules).describe("none"), re.M))
    assert tuple(drawn) == any_rules.piece_names
    for piece in any_rules.pieces:
        marks = {
            (level, row, column): mark
            for row, line in enumerate(drawn[piece.name].splitlines())
            for level, part in enumerate(line.split("|"))
            for column, mark in enumerate(part[1::2])
            if mark in "#^v"
        }
        cells = np.array(list(marks))[:, -len(any_rules.geometry.shape) :]
        if lattice.kind == "triangle":
            shifts = {("^v".index(mark) - sum(cell)) % 2 for cell, mark in marks.items()}
            cells[:, 1] += shifts.pop()
            assert not shifts
        assert lattice.orientations(cells) == piece.orientations


def test_the_drawn_board_is_the_board_in_marks_that_name_no_piece(any_rules, random_positions):
    game = random_positions(any_rules)[-2]
    text = game.describe("none")
    rows = "".join(re.findall(r"^[ \d]\d(?= |$)(.*)", text, re.M)).replace(" ", "")
    marks = re.findall(r"^\w+ \((.)\).*: score", text, re.M)
    colors = [marks.index(mark) if mark in marks else -1 for mark in rows]
    assert colors == game.board[game.board != -2].tolist()
    assert not any(mark.isalnum() for mark in marks)
    assert "Passing is not allowed" in text
    assert "may be turned" in text
