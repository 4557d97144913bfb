"""A released task never changes. If a test here fails, keep the old behaviour for its tasks.

`python tests/ratings/test_tasks.py` records the tasks that data/tasks.json does not have yet.

Floats differ in their last bits between processors, and that can tip a close choice. So an
opponent is shown each position of its recorded games, and a few of its moves may differ.
"""

import dataclasses
import functools
import hashlib
import itertools
import json
from pathlib import Path

import numpy as np
import pytest
import torch

from blokus_agents import benchmark, load, play_match, train
from blokus_agents.network import Network, NetworkSettings, open_models
from blokus_agents.network.weights import files
from blokus_agents.network.weights.container import checksum
from blokus_agents.ratings import TASKS
from blokus_agents.ratings.tasks import Task
from blokus_agents.search import heuristic, mcts
from blokus_agents.search.guided import SearchAgent
from blokus_agents.training import load_config
from blokus_env import Game

ROOT = Path(__file__).parents[2]
FILE = ROOT / "tests/data/tasks.json"
RECORDED = json.loads(FILE.read_bytes())
EXACT = ("random", "greedy")
FIRST_GENERATION = """
    01fc74c0a7365483 0c722263bb1fd59e 148e869c99bfb646 418dfb64e0afbc7d 5389d8e1632af9d3
    5af70f70f30bd808 5d6907e967fc52e0 6d38704b63dd1142 8bdee74c9b176de5 8e67a65cc990a608
    9f2f18fe7ea92b70 a0dd2c407466e1ba c3f975faf5e71335 c69cbdc2e7c9fe38 c71535a701682f99
    dc75e0401529e34c e28e788672810b57
""".split()  # noqa: SIM905


def digest(value):
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def definition(task):
    """All that is exact. Games of `greedy` and `random` stand for the openings, seats and seeds."""
    schedule = {}
    for name, games in task.games.items():
        match = play_match(
            EXACT,
            task.table(name).rules,
            games=games,
            seed=task.match_seed(name),
            opening=task.opening,
        )
        schedule[name] = digest([match.game(index).history for index in range(match.num_games)])
    endgames = [(game.history, list(margins.items())) for game, margins in task.endgames()]
    fixed = {**dataclasses.asdict(task), "schedule": schedule, "endgames": digest(endgames)}
    tables = [(rules.options, *seats) for rules, *seats in map(task.table, task.games)]
    return fixed if type(task) is Task else fixed | {"tables": digest(tables)}


def answers(task, name, game):
    """The opponent's choice wherever `game` stands, with an agent for each seat."""
    opponent = task.opponent(name)
    agents = [load(name) if opponent == name else task.opponent(name) for _ in game.scores]
    while not game.is_over:
        agent = agents[game.player]
        # One different draw would shift all later ones. A guided search keeps its tree.
        if hasattr(agent, "reset") and not isinstance(agent, SearchAgent):
            agent.reset(game.player, len(game.history))
        yield agent.act(game)


def record(task, name):
    """Games of an opponent against itself, with more moves the quicker it is."""
    wanted, games = 400 if name == "heuristic" else 25 if name.endswith(":400") else 60, []
    chance = np.random.default_rng(task.first_seed + task.opponents.index(name))
    while sum(len(actions) - task.opening for actions in games) < wanted:
        game = Game(task.rules)
        for _ in range(task.opening):
            game.play(chance.choice(game.legal_actions()))
        for action in answers(task, name, game):
            game.play(action)
        games.append(game.history)
    return games


def plays_as_recorded(task, name):
    differs = []
    for actions in RECORDED[task.name]["played"][name]:
        game = Game(task.rules)
        for action in actions[: task.opening]:
            game.play(action)
        for chosen, action in zip(answers(task, name, game), actions[task.opening :], strict=True):
            differs.append(chosen != action)
            game.play(action)
    return sum(differs) <= 1 + len(differs) // 100


def test_no_task_has_gone():
    assert list(RECORDED) == list(TASKS)


@pytest.mark.parametrize("name", TASKS)
def test_a_task_is_as_it_was_released(name):
    assert definition(TASKS[name]) == RECORDED[name]["definition"]


@pytest.mark.parametrize(
    ("name", "opponent"),
    [(name, o) for name, task in TASKS.items() for o in task.opponents if o not in EXACT],
)
def test_an_opponent_plays_its_recorded_games(name, opponent):
    assert plays_as_recorded(TASKS[name], opponent)


def test_a_retuned_heuristic_is_noticed(monkeypatch):
    monkeypatch.setitem(heuristic._FLAT, "takes_rival_corner", 1.7)
    monkeypatch.setattr(heuristic, "_features", functools.cache(heuristic._features.__wrapped__))
    assert not plays_as_recorded(TASKS["duo-v1"], "heuristic")


