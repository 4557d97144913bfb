import math

import numpy as np
import pytest
import torch

import blokus_env
from blokus_agents import FunctionAgent
from blokus_env.adapters.network import BoardNetwork

pytest.importorskip("tianshou")

from tianshou.algorithm import DQN
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.modelfree.reinforce import ProbabilisticActorPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv, PettingZooEnv
from tianshou.utils.net.common import Net
from tianshou.utils.torch_utils import policy_within_training_step

from blokus_env.adapters.tianshou import BlokusTianshouEnv, MaskedActor, as_function


def collect(policy, variant, **options):
    def make():
        return BlokusTianshouEnv(variant, reward="score", on_illegal="raise", **options)

    buffer = VectorReplayBuffer(200, 4)
    collector = Collector(policy, DummyVectorEnv([make] * 4), buffer, exploration_noise=True)
    with policy_within_training_step(policy):
        return collector.collect(n_episode=8, reset_before_collect=True), buffer


def test_the_actor_only_samples_legal_actions_and_becomes_an_agent(
    small, scrambled, assert_plays_like
):
    env = BlokusTianshouEnv(small, observation="rich")
    assert env.observation_space.contains(env.reset()[0])
    network = scrambled(BoardNetwork(env.rules))
    policy = ProbabilisticActorPolicy(
        actor=MaskedActor(network),
        dist_fn=lambda logits: torch.distributions.Categorical(logits=logits),
        action_space=env.action_space,
        action_scaling=False,
    )
    stats, buffer = collect(policy, small, observation="rich")
    ends = buffer[:][buffer[:].terminated].info
    assert sorted(stats.returns) == sorted(ends.scores[np.arange(8), ends.seat])
    assert "action_mask" not in ends
    assert_plays_like(as_function(policy), network)


def test_dqn_with_tianshous_own_network_honours_the_mask(small):
    env = BlokusTianshouEnv(small)
    net = Net(
        state_shape=math.prod(env.rules.observation_shape), action_shape=env.rules.num_actions
    )
    policy = DiscreteQLearningPolicy(model=net, action_space=env.action_space, eps_training=0.5)
    _, buffer = collect(policy, small)
    with policy_within_training_step(policy):
        assert math.isfinite(
            DQN(policy=policy, optim=AdamOptimizerFactory()).update(buffer, 16).loss
        )
    game = blokus_env.Game(small)
    assert FunctionAgent(as_function(policy)).act(game) in game.legal_actions()


def test_tianshous_own_wrapper_plays_the_aec_environment(small):
    env = PettingZooEnv(inner := blokus_env.env(small, reward="score"))
    (seen, _), totals, terminated = env.reset(), np.zeros(2), False
    while not terminated:
        seen, rewards, terminated, _, _ = env.step(np.argmax(seen["mask"]))
        totals += rewards
    assert totals.tolist() == inner.game.scores.tolist()


def test_weighted_opponents_reach_the_info(small):
    env = BlokusTianshouEnv(small, opponent={"random": 1, "greedy": 2}, seat=0)
    assert {tuple(env.reset(seed=seed)[1]["opponents"]) for seed in range(9)} == {(-1, 0), (-1, 1)}
