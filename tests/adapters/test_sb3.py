import copy
from functools import partial

import gymnasium
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer
from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3.common import evaluation
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecMonitor

from blokus_agents import FunctionAgent, load
from blokus_env import BatchEnv, BlokusGymEnv, Game, get_rules
from blokus_env.adapters.sb3 import BlokusVecEnv, BoardPolicy, PackedMaskBuffer, as_function


def ppo(env, **settings):
    defaults = {
        "policy_kwargs": {"rules": env.unwrapped.rules, "width": 8, "depth": 1},
        "rollout_buffer_class": PackedMaskBuffer,
        "n_steps": 8,
        "batch_size": 32,
        "n_epochs": 1,
        "seed": 0,
    }
    return MaskablePPO(BoardPolicy, env, **defaults | settings)


@pytest.mark.filterwarnings("ignore")  # it takes any observation with three axes for a photograph
@pytest.mark.parametrize("variant", ["classic", "duo", "trigon", "3d"])
def test_the_checker_passes(variant):
    check_env(gymnasium.make("Blokus-v0", variant=variant))


def test_the_vec_env_equals_dummy_vec_env_seed_for_seed(small):
    settings = {"variant": small, "reward": "margin"}
    ours = BlokusVecEnv(4, **settings)
    theirs = DummyVecEnv([lambda: gymnasium.make("Blokus-v0", **settings)] * 4)
    ours.seed(3), theirs.seed(3)
    assert np.array_equal(ours.reset(), theirs.reset())
    successes = set()
    for _ in range(30):
        masks = get_action_masks(ours)
        assert np.array_equal(masks, get_action_masks(theirs))
        actions = masks.shape[1] - 1 - masks[:, ::-1].argmax(1)
        (*arrays, infos), (*expected, others) = ours.step(actions), theirs.step(actions)
        assert all(map(np.array_equal, arrays, expected))
        for index in arrays[2].nonzero()[0]:
            ends = [each[index]["terminal_observation"] for each in (infos, others)]
            assert np.array_equal(*ends)
            assert infos[index]["is_success"] == (arrays[1][index] > 0)
            successes.add(infos[index]["is_success"])
    assert successes == {True, False}


def test_the_vec_env_takes_starts_and_refuses_settings_for_some_games(small):
    env, start = BlokusVecEnv(2, small, seat=1), Game(small)
    start.play(start.legal_actions()[5])
    env.set_options([{"game": start}, {}])
    env.reset()
    assert env.get_attr("game", 0)[0].history == start.history
    assert not env.has_attr("nothing")
    with pytest.raises(ValueError, match="share their settings"):
        env.env_method("set_opponent", "greedy", indices=[0])


def test_the_policy_learns_and_evaluation_keeps_the_mask(small, tmp_path):
    def make():
        return VecMonitor(BlokusVecEnv(16, small, reward="margin", on_illegal="raise"))

    model = ppo(make(), learning_rate=0.01, gamma=1.0)
    before, _ = evaluate_policy(model, model.env, 64, deterministic=False)
    callback = MaskableEvalCallback(make(), eval_freq=64, best_model_save_path=tmp_path, verbose=0)
    model.learn(1024, callback)
    after, _ = evaluate_policy(model, model.env, 64)
    assert after > before + 3
    assert (tmp_path / "best_model.zip").exists()
    with pytest.raises(ValueError, match=r"needs action_masks.*sb3_contrib"):
        evaluation.evaluate_policy(model, model.env)


def test_the_policys_figures_are_those_of_the_librarys_dense_distribution(scrambled):
    policy = scrambled(ppo(BlokusVecEnv(4, "classic")).policy)
    batch = BatchEnv(4, "classic", seed=0)
    step = batch.reset()
    for _ in range(6):
        observations, masks = torch.from_numpy(step.observation), step.action_mask()
        actions, values, log_probs = policy(observations, action_masks=masks)
        dense = policy.get_distribution(observations, masks)
        expected = policy.predict_values(observations), dense.log_prob(actions), dense.entropy()
        torch.testing.assert_close(policy.evaluate_actions(observations, actions, masks), expected)
        torch.testing.assert_close((values, log_probs), expected[:2])
        assert torch.equal(policy(observations, True, masks)[0], dense.mode())
        step = batch.step(actions.numpy())


def test_packed_masks_train_the_same_weights_in_a_32nd_of_the_memory():
    variant = "custom:size=5:pieces=3"  # whose number of actions is no multiple of 8
    packed, plain = (
        ppo(BlokusVecEnv(4, variant), rollout_buffer_class=kind).learn(64)
        for kind in (PackedMaskBuffer, MaskableRolloutBuffer)
    )
    assert all(map(torch.equal, packed.policy.parameters(), plain.policy.parameters()))
    assert plain.rollout_buffer.action_masks.nbytes > 31 * packed.rollout_buffer.action_masks.nbytes


