"""The replies here were written by a model, after the forms that chat models use."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blokus_env import Game, custom
from blokus_env.chat import MAX_REPLY, read_move

CHOSEN = [
    "e10,f10,g10",
    "E10, F10, G10.",
    "Move: e10,f10,g10",
    "move:g10 f10 e10",
    "Move: `e10`, `f10`, `g10`",
    "**Move:** e10, f10 and g10",
    "**Move**: **e10**, **f10**, and **g10**!",
    "### Final move:\n\ne10; f10; g10\r\n",
    "Move: [e10, f10, g10]",
    "Move: ('e10', 'f10', 'g10')",
    "Move: e10,\nf10,\ng10",
    "Move:\n- e10\n- f10\n- g10",
    "Move:\n```\ne10,f10,g10\n```",
    "```text\nMove: e10,f10,g10\n```",
    '{"move": ["f10","e10","g10"]}',
    '{"reason": "not j5", "move": "e10,f10,g10"}',
    '{"move": "e10,f10,g10", "reason": "it will remove h3"}',
    '```json\n{\n "piece": "I3",\n "cells": [\n  "e10",\n  "f10",\n  "g10"\n ]\n}\n```',
    '{"move": {"piece": "I3", "cells": ["e10", "f10", "g10"]}}',
    r"So the answer is $\boxed{e10,f10,g10}$.",
    r"\[ \boxed{\text{e10, f10, g10}} \]",
    "<move>e10,f10,g10</move>",
    "<answer>\nMove: e10,f10,g10\n</answer>",
    "<think>Move: j5</think><answer>e10 f10 g10</answer>",
    "Perhaps Move: j5, or j5,j6.</think>\ne10,f10,g10",
    "Move: I3 e10,f10,g10",
    "Move: I3 e10 f10 g10",
    "Move: I3: e10,f10,g10",
    "Move: I3 (e10, f10, g10)",
    "Move: place the I3 piece at e10, f10, g10",
    "Move: e10,f10,g10 (I3)",
    "Move: e10,f10,g10 with piece I3",
    "Piece: I3\nMove: e10,f10,g10",
    "Move：ｅ10，f10，g10",  # noqa: RUF001
    "I'll play e10, f10 and g10.",
    "j5 is tempting, and so is j5,j6. My move is e10,f10,g10.",
    "j5 is tempting.\n\n**e10,f10,g10**",
    "A long piece it is Move: e10,f10,g10 \u2705<|im_end|>",
    "**Final answer**\n\nThe move is e10,f10,g10.",
    "<final_answer>e10,f10,g10</final_answer>",
    "Here is my move: e10,f10,g10",
    "Move: j5\nWait, a longer piece is better.\nMove: e10,f10,g10",
    "Move: e10,f10,g10\nThis covers e10, and will remove h3 from orange's reach.",
    "Move: e10,f10,g10, which will remove h3",
    "Move: e10,f10,g10\nOrange's best move: h3",
    "Move: e10,f10,g10\nFinal answer: g10,f10,e10. Good luck!",
]
# Each holds a legal move that a careless reader would play.
REFUSED = [
    "",
    "This will remove j5",
    "I could play e10,f10 or j5,j6.",
    "I play e10. Then orange has too much room. Let me think again",
    "Do not play e10,f10",
    "Orange threatens:\nj5,j6",
    "Candidates\n- e10,f10\n- j5,j6",
    "Options:\n1. e10,f10\n2. j5,j6",
    "e10,f10\nj5,j6",
    "Orange's move: j5",
    "Candidate move: j5",
    "<think>Move: e10,f10",
    "<think>Move: e10,f10</think>I resign.",
    "Move: e10,f10\nMove: pass",
    "Move: e10,f10\nMove: j5,j6",
    "A:\nMove: e10,f10\nB:\nMove: j5,j6\nI prefer the first.",
    "Move: e10,f10 or j5,j6",
    "Move: e10,f10\nOn reflection j5,j6 is stronger.",
    "Move: e10,f10\nWait, that is a mistake.",
    "Move: j5\nHmm, no. I need something bigger.",
    "Bad idea, move: j5. Let me think more",
    "Move: e10,f10\nMove: j5,j6\nMove: j5,j6",
    "Candidate Move: j5",
    "Move: e10,f10?",
    "Move: e10,f10,",
    "Move: e10,f10,g",
    "Move: e10, f10, ...",
    "Move: e10,f10 and",
    '{"move": ["e10", "f10"',
    r"\boxed{e10}, \boxed{f10}",
    r"\boxed{f10} and \boxed{e10}",
    "Move: e10-g10",
    "Move: e10 to g10",
    "Move: e10 through g10",
    "Move: e10 -> f10 -> g10",
    "Move: e10 + f10",
    "Move: e10/f10",
    "Move: (e10), (f10)",
    "Move: e10 (the start), f10",
    "Move: e10. f10. g10",
    "Move: e10,f10\ng10",
    "Move: e10,f10 and g10 is next",
    "Move: e10\nIt also covers f10.",
    "Move: e10, f 10",
    "Move: e10, \u044411",
    "Move: e10 horizontally",
    "Move: I3 at e10",
    "Move: F at e10",
    "Move: e10 (I3)",
    "Move: e10 using the X piece",
    "Piece: L4\nMove: e10",
    '{"move": "e10", "piece": "L4"}',
    "Move: L4 e10,f10,g10,h10",
    "Move: ~~e10~~ j5",
]


@pytest.mark.parametrize("reply", CHOSEN)
def test_the_ways_in_which_models_write_a_move(reply):
    game = Game("duo")
    assert game.notation(read_move(game, reply)) == "e10,f10,g10"
    assert game.history == []


@pytest.mark.parametrize("reply", REFUSED)
def test_part_of_a_move_or_a_move_from_the_reasoning_is_never_played(reply):
    with pytest.raises(ValueError, match=r"\w+ \w+ \w+"):
        read_move(Game("duo"), reply)


@pytest.mark.parametrize(
    ("reply", "move"),
    [
        ("Move: i3,i4,i5,i6", "i3,i4,i5,i6"),
        ("Move: I3, I4, I5, I6", "i3,i4,i5,i6"),
        ("Move: i3 i4 i5 i6", "i3,i4,i5,i6"),
        ("Move: I3 i4,i5,i6", "i4,i5,i6"),
        ("Move: I3 I4,I5,I6", "i4,i5,i6"),
        ("Move: I3 i4 i5 i6", "i4,i5,i6"),
        ("Move: i4", "i4"),
        ("Move: i4\nIt will remove h3.", "i4"),
        ("Move: 1 at i4", "i4"),
        ("Move: I4", None),
    ],
)
def test_a_name_that_is_both_a_piece_and_a_cell(reply, move):
    game = Game(custom(12, starts="i4,a1"))
    if move is None:
        with pytest.raises(ValueError, match="cells"):
            read_move(game, reply)
    else:
        assert game.notation(read_move(game, reply)) == move


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("Move: a1", r"must cover a start cell \(e10, j5\)"),
        ("Move: e10,g10", "no piece has the shape of e10,g10"),
        ("Move: e10,z10", "z10 is off the board"),
        ("Move: V3 at e10", "e10 is piece 1, not piece V3; give every cell"),
        pytest.param("Move: e10" + " " * MAX_REPLY, "longer than 1,000,000", id="huge"),
    ],
)
def test_a_refusal_says_what_to_change(reply, reason):
    with pytest.raises(ValueError, match=reason):
        read_move(Game("duo"), reply)


def test_every_game_reads_its_own_notation(any_rules, random_positions):
    rng = np.random.default_rng(0)
    for game in random_positions(any_rules)[:-1:3]:
        action = rng.choice(game.legal_actions())
        move, piece = game.notation(action), any_rules.piece_names[any_rules.decode(action).piece]
        for reply in (move, f"Move: {move}", f"Move: {piece} {move}", f"Move: {piece} at {move}"):
            assert read_move(game, reply) == action, reply


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.text(" ,.;:\n-+/|()[]{}<>*`'\"&andor\\", max_size=5), st.sampled_from(["", ".", "]"]))
def test_no_separator_makes_it_play_half_a_move(between, end):
    game = Game("duo")
    try:
        action = read_move(game, f"Move: e10{between} f10{end}")
    except ValueError:
        return
    assert game.notation(action) == "e10,f10"


@pytest.mark.parametrize(
    "unit", [" ", "\n", "a1,", "Move:", "*", "\\text{", "- a1\n", "(", "a_", "_"]
)
def test_a_model_that_repeats_itself_to_the_limit_is_refused(unit):
    """A pattern that took quadratic time would not finish."""
    with pytest.raises(ValueError, match=r"^.{10,200}$"):
        read_move(Game("duo"), "Move: " + unit * (MAX_REPLY // 5 // len(unit)))
