"""`~` is the home folder in every argument and config key that takes a path."""

from pathlib import Path

import pytest

import blokus_agents
from blokus_agents import analysis
from blokus_agents.network import load_network, save_network
from blokus_env import Game, load_record, render, save_record
from blokus_env.records import load_before

SMALL = "custom:size=5:pieces=3"
TINY = {"variant": SMALL, "steps": 1, "eval_games": 2, "width": 4, "depth": 1, "quiet": True}


@pytest.fixture(params=["~", "~no one"])
def top(request, tmp_path, monkeypatch):
    """How paths start, and where that leads. A name that is no user's is an ordinary folder."""
    home, here = tmp_path / "home", tmp_path / "here"
    folder = home if request.param == "~" else here / request.param
    here.mkdir()
    folder.mkdir()
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home))
    monkeypatch.chdir(here)
    yield request.param, folder
    assert [path for path in here.iterdir() if path != folder] == []


def names(folder):
    return " ".join(sorted(path.name for path in folder.iterdir()))


def test_training(top):
    start, folder = top
    (folder / "c.yaml").write_text("games: 2\n")
    config, run = f"{start}/c.yaml", f"{start}/run"
    first = blokus_agents.train(config, run, **TINY)
    more = {"resume": True, "quiet": True, "steps": first.steps + 1}
    assert blokus_agents.train(f"{run}/config.yaml", **more).steps > first.steps
    paths = {"init": run, "opponents": {run: 1}, "eval_opponents": [f"{run}:2"]}
    blokus_agents.train(config, Path(start, "second"), **TINY, **paths)

    save_network(load_network(run), f"{start}/copy.safetensors")
    blokus_agents.play_match([f"{start}/copy.safetensors", "random"], SMALL, games=2).save_records(
        f"{start}/games"
    )
    imitation = {"algorithm": "imitation", "records": f"{start}/games", "held_out": 0, "steps": 1}
    blokus_agents.train(imitation, f"{start}/third", quiet=True, eval_games=0)
    assert names(folder) == "c.yaml copy.safetensors games run second third"
    assert list(analysis.compare_runs({"one": run}).index) == ["one"]
    assert all(path.is_file() for path in analysis.checkpoints(run).values())


def test_ratings(top):
    start, folder = top
    a, b, c, d = (f"{start}/{name}" for name in "abcd")
    blokus_agents.climb_ladder("greedy", SMALL, rungs=["random"], games=2, out=a, records=b)
    blokus_agents.round_robin(["greedy", "random"], SMALL, games=2, out=c, records=d)
    assert names(folder / "a") == "ladder.json rung_1"
    assert (folder / "c/ratings.json").exists()
    assert names(folder / "b/rung_1") == names(folder / "d") != ""


def test_records_and_pictures(top):
    (start, folder), game = top, Game(SMALL)
    game.play(game.legal_actions()[0])
    save_record(game, record := f"{start}/game.blksgf")
    assert load_record(record).game().history == game.history
    assert load_before(record, 1).history == []
    assert analysis.review_game(record, "mcts:2").record.game().history == game.history
    render.save_picture(game, f"{start}/game.svg")
    render.save_gif(game, f"{start}/game.gif")
    assert names(folder) == "game.blksgf game.gif game.svg"
