import numpy as np
import pytest

from blokus_env import Game, Record, RecordError, get_rules, load_record
from blokus_env.records import codes, load_examples, read_record, to_codes

OPENING = "66r0\n99r0\n69l2\n"
MOVES = [(0, "g8,f9,g9,e10,f10"), (1, "j5,i6,j6,h7,i7"), (0, "f6,g6,h6,e7,f7")]


def test_a_log_is_a_record_of_duo(tmp_path):
    (tmp_path / "game1.txt").write_text(OPENING)
    game = load_record(tmp_path / "game1.txt").game()
    assert (game.moves, game.rules) == (MOVES, get_rules("duo"))
    assert to_codes(game) == OPENING
    assert read_record("56t2").game().moves == [(0, "e8,d9,e9,e10,f10")]


@pytest.mark.parametrize(
    ("turn", "cells"),
    list(enumerate(["e11 e9 d9", "e11 e9 f9", "f10 d10 d11", "d10 f10 f11"]))
    + list(enumerate(["e9 e11 f11", "e9 e11 d11", "d10 f10 f9", "f10 d10 d9"], 4)),
)
def test_the_last_digit_turns_the_piece(turn, cells):
    game = read_record(f"55f{turn}").game()
    assert game.history == [game.parse(f"e10 {cells}")]


def test_either_start_may_come_first():
    assert read_record("aaa0 55a0").game().moves == [(0, "j5"), (1, "e10")]


def test_every_placement_has_a_code_that_reads_back():
    game = Game("duo")
    actions = np.flatnonzero(game.rules.actions.fits)[::7].tolist()
    assert [game.parse(codes._move(codes._code(game.notation(a)))) for a in actions] == actions


@pytest.mark.parametrize("nothing", ["", "0000\n", "----\n"])
def test_a_whole_game_reads_back_with_its_passes_or_without(random_positions, nothing):
    game = random_positions(get_rules("duo"), 1)[-1]
    colors = [color for color, _ in game.moves]
    twice = [a == b for a, b in zip([1, *colors], colors, strict=False)]
    assert any(twice)
    lines = to_codes(game).splitlines(keepends=True)
    log = "".join(nothing * passed + line for passed, line in zip(twice, lines, strict=True))
    assert read_record(log + nothing * 2).game().moves == game.moves
    assert read_record(log + "65\n60\n").game().moves == game.moves
    with pytest.raises(RecordError, match="already over"):
        read_record(log + "11a0")


@pytest.mark.parametrize(
    "log",
    [
        OPENING.upper(),
        OPENING.replace("\n", "\r\n").encode("utf-16"),
        OPENING.encode("utf-8-sig"),
        "66r0 99r0,\t69l2",
        '"66r0";\n\n "99r0";\n"69l2";\x1a',
        f"Final, game 2\n----------\n\n{OPENING}\nPlayer 1 won (20 to 21)\n",
        "66r0  # not 56t2\n# then\n99r0\n69l2",
        "Player 1:66r0\nPlayer 2:99r0\nPlayer 1:69l2\n",
        "Time: 10ms\nAda: 66r0\nBen: 99r0\nAda: 69l2\nAda: 65\nUsed: 12s",
        "66r0/99r0/69l2",
        "Played 2014/05/01, in logs/55a0\n66r0 / 99r0 / 69l2 /\n65/60",
        "66r0/99r0/\n69l2",
        "game 1: 66r0/99r0/69l2 (15-10)",
        'id,moves,score\n1,"66r0/99r0/69l2",15',
        "1. 66r0 99r0\n2. 69l2",
        "move,code\n1,66r0\n2,99r0\n3,69l2",
        "12:00:01 66r0\n12:00:02 99r0\n12:00:04 69l2",
        f"2014\ngame1\n----\n{OPENING}65-60\n2014\n",
    ],
    ids=repr,
)
def test_logs_as_people_keep_them_give_the_same_game(log):
    assert read_record(log).game().moves == MOVES


