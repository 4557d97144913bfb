"""Training without a config."""

from types import SimpleNamespace

import pytest
import torch
import yaml

from blokus_agents import train
from blokus_agents.commands import main
from blokus_agents.network import load_network
from blokus_agents.network.weights.storage import weight_hash
from blokus_agents.training import load_config, recipe

SMALL = {"size": 7, "pieces": 4}


@pytest.fixture(autouse=True)
def _one_speed(monkeypatch):
    monkeypatch.setattr(recipe, "_WORK_A_MINUTE", 1.5e12)


def printed(capsys, *arguments):
    with pytest.raises(SystemExit, match="0"):
        main(["train", *arguments])
    return capsys.readouterr()


def test_a_larger_budget_buys_a_larger_network_and_a_larger_board_a_smaller_one():
    def size(variant, minutes):
        config = load_config(variant=variant, minutes=minutes, threads=1)
        return config.width * config.depth

    assert size("duo", 3) < size("duo", 90) < size("duo", 900)
    assert size("trigon", 30) < size("duo", 30)


@pytest.mark.parametrize("large", [{"init": "pretrained@3"}, {"width": 96, "depth": 20}], ids=str)
def test_it_plans_for_the_network_that_the_run_will_have(large):
    own, other = (load_config(variant="classic", minutes=30, threads=8, **w) for w in ({}, large))
    assert (other.width, other.depth) == (96, 20)
    assert other.minibatch < own.minibatch  # it has fewer steps to share among its updates
    assert other.eval_seconds > own.eval_seconds


def test_a_short_run_from_trained_weights_takes_the_smallest_steps():
    short, long, fresh = (
        load_config(variant="duo", threads=1, **wishes)
        for wishes in (
            {"init": "pretrained@2", "steps": 400_000},
            {"init": "pretrained@2", "steps": 10_000_000},
            {"steps": 10_000_000},
        )
    )
    assert 2 * short.muon_lr < long.muon_lr < fresh.muon_lr
    assert 2 * short.lr < long.lr < fresh.lr


def test_rounds_grow_with_the_cores_if_the_run_is_long_enough():
    one, many = (load_config(variant="duo", minutes=60, threads=n) for n in (1, 16))
    assert many.minibatch >= 4 * one.minibatch
    assert many.games >= 4 * one.games
    assert load_config(variant="duo", steps=100_000, threads=16).minibatch == one.minibatch


@pytest.mark.parametrize(("gigabytes", "minibatch"), [(80, 2048), (8, 1152), (2, 256)])
def test_a_gpu_gets_the_largest_rounds_that_fit_into_its_memory(monkeypatch, gigabytes, minibatch):
    card = SimpleNamespace(total_memory=gigabytes * 2**30)
    monkeypatch.setattr(recipe, "find_device", torch.device)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    wishes = {"variant": "classic", "minutes": 60, "threads": 2, "width": 48, "depth": 11}
    config = load_config(device="cuda", **wishes)
    assert (config.device, config.minibatch) == ("cuda", minibatch)
    assert config.games == pytest.approx(load_config(**wishes).games * minibatch / 128, rel=0.1)


@pytest.mark.parametrize(
    ("wishes", "opponents"),
    [
        ({"variant": "duo", "minutes": 3}, ("heuristic", "pretrained@4")),
        ({"variant": "classic", "minutes": 90}, ("heuristic", "pretrained@4")),
        ({"variant": "classic", "minutes": 3}, ("heuristic", "pretrained@2")),
        ({"variant": "classic", "minutes": 0.1}, ("heuristic",)),
        ({"variant": SMALL, "minutes": 90}, ("heuristic",)),
    ],
    ids=str,
)
def test_it_meets_the_newest_shipped_network_that_it_can_afford(wishes, opponents):
    assert load_config(threads=1, **wishes).eval_opponents == opponents


