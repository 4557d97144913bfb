"""The spec `sb3:PATH`."""

import pickle
import random
import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.wrappers import FlattenObservation, NormalizeObservation
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import CheckpointCallback
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize
from typer.testing import CliRunner

from blokus_agents import load, play_match, round_robin
from blokus_agents.commands import build_app
from blokus_env import Game, get_rules
from blokus_env.adapters.sb3 import BlokusVecEnv, as_function

# Stored by version 0.1.0, with the game that it then played against itself.
STORED = Path(__file__).parents[1] / "data/formats/v1/sb3.zip"
ITS_GAME = [180, 316, 902, 925, 802, 732, 56, 50, 13, 7]
SPEC = f"sb3:{STORED}"


@pytest.fixture(autouse=True)
def trusting(monkeypatch):
    monkeypatch.setenv("BLOKUS_TRUST_CODE", "1")


def test_an_untrusted_model_is_no_opponent(small, monkeypatch):
    monkeypatch.delenv("BLOKUS_TRUST_CODE")
    with pytest.raises(ValueError, match="BLOKUS_TRUST_CODE"):
        BlokusVecEnv(1, small, opponent=SPEC)


def self_play(agent, variant):
    game = Game(variant)
    while not game.is_over:
        game.play(agent.act(game))
    return game.history


def test_a_stored_model_plays_as_it_did_and_trains_on(small):
    assert self_play(load(SPEC), small) == ITS_GAME
    model = MaskablePPO.load(STORED, BlokusVecEnv(2, small, observation="rich"))
    assert model.learn(32, reset_num_timesteps=False).num_timesteps == 160


def test_the_path_is_read_as_people_write_it(small, tmp_path, monkeypatch):
    shutil.copy(STORED, tmp_path / "my model:400.zip")
    monkeypatch.setenv("HOME", str(tmp_path))
    for path in ("~/my model:400.zip", "~/my model:400"):
        assert self_play(load(f"sb3:{path}"), small) == ITS_GAME


def test_loading_leaves_the_callers_randomness_alone():
    before = random.getstate(), torch.get_rng_state().tolist()
    load(SPEC)
    assert (random.getstate(), torch.get_rng_state().tolist()) == before


def test_with_a_temperature_it_samples_from_the_policy(small):
    agent, game = load(SPEC, seed=0, temperature=2.0), Game(small, observation="rich")
    legal = game.legal_actions()
    logits = agent.policy.network(game.observe(), game.action_mask())[0].detach()
    counts = np.bincount(agent.act_batch([game] * 2000), minlength=game.rules.num_actions)
    assert counts[legal] / 2000 == pytest.approx((logits[legal] / 2).softmax(0).numpy(), abs=0.03)
    games = [self_play(agent.with_seed(seed), small) for seed in (1, 1, 2)]
    assert games[0] == games[1] != games[2]


def test_another_game_is_refused(small):
    agent = load(SPEC)
    assert agent.rules is get_rules(small, observation="rich")
    assert agent.supports(get_rules(small, start="fixed"))
    assert not agent.supports(get_rules(f"{small}:colors=4"))
    with pytest.raises(ValueError, match=r"trained for .*size=6x6.*cannot play .*duo"):
        agent.act(Game("duo"))
    with pytest.raises(ValueError, match=r"sb3\.zip cannot play duo"):
        play_match([SPEC, "random"], "duo", games=2)


@pytest.mark.parametrize("observation", ["default", "rich"])
def test_a_stock_policy_plays_the_game_that_has_its_spaces(small, observation, tmp_path):
    env = gymnasium.make("Blokus-v0", variant=small, observation=observation)
    model = MaskablePPO("MlpPolicy", env, n_steps=64)
    model.save(tmp_path / "model")
    agent, game = load(f"sb3:{tmp_path}/model.zip"), Game(small, observation=observation)
    assert agent.act(Game(small)) == as_function(model)(game.observe(), game.action_mask())
    assert not agent.supports(get_rules(f"{small}:colors=3"))
    assert not agent.supports(get_rules("duo"))


def trained(env, path, **options):
    model = MaskablePPO("MlpPolicy", env, n_steps=16, batch_size=16, n_epochs=1, seed=0)
    model.learn(32, **options).save(path)
    return model


@pytest.fixture
def positions(small, random_positions):
    """Some games, their observations and their masks."""
    games = [game for seed in range(4) for game in random_positions(get_rules(small), seed)[:-1]]
    return games, np.stack([g.observe() for g in games]), np.stack([g.action_mask() for g in games])


