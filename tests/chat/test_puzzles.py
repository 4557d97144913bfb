import json

import pytest

from blokus_agents import puzzle_reward, puzzles
from blokus_agents.ratings import TASKS
from blokus_agents.ratings import puzzles as module
from blokus_env import Game, custom
from blokus_env.chat import prompt

TINY = custom(5, pieces=3)


def position(row):
    game = Game(**json.loads(row["options"]))
    for move in row["history"]:
        game.play(game.parse(move))
    return game


def rewards(row, replies):
    """Called as TRL calls it."""
    columns = {name: [value] * len(replies) for name, value in row.items() if name != "prompt"}
    return puzzle_reward(completions=replies, prompts=[], trainer_state=None, **columns)


def minimax(game, player):
    if game.is_over:
        return game.scores[player] - game.scores[1 - player]
    values = [minimax(after(game, action), player) for action in game.legal_actions()]
    return max(values) if game.player == player else min(values)


def after(game, action):
    game = game.copy()
    game.play(action)
    return game


def test_an_endgame_pays_by_each_moves_true_margin():
    for row in puzzles("endgame", 12, TINY, difficulty=3):
        game = position(row)
        margins = [minimax(after(game, action), game.player) for action in game.legal_actions()]
        paid = rewards(row, [f"Move: {game.notation(action)}" for action in game.legal_actions()])
        assert row["margins"] == margins
        assert [reward == 1 for reward in paid] == [margin == max(margins) for margin in margins]
        assert paid.count(1) <= len(paid) / 2
        assert min(paid) == 0.1
        assert len(set(paid)) == len(set(margins))
        assert [r for _, r in sorted(zip(margins, paid, strict=True))] == sorted(paid)
        assert row["prompt"][0]["content"].startswith(game.describe("none"))
        assert rewards(row, [row["answer"], "", "Move: z9", row["history"][0]]) == [1, 0, 0, 0]


@pytest.mark.parametrize("name", ["duo", "classic-3-neutral", "trigon-3", "3d-steps-4"])
def test_a_fit_pays_for_the_named_piece_alone(name, named_rules):
    rules = named_rules(name)
    for row in puzzles("fit", 3, rules, difficulty=4):
        game = position(row)
        piece = rules.decode(game.parse(row["answer"])).piece
        task = f"Place piece {rules.piece_names[piece]} legally."
        assert row["prompt"] == [{"role": "user", "content": prompt(game, task=task)}]
        assert rules.pieces[piece].size == 4
        some = [game.parse(row["answer"]), *game.legal_actions()[::25]]
        replies = [[{"role": "assistant", "content": game.notation(action)}] for action in some]
        assert rewards(row, replies) == [1 if rules.decode(a).piece == piece else 0.1 for a in some]


@pytest.mark.parametrize("kind", ["endgame", "fit"])
def test_a_seed_decides_them_and_they_are_plain_json(kind):
    rows = puzzles(kind, 20, seed=1)
    assert json.loads(json.dumps(rows)) == rows
    assert puzzles(kind, 5, seed=1) == rows[:5] != puzzles(kind, 5, seed=2)


def test_a_higher_difficulty_leaves_more_of_the_game():
    easy, hard = (puzzles("endgame", 20, TINY, difficulty=depth) for depth in (2, 5))
    assert sum(len(row["history"]) for row in easy) > 1.5 * sum(len(row["history"]) for row in hard)


@pytest.mark.parametrize("task", ["small-v1", "duo-v1", "classic2-v1"])
def test_no_benchmark_position_or_mirror_of_one_becomes_a_puzzle(task, monkeypatch):
    rules, endgames = TASKS[task].rules, TASKS[task].endgames()
    options = rules.options | {"start": "any"}
    games = []
    for (game, _), symmetry in zip(endgames, rules.symmetries * 3, strict=False):
        moves = [(color, int(symmetry.action(game.parse(move)))) for color, move in game.moves]
        games.append(Game.from_setup(moves, game.color, **options))
    offered = ((game, module._Puzzle("", {0: 0.0})) for game in [*games, Game(rules)])
    monkeypatch.setattr(module, "_endgames", lambda *_: offered)
    monkeypatch.setattr(module, "_row", lambda game, _: game)
    assert puzzles("endgame", 1, **options)[0].board.max() < 0


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        (("opening", 1), {}, "choose from 'endgame', 'fit'"),
        (("endgame", 1, "classic"), {}, "two sides"),
        (("fit", 1), {"difficulty": 5}, "difficulty=5 is not allowed"),
        (("fit", 10**7), {}, "count must be"),
        (("fit", 50, custom(3, pieces=1)), {}, "gave only 2 such puzzles"),
        (("endgame", 1, TINY), {"difficulty": 9}, "gave only 0 such puzzles"),
        (("endgame", 1, "duo"), {"difficulty": 20}, "beyond the solver"),
    ],
)
def test_what_cannot_be_made_is_refused(arguments, keywords, message, monkeypatch):
    monkeypatch.setattr(module, "_POSITIONS", 1000)
    with pytest.raises(ValueError, match=message):
        puzzles(*arguments, **keywords)


def test_the_reward_refuses_rows_that_it_cannot_grade():
    (row,) = puzzles("fit", 1)
    with pytest.raises(ValueError, match="upgrade"):
        rewards(row | {"version": 2}, [""])
    with pytest.raises(ValueError, match="needs the puzzles' columns version, options"):
        puzzle_reward([""], answer=[row["answer"]])