def test_a_saved_model_becomes_an_agent_and_its_own_opponent(small, tmp_path, assert_plays_like):
    env = BlokusVecEnv(4, small, observation="rich", on_illegal="raise")
    model = ppo(env).learn(64)
    model.save(tmp_path / "model"), model.policy.save(tmp_path / "policy")
    loaded = MaskablePPO.load(tmp_path / "model", env)
    assert_plays_like(as_function(loaded), model.policy.network)
    assert_plays_like(as_function(BoardPolicy.load(tmp_path / "policy")), model.policy.network)
    agent = FunctionAgent(as_function(model), env.rules, batched=True)
    loaded.env.env_method("set_opponent", agent)
    loaded.learn(64)
    assert env.get_attr("opponent") == [agent] * 4


def test_the_stock_policy_trains_on_the_plain_environment(small):
    env = gymnasium.make("Blokus-v0", variant=small, on_illegal="raise")
    model = MaskablePPO("MlpPolicy", env, n_steps=32, batch_size=32, n_epochs=1).learn(32)
    assert FunctionAgent(as_function(model)).act(Game(small)) in Game(small).legal_actions()


def test_a_policy_for_other_rules_is_refused(small):
    env = BlokusVecEnv(4, small, observation="rich")
    with pytest.raises(ValueError, match="needs policy_kwargs"):
        ppo(env, policy_kwargs={})
    with pytest.raises(ValueError, match="observation='default'"):
        ppo(env, policy_kwargs={"rules": get_rules(small)})


def test_a_start_holds_for_one_episode_as_in_dummy_vec_env(small):
    start = Game(small)
    start.play(start.legal_actions()[5])
    settings = {"variant": small, "seat": 1}
    ours, theirs = BlokusVecEnv(2, **settings), DummyVecEnv([partial(BlokusGymEnv, **settings)] * 2)
    for env in (ours, theirs):
        env.seed(0), env.set_options({"game": start})
    assert np.array_equal(ours.reset(), theirs.reset())
    for _ in range(12):
        actions = get_action_masks(ours).argmax(1)
        assert np.array_equal(ours.step(actions)[0], theirs.step(actions)[0])
    assert all(game.history[0] != start.history[0] for game in ours.get_attr("game"))


def test_a_copied_agent_follows_the_weights_as_they_change(small, scrambled, assert_plays_like):
    model = ppo(BlokusVecEnv(4, small))
    function = copy.deepcopy(as_function(model))
    assert_plays_like(function, scrambled(model.policy).network)


@pytest.mark.slow
def test_a_model_becomes_its_own_opponent_in_other_processes(small, scrambled):
    env = SubprocVecEnv([partial(BlokusGymEnv, small, seat=1)] * 2, "spawn")
    try:
        rules = get_rules(small)
        model = MaskablePPO("MlpPolicy", env, lambda _: 1e-3, n_steps=8, batch_size=16).learn(16)
        scrambled(model.policy)
        agent = FunctionAgent(as_function(model), rules, batched=True)
        env.env_method("set_opponent", agent)
        env.reset()
        assert [game.history for game in env.get_attr("game")] == [[agent.act(Game(rules))]] * 2
        env.env_method("set_opponent", load("random", seed=0))
        env.seed(0), env.reset()
        assert len({game.history[0] for game in env.get_attr("game")}) == 2
    finally:
        env.close()


def test_weights_and_a_time_limit_work_as_in_dummy_vec_env(small):
    settings = {"variant": small, "opponent": {"random": 1, "greedy": 2}, "max_episode_steps": 4}
    ours = BlokusVecEnv(4, **settings)
    theirs = DummyVecEnv([lambda: gymnasium.make("Blokus-v0", **settings)] * 4)
    for env in (ours, theirs):
        env.seed(0), env.reset()
    seen = set()
    for _ in range(20):
        actions = get_action_masks(ours).argmax(1)
        (*arrays, infos), (*expected, others) = ours.step(actions), theirs.step(actions)
        assert all(map(np.array_equal, arrays, expected))
        for info, other in zip(infos, others, strict=True):
            assert np.array_equal(info["opponents"], other["opponents"])
            assert info.get("TimeLimit.truncated", False) == other["TimeLimit.truncated"]
            assert not (other["TimeLimit.truncated"] and info["is_success"])
            seen.add((info["opponents"].max(), other["TimeLimit.truncated"]))
    assert len(seen) == 4


def test_a_partner_takes_the_team_mates_seat():
    class Mate:
        def __init__(self):
            self.players = set()

        def act(self, game):
            self.players.add(game.player)
            return game.legal_actions()[0]

    first, second = Mate(), Mate()
    env = BlokusVecEnv(2, "classic", teams=True, partner=first, seat=1)
    env.reset()
    for _ in range(2):
        env.step(np.argmax(env.env_method("action_masks"), 1))
        env.env_method("set_partner", second)
    assert first.players == second.players == {3}
