import json
import shutil
import sys

import pytest
import torch
from PIL import Image

import blokus_agents
from blokus_agents import play_match, round_robin
from blokus_agents.commands import main
from blokus_agents.network import Network, NetworkSettings, save_network
from blokus_env import get_rules

SMALL = "custom:size=9:pieces=4"


def save_weights(path, seed):
    torch.manual_seed(seed)
    network = Network(get_rules(SMALL, observation="rich"), NetworkSettings())
    with torch.no_grad():
        for weights in network.parameters():
            weights += 0.05 * torch.randn_like(weights)
    save_network(network, path)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "run/checkpoints").mkdir(parents=True)
    for step in range(1, 6):
        save_weights(last := f"run/checkpoints/step_{step * 100:09}.safetensors", step)
    shutil.copy(last, "run/weights.safetensors")
    return "run"


def test_the_baselines_come_out_in_their_order():
    ratings = round_robin(["greedy", "heuristic", "random"], "duo", games=30, opening=0)
    assert list(ratings) == ["heuristic", "greedy", "random"]
    assert ratings.match.num_games == 90


def test_with_four_sides_each_of_a_pair_plays_alone_against_the_other():
    ratings = round_robin(["greedy", "random"], games=8)
    seats = [row["agent"] for row in ratings.match.rows()]
    assert [seats[4 * game :][:4].count("greedy") for game in range(8)] == [1] * 4 + [3] * 4


def test_a_run_stands_for_its_checkpoints_in_the_game_that_it_learnt(run, capsys, tmp_path):
    with pytest.raises(SystemExit, match="0"):
        main(f"rate {run} random --checkpoints 2 --games 4 --json --plots plots --out o".split())
    summary = json.loads(capsys.readouterr().out)
    agents = summary["match"]["agents"]
    assert [agent["name"] for agent in agents] == ["run@100", "run@300", "run", "random"]
    assert len({agent["weight_hash"] for agent in agents}) == 4
    assert summary["match"]["options"]["variant"] == get_rules(SMALL).variant
    assert summary == json.loads((tmp_path / "o/ratings.json").read_text())
    for name in ("ratings", "cross_table"):
        assert Image.open(f"plots/{name}.png").convert("L").getextrema()[0] < 50


@pytest.mark.slow
@pytest.mark.parametrize(("suffix", "temperature"), [("", 0), ("", 1), (":8", 0)])
def test_networks_play_the_same_games_with_one_worker_or_two(run, suffix, temperature):
    settings = {"games": 6 if suffix else 70, "opening": 2, "temperature": temperature}
    one, two = (play_match([run + suffix, "greedy"], SMALL, workers=n, **settings) for n in (1, 2))
    assert [row["digest"] for row in one.rows()] == [row["digest"] for row in two.rows()]
    assert one.distinct_games == one.num_games


def test_weights_that_change_in_mid_match_are_not_passed_off_as_the_old_ones(run):
    class Trainer:
        def __init__(self, step):
            self.source = f"run/checkpoints/step_{step:09}.safetensors"

        def supports(self, rules):
            return shutil.copy(self.source, "run/weights.safetensors")

        def act(self, game):
            return game.legal_actions()[0]

    def digests(*agents, **settings):
        match = play_match(agents, SMALL, games=40, temperature=1, **settings)
        return [row["digest"] for row in match.rows()]

    old = shutil.copy("run/weights.safetensors", "old.safetensors")
    assert digests(run, Trainer(100)) == digests(old, Trainer(100))
    shutil.copy(old, "run/weights.safetensors")
    with pytest.raises(ValueError, match="weights of run changed"):  # workers read them later
        digests(run, Trainer(100), workers=2)


def test_plots_show_names_as_they_are():
    ratings = round_robin({r"$\nosuch$": "greedy", "b": "random"}, SMALL, games=4)
    for figure in (ratings.plot(), ratings.plot_cross_table()):
        assert figure._repr_png_().startswith(b"\x89PNG")
        assert r"$\nosuch$" in [label.get_text() for label in figure.axes[0].get_yticklabels()]


def test_a_missing_extra_is_named_before_any_game(monkeypatch, capsys, tmp_path):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    monkeypatch.delitem(sys.modules, "blokus_agents.ratings.plots", raising=False)
    monkeypatch.delattr(blokus_agents.ratings, "plots", raising=False)
    with pytest.raises(SystemExit, match="1"):
        main(["rate", "random", "greedy", "--plots", str(tmp_path)])
    assert capsys.readouterr().err.startswith("error: plots need matplotlib: pip install")


def test_one_agent_or_an_unknown_anchor_is_refused():
    with pytest.raises(ValueError, match="two or more agents"):
        round_robin(["random"])
    with pytest.raises(ValueError, match="anchor='gredy'"):
        round_robin(["random", "greedy"], anchor="gredy")
