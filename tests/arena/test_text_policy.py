import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

from blokus_agents import play_match
from blokus_env import Game


@pytest.fixture(scope="module")
def example():
    return SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / "examples/text_policy.py"))


def test_the_model_sees_the_description_and_is_told_what_was_wrong(example):
    game, heard = Game("duo"), []
    replies = iter(["Let me think.", "Move: a1", "Not move a1, then.\n**Move:** F10, e10."])

    def model(messages):
        heard.append(messages[-1]["content"])
        return next(replies)

    assert example.TextPolicy(model).act(game) == game.parse("e10,f10")
    assert game.describe() in heard[0]
    assert "names no move" in heard[1]
    assert "must cover a start cell" in heard[2]
    assert game.history == []


@pytest.mark.parametrize("moves", ["all", "none"])
def test_the_model_is_shown_the_chosen_moves(example, moves):
    game, heard = Game("duo"), []
    policy = example.TextPolicy(lambda messages: heard.extend(messages) or "Move: e10", moves=moves)
    policy.act(game)
    assert heard[0]["content"].startswith(f"{game.describe(moves)}\n\n")


def test_a_model_that_never_finds_a_move_forfeits(example):
    result = play_match([example.TextPolicy(lambda _: "Move: a1"), "random"], "duo", games=2)
    assert [forfeit["reason"] for forfeit in result.forfeits] == ["no legal move in 5 attempts"] * 2


@pytest.mark.parametrize("variant", ["duo", "trigon", "3d"])
def test_the_stand_in_plays_whole_games(example, variant):
    result = play_match([example.make(0), "random"], variant, players=2, games=2)
    assert not result.forfeits
    assert result.game(0).is_over


def test_the_script_shows_a_conversation_and_a_match(example, capsys):
    example.main()
    out = capsys.readouterr().out
    assert "That will not do" in out
    assert "20 games" in out
