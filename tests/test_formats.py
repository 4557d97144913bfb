"""Files as each version of our formats stored them. They are never regenerated, and always open."""

import pickle
import shutil
from pathlib import Path

import pytest

import blokus_agents
import blokus_env
from blokus_agents.network import Evaluator, load_network

SMALL = {"size": 5, "pieces": 3}


@pytest.fixture
def v1(tmp_path):
    return shutil.copytree(Path(__file__).parent / "data/formats/v1", tmp_path / "v1")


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


def test_a_record_keeps_its_options(v1):
    game = blokus_env.load_record(v1 / "teams.blksgf").game()
    assert game.rules is blokus_env.get_rules("classic", teams=True, bonus=(20, 15))
    assert game.moves == [(0, "t1")]
