"""Files as each version of our formats stored them. They are never regenerated, and always open."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import blokus_agents
import blokus_env
from blokus_agents.network import Evaluator, load_network, models
from blokus_agents.training import load_config
from blokus_agents.training.loop.metrics import read_metrics

FORMATS = Path(__file__).parent / "data/formats"
SMALL = {"size": 5, "pieces": 3}


@pytest.fixture
def v1(tmp_path):
    return shutil.copytree(FORMATS / "v1", tmp_path / "v1")


@pytest.fixture
def v2(tmp_path):
    return shutil.copytree(FORMATS / "v2", tmp_path / "v2")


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


RUNS = sorted(path.parent.relative_to(FORMATS) for path in FORMATS.glob("*/*/config.yaml"))


@pytest.mark.parametrize("name", RUNS, ids=str)
def test_a_run_resumes_from_its_own_config(name, tmp_path):
    folder = shutil.copytree(FORMATS / name, tmp_path / "run")
    before, settings = read_metrics(folder), load_network(folder).settings
    run = blokus_agents.train(folder / "config.yaml", resume=True, quiet=True, steps=200)
    assert run.steps >= 200 > before[-1]["steps"]
    np.testing.assert_equal(
        [{key: row[key] for key in before[0]} for row in run.metrics[: len(before)]], before
    )
    assert load_network(run).settings == settings
    assert (
        blokus_agents.train(folder / "config.yaml", resume=True, quiet=True, steps=300).steps >= 300
    )


TINY = {"variant": SMALL, "width": 8, "depth": 1, "move_features": 2, "games": 4, "minibatch": 16}
TINY |= {"eval_games": 2, "threads": 1, "steps": 120}
COMMANDS = {
    "shipped": ("duo_ppo", TINY),
    "decay": (
        TINY | {"lr": 0.002, "muon_lr": 0.01, "weight_decay": 0.01},
        {"opponents": {"self": 1, "greedy": 1}},
    ),
    "ignored": (
        TINY | {"algorithm": "lookahead", "init": "decay", "width": 64, "lr": 0.001},
        {"soap_lr": 0.01, "endgame_playouts": 5, "average_rounds": 2, "pool_size": 3},
    ),
}


@pytest.mark.parametrize("name", COMMANDS)
def test_a_run_resumes_by_the_call_that_began_it_with_the_settings_that_it_had(name, tmp_path):
    folder, (config, overrides) = (
        shutil.copytree(FORMATS / "v3" / name, tmp_path / "run"),
        COMMANDS[name],
    )
    stored = load_config(folder / "config.yaml")
    assert blokus_agents.train(config, folder, resume=True, quiet=True, **overrides).steps >= 120
    assert load_config(folder / "config.yaml") == stored
    assert stored.network == "light"
    assert stored.decay_at == ({"lr": 0.002, "muon_lr": 0.01} if name == "decay" else {})
    with pytest.raises(ValueError, match="games was 4 and is now 5"):
        blokus_agents.train(config, folder, resume=True, **overrides | {"games": 5})


def test_a_stored_config_with_settings_that_had_no_effect_starts_a_new_run(tmp_path):
    stored = FORMATS / "v3"
    run = blokus_agents.train(stored / "ignored/config.yaml", tmp_path, init=stored / "decay")
    assert run.steps >= 120


def test_a_match_resumes_with_its_games(v1):
    before = (v1 / "match/games.jsonl").read_text()
    result = blokus_agents.play_match(["greedy", "random"], SMALL, games=4, out=v1 / "match")
    assert result.num_games == 4
    assert (v1 / "match/games.jsonl").read_text().startswith(before)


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


def test_a_climb_goes_on_with_the_generation_that_it_began_with(v1, ship_generation):
    ship_generation()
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
    monkeypatch.setattr(models, "generation_named", None)
    more = {"resume": True, "quiet": True, "steps": run.steps + 1}
    assert blokus_agents.train(run.folder / "config.yaml", run, **more).steps > run.steps


def test_a_record_keeps_its_options(v1):
    game = blokus_env.load_record(v1 / "teams.blksgf").game()
    assert game.rules is blokus_env.get_rules("classic", teams=True, bonus=(20, 15))
    assert game.moves == [(0, "t1")]
