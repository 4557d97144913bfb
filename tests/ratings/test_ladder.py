import json
import os

import pytest

import blokus_agents
from blokus_agents import climb_ladder
from blokus_agents.commands import main
from blokus_agents.network import Network, NetworkSettings, save_network
from blokus_env import get_rules


def test_the_climb_stops_at_the_first_lost_match():
    ladder = climb_ladder("greedy", "duo", rungs=["random", "heuristic", "mcts:10000"])
    assert list(ladder.matches) == ["random", "heuristic"]
    assert (ladder.passed, ladder.failed) == ("random", "heuristic")
    assert str(ladder).endswith(
        "greedy stands between random and heuristic. "
        "With 95% confidence it is stronger than random and weaker than heuristic."
    )


def test_a_win_above_a_loss_does_not_raise_the_standing():
    ladder = climb_ladder("greedy", "duo", rungs=["heuristic", "random"], all_rungs=True, games=20)
    assert list(ladder.matches) == ["heuristic", "random"]
    assert (ladder.passed, ladder.failed) == (None, "heuristic")


def test_too_few_games_are_not_made_to_sound_certain():
    ladder = climb_ladder("heuristic", rungs=["random"], games=1)
    assert "at or above random, but these games are too few" in ladder.verdict


def test_without_pentobi_the_rungs_are_built_in_and_it_says_so(monkeypatch, capsys, tmp_path):
    monkeypatch.delenv("PENTOBI_GTP", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SystemExit, match="0"):
        main(["ladder", "random", "--variant", "duo", "--games", "20", "--json"])
    summary = json.loads(capsys.readouterr().out)
    assert summary["rungs"][0]["opponent"] == "random"
    assert summary["failed"] in ("random", "greedy")
    assert "Pentobi was not found" in summary["notes"][0]


def test_a_wrong_path_to_pentobi_is_an_error_not_another_ladder(monkeypatch):
    monkeypatch.setenv("PENTOBI_GTP", "no-such-engine")
    with pytest.raises(ValueError, match="PENTOBI_GTP is 'no-such-engine'"):
        climb_ladder("random", "duo")
    assert "Pentobi does not play this game" in str(climb_ladder("random", "3d", games=12))


@pytest.mark.skipif(not os.environ.get("PENTOBI_GTP"), reason="PENTOBI_GTP is not set")
def test_with_pentobi_the_rungs_are_its_levels():
    ladder = climb_ladder("greedy", "duo", games=12)
    assert ladder.verdict.startswith("greedy stands below pentobi:1. With 95%")


@pytest.mark.parametrize(
    ("given", "changed"),
    [
        ({"start": "any"}, {"start": "any"}),
        ({"players": 4}, {"players": 4, "fourth_color": None}),
    ],
)
def test_one_game_flag_keeps_the_weights_other_options(tmp_path, given, changed):
    trained = {"players": 3, "fourth_color": "owned", "start": "fixed", "bonus": (20, 15)}
    network = Network(get_rules("classic", **trained), NetworkSettings(width=4, depth=1))
    save_network(network, tmp_path / "net.safetensors")
    ladder = blokus_agents.climb_ladder(
        tmp_path / "net.safetensors", rungs=["random"], games=1, **given
    )
    assert ladder.matches["random"].rules is get_rules("classic", **trained | changed)
