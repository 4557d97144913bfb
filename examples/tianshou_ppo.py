"""Tianshou's PPO learns Duo against the random player.

pip install ".[tianshou]"
python examples/tianshou_ppo.py
"""

from blokus_env.adapters.tianshou import BlokusTianshouEnv, BoardCritic, MaskedActor, as_function

# isort: split
import numpy as np
import torch
import typer
from tianshou.algorithm import PPO
from tianshou.algorithm.modelfree.reinforce import ProbabilisticActorPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.trainer import OnPolicyTrainerParams

from blokus_agents import FunctionAgent
from blokus_agents.arena import play_match
from blokus_env.adapters.network import BoardNetwork

ENVS, ROLLOUT = 32, 512


def main(variant: str = "duo", steps: int = 20_480, games: int = 400, seed: int = 0) -> None:
    """Train for some of the learner's steps, then play some games against random."""
    torch.manual_seed(seed)
    np.random.seed(seed)  # noqa: NPY002 (Tianshou shuffles with it)

    def make_env() -> BlokusTianshouEnv:
        return BlokusTianshouEnv(variant, opponent="random", reward="score", observation="rich")

    env, envs = make_env(), DummyVectorEnv([make_env] * ENVS)
    envs.seed(seed)
    policy = ProbabilisticActorPolicy(
        actor=MaskedActor(BoardNetwork(env.rules, width=16)),
        dist_fn=lambda logits: torch.distributions.Categorical(logits=logits),
        action_space=env.action_space,
        action_scaling=False,
    )
    algorithm = PPO(
        policy=policy,
        critic=BoardCritic(BoardNetwork(env.rules, width=16)),
        optim=AdamOptimizerFactory(lr=3e-3),
        gamma=1.0,
        gae_lambda=0.7,
        ent_coef=0.02,
        return_scaling=True,
    )
    algorithm.run_training(
        OnPolicyTrainerParams(
            training_collector=Collector(algorithm, envs, VectorReplayBuffer(ROLLOUT, ENVS)),
            max_epochs=1,
            epoch_num_steps=steps,
            collection_step_num_env_steps=ROLLOUT,
            update_step_num_repetitions=1,
            batch_size=128,
        )
    )

    agent = FunctionAgent(as_function(policy), env.rules, batched=True)
    print(play_match({"trained": agent, "random": "random"}, variant, games=games, seed=seed))


if __name__ == "__main__":
    typer.run(main)