def test_a_model_plays_with_the_statistics_of_its_vec_normalize(small, positions, tmp_path):
    (games, raw, masks), env = positions, VecNormalize(BlokusVecEnv(2, small))
    saving = CheckpointCallback(16, tmp_path, save_vecnormalize=True)
    model, spec = trained(env, tmp_path / "model", callback=saving), f"sb3:{tmp_path}/model"
    best = model.predict(env.normalize_obs(raw), action_masks=masks, deterministic=True)[0].tolist()
    assert best != model.predict(raw, action_masks=masks, deterministic=True)[0].tolist()
    function = pickle.loads(pickle.dumps(as_function(model)))
    assert function(raw, masks).tolist() == function(env.normalize_obs(raw), masks).tolist() == best
    with pytest.raises(ValueError, match="learned from rescaled observations"):
        as_function(MaskablePPO.load(tmp_path / "model"))(raw, masks)

    with pytest.raises(ValueError, match=r"under VecNormalize.*model_vecnormalize\.pkl"):
        load(spec)
    VecNormalize(BlokusVecEnv(1, "duo")).save(tmp_path / "model_vecnormalize.pkl")
    with pytest.raises(ValueError, match="of other observations"):
        load(spec)
    VecNormalize(BlokusVecEnv(1, small)).save(tmp_path / "model_vecnormalize.pkl")
    other = load(spec).weight_hash(games[0].rules)
    env.save(tmp_path / "model_vecnormalize.pkl")
    assert pickle.loads(pickle.dumps(load(spec))).act_batch(games) == best
    assert load(spec).weight_hash(games[0].rules) != other
    assert load(f"sb3:{tmp_path}/rl_model_32_steps.zip").supports(games[0].rules)


@pytest.mark.parametrize("flat", [False, True], ids=["rewards normalised", "flattened"])
def test_wrappers_that_need_no_file_just_work(small, positions, tmp_path, flat):
    (games, raw, masks), env = positions, gymnasium.make("Blokus-v0", variant=small)
    env = FlattenObservation(env) if flat else VecNormalize(BlokusVecEnv(2, small), norm_obs=False)
    model, seen = trained(env, tmp_path / "model"), raw.reshape(len(raw), -1) if flat else raw
    best = model.predict(seen, action_masks=masks, deterministic=True)[0].tolist()
    agent = load(f"sb3:{tmp_path}/model")
    assert agent.act_batch(games) == as_function(model)(raw, masks).tolist() == best
    assert not agent.supports(get_rules(f"{small}:colors=3"))


def test_other_wrappers_are_refused_as_wrappers(small, tmp_path):
    trained(VecFrameStack(BlokusVecEnv(2, small), 3), tmp_path / "stacked")
    trained(NormalizeObservation(gymnasium.make("Blokus-v0", variant=small)), tmp_path / "scaled")
    for name, cause in {"stacked": "such as VecFrameStack", "scaled": "wrapper rescaled"}.items():
        with pytest.raises(ValueError, match=f"{cause}.*py:module:factory"):
            play_match([f"sb3:{tmp_path / name}", "random"], small, games=2)


def test_files_that_are_no_such_model_are_refused(small, tmp_path):
    PPO("MlpPolicy", gymnasium.make("Blokus-v0", variant=small)).save(tmp_path / "unmasked")
    (tmp_path / "cut.zip").write_bytes(STORED.read_bytes()[:9000])
    torch.save({}, tmp_path / "tensors.pt")
    for name, cause in {
        "unmasked.zip": "takes no action masks",
        "cut.zip": "not a zip file",
        "tensors.pt": "no item named 'data'",
        "missing.zip": "there is no file",
    }.items():
        with pytest.raises(ValueError, match=cause) as error:
            load(f"sb3:{tmp_path / name}")
        assert name in str(error.value)


def test_it_plays_in_the_arena(small):
    arguments = ["arena", SPEC, "random", "--variant", small, "--games", "4", "--json"]
    result = CliRunner().invoke(build_app(), arguments)
    assert result.exit_code == 0, result.output
    assert load(SPEC).weight_hash(get_rules(small)) in result.output


def test_it_is_rated_in_its_own_game_unless_another_is_named(tmp_path):
    round_robin([SPEC, "random"], games=2, out=tmp_path)
    assert all("size=6x6" in path.read_text() for path in tmp_path.rglob("match.json"))
    assert list(tmp_path.rglob("match.json"))


@pytest.mark.slow
def test_workers_play_the_same_games(small):
    one, two = (
        play_match([SPEC, "random"], small, games=64, temperature=1.0, workers=workers)
        for workers in (1, 2)
    )
    assert [each.margin for each in one.standings] == [each.margin for each in two.standings]