def test_a_run_repeats_from_its_config_and_resumes_on_another_machine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(recipe, "_FEWEST_UPDATES", 1)
    monkeypatch.setattr(recipe, "default_threads", lambda: 4)
    wishes = {"variant": SMALL, "steps": 3000, "quiet": True}
    whole = train(**wishes)
    assert whole.folder.name == "custom"
    again = train(whole.folder / "config.yaml", "again", quiet=True)
    assert train(out="part", callback=lambda _: True, **wishes).steps < 3000
    monkeypatch.setattr(recipe, "default_threads", lambda: 1)
    resumed = train(out="part", resume=True, quiet=True, variant=SMALL)
    assert len({weight_hash(load_network(run)) for run in (whole, again, resumed)}) == 1
    assert load_config("part/config.yaml") == load_config("again/config.yaml")


@pytest.mark.parametrize(
    "settings",
    [{"algorithm": "lookahead"}, {"soap_lr": 0.01}, {"eval_games": 0}, {"eval_seconds": 5}],
    ids=str,
)
def test_the_recipes_own_settings_give_way(tmp_path, settings):
    run = train(None, tmp_path, quiet=True, variant=SMALL, steps=1, **settings)
    assert settings.items() <= dict(load_config(run.folder / "config.yaml")).items()


def test_a_dry_run_prints_the_config_that_the_run_then_has(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = "--variant", "custom:size=7:pieces=3:colors=4", "--teams", "--steps", "1"
    flags += "--set", "depth=2", "--set", "soap_lr=0.01"
    text = printed(capsys, *flags, "--dry-run").out
    assert not list(tmp_path.iterdir())
    assert {"teams": True, "depth": 2, "mobility": True}.items() <= yaml.safe_load(text).items()
    assert "against heuristic" in printed(capsys, *flags).out.splitlines()[-1]
    assert (tmp_path / "runs/custom/config.yaml").read_text() == text


def test_the_summary_of_a_run_on_several_games_names_each_opponent_once(tmp_path, capsys):
    flags = "--variant", "custom:size=7:pieces=3:colors=4", "--set", "mix=[{players: 2}]"
    lines = printed(capsys, *flags, "--steps", "1", "--out", str(tmp_path)).out.splitlines()
    opponents = [line.split()[3] for line in lines if line.startswith("Win rate against")]
    assert opponents == ["greedy:", "heuristic:"]


def test_the_terminal_leaves_out_an_opponent_that_the_run_has_outgrown(tmp_path, capsys):
    tuned = {"init": "pretrained@2", "lr": 1e-9, "muon_lr": 0, "games": 1, "eval_games": 60}
    opponents = ["heuristic", "pretrained@1"]
    run = train(None, tmp_path, variant="duo", steps=1, eval_opponents=opponents, **tuned)
    said = capsys.readouterr().err
    assert ["against " + name in said for name in ("greedy", *opponents)] == [False, False, True]
    assert run.metrics[-1]["win_rate/heuristic"] > 0.9


def test_a_run_without_a_budget_is_refused(tmp_path):
    with pytest.raises(ValueError, match="set minutes or steps"):
        train(out=tmp_path / "run", variant="duo")


def test_a_run_of_a_config_that_is_no_longer_shipped_resumes_by_its_name(tmp_path):
    small = {"variant": SMALL, "eval_games": 0}
    (tmp_path / "old.yaml").write_text("games: 3\ndepth: 1\nsteps: 100\n")
    with pytest.MonkeyPatch.context() as then:
        shipped = {"duo_long": tmp_path / "old.yaml"}
        then.setattr("blokus_agents.shipped.shipped_configs", lambda: shipped)
        then.setattr("blokus_agents.training.launch.shipped_configs", lambda: shipped)
        train("duo_long", tmp_path / "run", callback=lambda _: True, **small)
    assert train("duo_long", tmp_path / "run", resume=True, **small).steps >= 100
    assert load_config(tmp_path / "run/config.yaml").games == 3
