import codecs
import json
import os
import re
from pathlib import Path

import pytest

from blokus_env import Game, load_record
from blokus_env.records import Node, read_record, write_record


def test_saved_games_end_on_the_recorded_moves_and_scores(saved_file):
    lines = (saved_file.parents[1] / "games" / f"{saved_file.stem}.jsonl").read_text().splitlines()
    recorded = json.loads(lines[-1])
    game = load_record(saved_file).game()
    assert game.is_over
    assert game.moves == [(color, move) for color, move, *_ in recorded["plies"]]
    assert game.color_scores.tolist() == recorded["color_scores"]
    assert game.rules is Game(**recorded["options"]).rules


@pytest.mark.skipif("BLOKUS_BOOKS" not in os.environ, reason="BLOKUS_BOOKS names no folder")
def test_every_variation_of_pentobis_books_is_legal():
    books = sorted(Path(os.environ["BLOKUS_BOOKS"]).glob("*.blksgf"))
    assert books
    for book in books:
        record = load_record(book)
        played = [game for _, game in record.positions(variations=True) if game.history]
        assert len(played) == len(re.findall(r";[BW1-4]\[", book.read_text()))
        assert (
            record.rules.options["start"]
            == Game(record.rules, start="fixed").rules.options["start"]
        )
        assert read_record(write_record(record)) == record


def test_the_tree_holds_names_comments_and_variations(annotated):
    record = read_record(annotated)
    assert record.names == ["Zoë", "René"]
    assert record.comment == "a café\ngame"
    assert record.root.properties["ZZ"] == ["one", "t]wo"]
    usual, other = record.root.children[0].children
    assert usual.comment == "usual"
    assert record.game().moves[1:] == [(1, "j4,k4,l4,i5,j5"), (0, "g6,f7,g7,h7,f8")]
    assert record.game(other).moves[1:] == [(1, "j5")]
    assert [len(game.history) for _, game in record.positions()] == [0, 1, 2, 3]
    assert [node for node, _ in record.positions(variations=True)] == list(record.root.walk())
    with pytest.raises(ValueError, match="not part of this record"):
        record.game(Node())


def test_games_handed_out_are_the_callers_to_change():
    record = read_record("(;GM[Blokus Duo];B[e10];C[wait];W[j5])")
    for _, game in record.positions():
        game.play(game.legal_actions()[-1])
    assert game.moves[:2] == record.game().moves == [(0, "e10"), (1, "j5")]


AS_SAVED = {
    "utf-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16, big end": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "latin-1, undeclared": lambda text: text.replace("CA[UTF-8]", "").encode("latin-1"),
    "latin-1, declared": lambda text: text.replace("UTF-8", "ISO-8859-1").encode("latin-1"),
    "latin-1, said to be utf-8": lambda text: text.encode("latin-1"),
    "utf-8, said to be latin-1": lambda text: text.replace("UTF-8", "ISO-8859-1").encode(),
    "mac roman, declared": lambda text: text.replace("UTF-8", "macintosh").encode("mac-roman"),
    "a codec that is no charset": lambda text: text.replace("UTF-8", "zlib").encode("latin-1"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r"),
    "a mark left in the text": lambda text: "\ufeff" + text,
    "a title": lambda text: "Final (round 2; board [1]) (;-)\n\n" + text,
    "a signature": lambda text: text + "\n-- \nSent from my phone :)\x1a",
    "a fence": lambda text: f"```sgf\n{text}```",
    "capital cells": lambda text: re.sub(r"[a-n]\d+", lambda cell: cell[0].upper(), text),
    "capital game": lambda text: text.replace("Blokus Duo", " BLOKUS  DUO "),
    "small names": lambda text: re.sub(r"[A-Z]+\[", lambda name: name[0].lower(), text),
    "spaces": lambda text: re.sub(r"([A-Z]+)\[", r" \1\t[", text).replace(",", " ,\u00a0"),
    "cells in any order": lambda text: text.replace("e9,d10,e10,f10,e11", "e11 e9 f10 d10 e10"),
    "lists of points": lambda text: text.replace("g6,f7,g7,h7,f8", "g6][f7][g7][h7][f8"),
    "old colours": lambda text: text.replace(";B[", ";BLUE[").replace(";W[", ";GREEN["),
    "numbered colours": lambda text: text.replace(";B[", ";1[").replace("AW[", "A2["),
    "a soft line break": lambda text: text.replace("usual", "us\\\nual"),
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_files_as_people_keep_them_give_the_same_record(annotated, form):
    record = read_record(AS_SAVED[form](annotated))
    assert record == read_record(annotated)
    assert record.names == ["Zoë", "René"]


def test_windows_quotes_are_read_as_such():
    assert read_record(b"(;GM[Blokus]C[\x93hi\x94])").comment == "\u201chi\u201d"


def test_the_oldest_files_name_four_colours_and_list_points():
    text = "(;GM[Blokus];BLUE[a20][b20];YELLOW[t20];RED[t1];GREEN[a1][a2])"
    expected = [(0, "a20,b20"), (1, "t20"), (2, "t1"), (3, "a1,a2")]
    assert read_record(text).game().moves == expected
    assert ";1[a20,b20]\n;2[t20]" in write_record(read_record(text))


def test_starts_are_fixed_unless_a_first_move_shows_otherwise():
    assert read_record("(;GM[Blokus];1[a20])").rules.options["start"] == "fixed"
    record = read_record("(;GM[Blokus];1[a1];2[a20])")
    assert record.rules.options["start"] == "any"
    assert read_record(write_record(record)).game().moves == [(0, "a1"), (1, "a20")]


def test_a_set_up_may_come_at_any_node(annotated):
    record = read_record(annotated)
    game = record.game(list(record.root.walk())[-1])
    assert game.setup == [(0, "e9,d10,e10,f10,e11"), (1, "a1,b1")]
    assert game.moves == [(1, "c2")]


def test_after_a_set_up_without_a_turn_any_colour_may_move():
    game = read_record("(;GM[Blokus Duo]AB[e10];W[j5];B[f11,g11])").game()
    assert game.first_color == 1
    assert game.moves == [(1, "j5"), (0, "f11,g11")]


def test_naming_the_colour_whose_turn_it_is_keeps_the_history():
    assert len(read_record("(;GM[Blokus Duo];B[e10];PL[W];W[j5])").game().moves) == 2
    assert read_record("(;GM[Blokus Duo];B[e10];PL[B])").game().color == 0


def test_a_piece_can_be_moved_or_given_away_in_one_node():
    game = read_record("(;GM[Blokus Duo];B[e10];W[j5];AB[a1]AW[e10]AE[e10][j5])").game()
    assert game.setup == [(0, "a1"), (1, "e10")]


def test_stacked_pieces_may_be_listed_from_the_top():
    game = read_record("(;GM[Blokus 3D]A1[a1:2,b1:2]A2[a1:1,b1:1])").game()
    assert game.setup == [(1, "a1:1,b1:1"), (0, "a1:2,b1:2")]


def test_a_blocked_colour_may_pass(saved_folder):
    text = (saved_folder / "duo.blksgf").read_text()
    assert (
        read_record(text.replace(")", ";B[];W[pass])")).game().key == read_record(text).game().key
    )
