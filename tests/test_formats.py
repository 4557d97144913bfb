"""Files as each version of our formats stored them. They are never regenerated, and always open."""

import gzip
import pickle
import shutil
from pathlib import Path

import pytest

import blokus_agents
import blokus_env
from blokus_agents.network import Evaluator, agent, load_network, save_network

SMALL = {"size": 5, "pieces": 3}


@pytest.fixture
def v1(tmp_path):
    return shutil.copytree(Path(__file__).parent / "data/formats/v1", tmp_path / "v1")


@pytest.fixture
def v2(tmp_path):
    return shutil.copytree(Path(__file__).parent / "data/formats/v2", tmp_path / "v2")


@pytest.mark.parametrize(
    ("run", "log_probs", "value"),
    [
        ("ppo", [-4.18, -4.2244, -3.3579, -3.1988], 1.4529),
        ("deep", [-4.2974, -4.2952, -4.0805, -4.0487], 2.1823),
    ],
)
def test_weights_give_the_same_policy_and_values(v1, run, log_probs, value):
    game = blokus_env.Game(SMALL)
    seen = Evaluator(load_network(v1 / run), game.rules).evaluate(game.state)
    assert seen.log_probs[:4] == pytest.approx(log_probs, abs=1e-3)
    assert seen.values[0] == pytest.approx([value, -value], abs=1e-3)


@pytest.mark.parametrize("name", ["ppo", "deep", "alphazero"])
def test_a_run_resumes_from_its_own_config(v1, name):
    folder = v1 / name
    before = (folder / "metrics.csv").read_text()
    run = blokus_agents.train(folder / "config.yaml", folder, resume=True, quiet=True, steps=200)
    assert run.steps >= 200
    assert (folder / "metrics.csv").read_text().startswith(before)


def test_a_match_resumes_with_its_games(v1):
    before = (v1 / "match/games.jsonl").read_text()
    result = blokus_agents.play_match(["greedy", "random"], SMALL, games=4, out=v1 / "match")
    assert result.num_games == 4
    assert (v1 / "match/games.jsonl").read_text().startswith(before)


@pytest.mark.parametrize("name", ["league", "lookahead", "alphazero"])
def test_a_run_of_the_second_release_resumes(v2, name):
    before = (v2 / name / "metrics.csv").read_text()
    run = blokus_agents.train(v2 / name / "config.yaml", resume=True, quiet=True, steps=200)
    assert run.steps >= 200
    assert (v2 / name / "metrics.csv").read_text().startswith(before)


def test_a_match_of_the_second_release_resumes(v2):
    before = (v2 / "match/games.jsonl").read_text()
    blokus_agents.play_match(["greedy", "heuristic"], SMALL, games=4, opening=1, out=v2 / "match")
    after = (v2 / "match/games.jsonl").read_text()
    assert (after.startswith(before), after.count("\n")) == (True, 5)


def test_a_pickled_batch_and_game_carry_on(v1):
    batch, game = pickle.loads((v1 / "batch_and_game.pickle").read_bytes())
    assert game.moves == batch.game(1).moves == [(0, "e1,e2"), (1, "a3,a4,a5")]
    for _ in range(9):
        step = batch.step(batch.sample())
    assert batch.game(0).history == [168, 150, 12, 10, 53]
    assert (step.rewards.tolist(), step.observation.sum()) == ([[2, 0], [1, 0]], 174)


def test_pickled_environments_play_on(v1):
    aec, single, vector = pickle.loads((v1 / "environments.pickle").read_bytes())
    aec.step(aec.game.legal_actions()[0])
    single.step(single.action_masks().argmax())
    vector.step(vector.action_masks().argmax(1))
    games = aec.game, single.game, vector.game(0), vector.game(1)
    assert [game.history for game in games] == [[0], [193, 0, 85], [193, 0, 104], [0, 218]]


def test_pickled_environments_play_on_against_our_agents(v1):
    """Heuristic, MCTS, two policies and a search, each in the middle of two games."""
    environments = pickle.loads(gzip.decompress((v1 / "opponents.pickle.gz").read_bytes()))
    for vector in environments:
        for _ in range(9):
            vector.step(vector.action_masks().argmax(1))
    assert [[vector.game(0).history, vector.game(1).history] for vector in environments] == [
        [[218, 0, 86, 31, 65], [0, 193, 31, 85]],
        [[218, 0, 86, 31, 54], [0, 218, 31, 86]],
        [[168, 0, 46, 31, 85], [0, 168, 31, 95]],
        [[193, 0, 85], [0, 193, 31, 85]],
        [[218, 0, 86, 31, 54], [0, 218, 31, 86]],
    ]
    save_network(environments[3].opponent.models.networks[0], v1 / "again.safetensors")
    again, stored = (blokus_agents.load(v1 / name) for name in ("again.safetensors", "deep"))
    assert again.weight_hash(vector.rules) == stored.weight_hash(vector.rules)


@pytest.fixture
def newer_generation(tmp_path, monkeypatch):
    """Ships other weights for Junior, as a later release may."""
    network = load_network(agent.PRETRAINED / "junior.safetensors")
    for tensor in network.parameters():
        tensor.data.neg_()
    save_network(network, tmp_path / "junior.safetensors")
    monkeypatch.setitem(agent.GENERATIONS, f"pretrained@{len(agent.GENERATIONS) + 1}", tmp_path)
    yield
    agent._shipped.cache_clear()


@pytest.mark.usefixtures("newer_generation")
def test_a_climb_goes_on_with_the_generation_that_it_began_with(v1):
    rungs = ["random", "greedy", "pretrained:2"]  # the folder holds the first
    ladder = blokus_agents.climb_ladder(
        "pretrained", "junior", rungs=rungs, all_rungs=True, games=2, out=v1 / "ladder"
    )
    agents = [own for match in ladder.matches.values() for own in match.to_dict()["agents"]]
    first = blokus_agents.load("pretrained@1").weight_hash(blokus_env.get_rules("junior"))
    assert [own["weight_hash"] for own in agents] == [first, None, first, None, first, first]


def test_a_run_from_pretrained_resumes_without_reading_it(v1, monkeypatch):
    settings = {"variant": "junior", "init": "pretrained", "games": 1, "eval_games": 0}
    run = blokus_agents.train(settings, v1 / "tuned", quiet=True, steps=1)
    monkeypatch.setattr(agent, "_shipped", None)
    more = {"resume": True, "quiet": True, "steps": run.steps + 1}
    assert blokus_agents.train(run.folder / "config.yaml", run, **more).steps > run.steps


def test_a_record_keeps_its_options(v1):
    game = blokus_env.load_record(v1 / "teams.blksgf").game()
    assert game.rules is blokus_env.get_rules("classic", teams=True, bonus=(20, 15))
    assert game.moves == [(0, "t1")]
