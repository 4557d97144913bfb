"""A stored match goes on with the search that it began with.

Each release wrote its folder in data/formats/search, with three games of four. `own.safetensors`
was a copy of the first generation's network for Trigon.
"""

import dataclasses
import shutil
from pathlib import Path

import pytest

import blokus_agents
from blokus_agents import load, play_match
from blokus_agents.ratings import TASKS
from blokus_agents.search import guided
from blokus_agents.search.forest import TreeSettings

STORED = Path(__file__).parents[1] / "data/formats/search"
RELEASES = ["0.1.0", "0.2.0", "0.3.0", "0.4.0"]


@pytest.fixture
def searches(tmp_path, monkeypatch):
    """Which of the playouts and the early stop the agents come to use, in the stored folders."""
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    shipped = Path(blokus_agents.__file__).with_name("pretrained")
    shutil.copy(shipped / "trigon.safetensors", tmp_path / "own.safetensors")
    monkeypatch.chdir(tmp_path)
    used, grow, grow_tree = set(), guided.Endgame.grow, guided._grow

    def tree(*given, early_stop=False):
        used.add("early stop" if early_stop else "tree")
        return grow_tree(*given, early_stop=early_stop)

    monkeypatch.setattr(guided, "_grow", tree)
    monkeypatch.setattr(guided.Endgame, "grow", lambda *given: used.add("playouts") or grow(*given))
    return used


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize(("name", "spec"), [("shipped", "pretrained"), ("own", "own.safetensors")])
def test_a_released_match_keeps_its_search(searches, release, name, spec):
    result = play_match([f"{spec}:4", "random"], "trigon", games=4, out=f"{release}/{name}")
    assert result.num_games == 4
    if (release, name) == ("0.4.0", "shipped"):
        assert searches >= {"playouts", "early stop"}
    else:
        assert searches == {"tree"}


def test_so_does_one_that_an_editor_saved_with_other_line_ends(searches):
    journal = Path("0.3.0/shipped/games.jsonl")
    journal.write_bytes(b"\xef\xbb\xbf\r" + journal.read_bytes().replace(b"\n", b"\r"))
    play_match(["pretrained:4", "random"], "trigon", games=4, out=journal.parent)
    assert searches == {"tree"}


def test_so_does_an_agent_that_was_given_as_an_object(searches):
    play_match([load("own.safetensors:4"), "random"], "trigon", games=4, out="0.4.0/own_object")
    assert searches == {"tree"}


def test_a_benchmark_keeps_it_against_the_opponents_that_are_left(searches, monkeypatch):
    task = dataclasses.replace(TASKS["trigon4-v1"], games={"random": 4, "greedy": 4})
    monkeypatch.setitem(TASKS, task.name, task)
    result = blokus_agents.benchmark("pretrained:4", task.name, out="0.3.0/benchmark")
    assert searches == {"tree"}
    assert result.to_dict()["agent"]["generation"] == "pretrained@2"


def test_a_new_match_stores_its_search_and_outlasts_other_defaults(searches, monkeypatch):
    def search(games, out):
        agents = ["own.safetensors:4", "random"]
        result = play_match(agents, "trigon", games=games, out=out, fixed_seats=True)
        return result.to_dict()["agents"][0]["search"]

    began = search(1, "match")
    assert searches >= {"playouts", "early stop"}
    assert began == dataclasses.asdict(TreeSettings())
    monkeypatch.setattr(guided, "TreeSettings", lambda **row: TreeSettings(exploration=3, **row))
    assert search(1, "later")["exploration"] == 3
    assert search(2, "match") == began


def test_other_settings_of_your_own_agent_are_refused(searches):
    agent = load("own.safetensors:4")
    play_match([agent, "random"], games=1, fixed_seats=True, out="match")
    agent.settings = TreeSettings(exploration=3)
    with pytest.raises(ValueError, match=r"exploration=10\.0 instead of 3"):
        play_match([agent, "random"], games=1, fixed_seats=True, out="match")