@pytest.mark.parametrize(
    ("log", "line", "move", "reason"),
    [
        ("66z0\n99r0\n", 1, "66z0", "no code"),
        ("66r0\noops\n99r0\n", 2, "oops", "no code"),
        ("66r0\n99r0\n69", 3, "69", "no code"),
        ("66r0\n99r0\n6912", 3, "6912", "no code"),
        ("Player 1:66z0\nPlayer 2:99r0", 1, "66z0", "no code"),
        ("Player 1:66r0\nPlayer 2:99r", 2, "99r", "no code"),
        ("Player 1:66r0\nPlayer 2:0000", 2, "0000", "orange may not pass"),
        ("66r0 x: 99r0\n69l2", 1, "x:", "no code"),
        ("66r0/99z0/69l2", 1, "99z0", "no code"),
        ("66z0/99r0", 1, "66z0", "no code"),
        ("66r0/99r0/69", 1, "69", "no code"),
        ("66r0/----/69l2", 1, "----", "orange may not pass"),
        ("66r0\n\n11u0", 3, "11u0", "off the board"),
        ("66r0\n66r0", 2, "66r0", "already occupied"),
        ("66r0\n0000\n69l2", 2, "0000", "orange may not pass"),
    ],
)
def test_a_bad_log_names_the_line_and_the_code(log, line, move, reason):
    with pytest.raises(RecordError, match=reason) as caught:
        read_record(log)
    assert (caught.value.line, caught.value.move) == (line, move)


@pytest.fixture(scope="module")
def games(random_positions):
    return [random_positions(get_rules("duo"), seed)[-1] for seed in range(3)]


def histories(examples):
    return [examples.actions[examples.games == n].tolist() for n in range(len(examples.files))]


@pytest.mark.parametrize("joint", ["/", " ", ","])
def test_a_log_may_have_a_game_on_each_line(games, tmp_path, monkeypatch, joint):
    monkeypatch.setattr(codes, "MAX_LENGTH", 200)  # which is for each game
    lines = [to_codes(game).replace("\n", joint) + "----" for game in games]
    (tmp_path / "all.txt").write_text("Round 1\n" + "\n\n".join(lines))
    examples = load_examples(tmp_path)
    assert (histories(examples), examples.skipped) == ([game.history for game in games], {})
    with pytest.raises(RecordError, match="line 4: a second record starts here"):
        load_record(tmp_path / "all.txt")


@pytest.mark.parametrize("place", [0, 1, 5])
def test_a_bad_line_costs_only_its_own_game(games, tmp_path, place):
    lines = [to_codes(game).split() for game in games]
    lines[1][place] = "11z0"
    (tmp_path / "all.txt").write_text("\n".join(map("/".join, lines)))
    with pytest.warns(UserWarning, match=f"game 2: line 2, move {place + 1}, 11z0"):
        examples = load_examples(tmp_path, on_error="skip")
    assert histories(examples) == [games[0].history, games[2].history]


def test_joined_codes_in_another_kind_of_file_are_listed(games, tmp_path):
    for name in ("game.txt", "game.csv"):
        (tmp_path / name).write_text("/".join(to_codes(games[0]).split()))
    with pytest.warns(UserWarning, match="it seems to hold moves"):
        examples = load_examples(tmp_path)
    assert (histories(examples), [*examples.skipped]) == (
        [games[0].history],
        [tmp_path / "game.csv"],
    )


def test_codes_in_a_comment_do_not_make_a_log():
    assert read_record(f"(;GM[Blokus]C[\n{OPENING}])").rules.variant == "classic"


def test_what_codes_cannot_say_is_refused():
    with pytest.raises(ValueError, match="are for Duo"):
        to_codes(Game("junior"))
    for placements, to_move in [({0: ["a1"]}, 0), ({}, 1)]:
        with pytest.raises(ValueError, match="set-up"):
            to_codes(Game.from_setup(placements, to_move, variant="duo"))
    with pytest.raises(TypeError, match=r"record\.game\(\)"):
        to_codes(Record.from_game(Game("duo")))