def test_a_retuned_mcts_is_noticed(monkeypatch):
    monkeypatch.setitem(mcts._SETTINGS, "exploration", 0.85)
    assert not plays_as_recorded(TASKS["duo-v1"], "mcts:500")


def test_a_retuned_search_is_noticed():
    task = TASKS["duo-v1"]
    retuned = dataclasses.replace(task, tree={**task.tree, "exploration": 8.0})
    assert not plays_as_recorded(retuned, "pretrained@1:32")


def test_other_last_bits_are_not(monkeypatch):
    read, chance = files.load_network, torch.Generator().manual_seed(0)

    def rounded_otherwise(path):
        network = read(path)
        for weights in network.parameters():
            weights.data *= 1 + 1e-6 * torch.randn(weights.shape, generator=chance)
        return network

    monkeypatch.setattr(files, "load_network", rounded_otherwise)
    assert plays_as_recorded(TASKS["duo-v1"], "pretrained@1:32")


def test_no_default_of_the_search_reaches_a_task():
    for task in TASKS.values():
        settings = dataclasses.asdict(task.opponent("pretrained:4").settings)
        assert settings == {"endgame": False, "early_stop": False, "endgame_bonus": 0, **task.tree}


def test_the_first_generation_is_these_networks_for_good():
    networks = open_models("pretrained@1").networks
    assert sorted(checksum(one.state_dict())[:16] for one in networks) == FIRST_GENERATION


def test_a_newer_generation_reaches_no_task(ship_generation):
    task = TASKS["duo-v1"]
    newer = Network(task.rules, NetworkSettings(width=8, depth=1))
    ship_generation(newer)
    assert open_models("pretrained").weight_hash(task.rules) == checksum(newer.state_dict())
    assert plays_as_recorded(task, "pretrained@1")
    assert plays_as_recorded(task, "pretrained@1:32")


@pytest.mark.slow
def test_duo_tells_the_built_in_agents_apart():
    specs = "random", "greedy", "heuristic", "pretrained@1"
    scores = [benchmark(spec, "duo-v1").tasks["duo-v1"].score for spec in specs]
    assert all(weaker.high < stronger.low for weaker, stronger in itertools.pairwise(scores))


@pytest.mark.slow
@pytest.mark.parametrize("task", ["small4-v1", "boards-v1"])
def test_a_task_tells_the_untrained_agents_apart(task):
    scores = [benchmark(spec, task).tasks[task].score for spec in (*EXACT, "heuristic")]
    assert all(weaker.high < stronger.low for weaker, stronger in itertools.pairwise(scores))


@pytest.mark.parametrize(
    ("task", "table", "after_the_agent"),
    [
        ("small4-v1", "greedy, random, heuristic", ["greedy", "random", "heuristic"]),
        ("teams-v1", "with heuristic against greedy", ["greedy", "heuristic", "greedy"]),
    ],
)
def test_the_agent_takes_every_seat_of_a_table(task, table, after_the_agent, monkeypatch):
    assert table in TASKS[task].games
    monkeypatch.setitem(TASKS, task, dataclasses.replace(TASKS[task], games={table: 8}))
    match = benchmark("mcts:1", task).tasks[task].matches[table]
    lineups = np.reshape([row["agent"] for row in match.rows()], (8, 4))
    for game, lineup in enumerate(lineups):
        assert np.roll(lineup, -game).tolist() == ["mcts:1", *after_the_agent]


def test_boards_scores_weights_on_boards_that_are_not_for_training(monkeypatch, tmp_path):
    task = TASKS["boards-v1"]
    monkeypatch.setitem(
        TASKS, task.name, dataclasses.replace(task, games=dict.fromkeys(list(task.games)[:4], 2))
    )
    run = train({**task.options, "mix": task.mix, "games": 1, "eval_games": 0}, tmp_path, steps=1)
    matches = benchmark(run, task.name).tasks[task.name].matches
    scored = {match.rules.geometry.shape for match in matches.values()}
    trained = {rules.geometry.shape for rules in load_config(tmp_path / "config.yaml").all_rules()}
    assert (len(scored), len(trained), scored & trained) == (4, 4, set())
    with pytest.raises(ValueError, match=r"cannot play boards-v1.*any_board=True"):
        benchmark(load(run), task.name)


def test_no_two_matches_share_a_seed():
    seeds = [
        t.match_seed(o, seed) for t in TASKS.values() for o in [*t.games, None] for seed in (0, 1)
    ]
    assert len(set(seeds)) == len(seeds)


if __name__ == "__main__":
    for task in TASKS.values():
        if task.name not in RECORDED:
            played = {name: record(task, name) for name in task.opponents if name not in EXACT}
            RECORDED[task.name] = {"definition": definition(task), "played": played}
    lines = (f"{json.dumps(name)}: {json.dumps(own)}" for name, own in RECORDED.items())
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8", newline="\n")
