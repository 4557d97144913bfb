"""`blokus solve` and `blokus puzzles`."""

import json

import pytest

from blokus_agents import puzzles
from blokus_agents.ratings import TASKS
from blokus_env import Game, save_record


def test_solve_gives_every_margin_and_a_line_that_reaches_the_best(blokus):
    flags = "solve", "--variant", "custom:size=5", "--start", "fixed"
    solved, game = json.loads(blokus(*flags, "--json")[1]), Game("custom:size=5", start="fixed")
    assert sorted(each["action"] for each in solved["moves"]) == game.legal_actions().tolist()
    for each in solved["line"]:
        assert game.rules.color_names[game.color] == each["color"]
        game.play(game.parse(each["move"]))
    assert game.is_over
    assert game.scores[0] - game.scores[1] == solved["margin"] == 1
    assert f"\n   +1  {solved['line'][0]['move']}\n" in blokus(*flags)[1]


def test_solve_takes_a_position_from_a_record(blokus, tmp_path):
    game, margins = TASKS["duo-v1"].endgames()[0]
    path, move = tmp_path / "game.blksgf", len(game.history)
    while not game.is_over:
        game.play(game.legal_actions()[0])
    save_record(game, path)
    solved = json.loads(blokus("solve", path, "--move", move, "--json")[1])
    assert {each["action"]: each["margin"] for each in solved["moves"]} == margins
    assert "give an earlier --move" in blokus("solve", path)[2]
    assert "its own game" in blokus("solve", path, "--variant", "duo")[2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("solve", "give a record"),
        ("solve --variant classic", "two sides"),
        ("solve --variant duo --positions 1000", "more than 1,000 positions"),
        ("puzzles fit --out .", "is a folder"),
    ],
)
def test_refusals(blokus, arguments, message):
    status, out, errors = blokus(*arguments.split())
    assert (status, out) == (1, "")
    assert message in errors


def test_puzzles_writes_a_line_for_each(blokus, tmp_path):
    path = tmp_path / "new" / "puzzles.jsonl"
    assert blokus("puzzles", "endgame", "--count", 3, "--seed", 2, "--out", path) == (0, "", "")
    assert list(map(json.loads, path.read_text().splitlines())) == puzzles("endgame", 3, seed=2)
    out = blokus("puzzles", "fit", "--count", 1, "--variant", "duo", "--difficulty", 5)[1]
    assert [json.loads(out)] == puzzles("fit", 1, "duo", difficulty=5)
