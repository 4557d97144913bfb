"""Stable-Baselines3's MaskablePPO learns Duo against the greedy player.

pip install ".[sb3]"
python examples/sb3_ppo.py
"""

from pathlib import Path
from typing import Any

from blokus_env.adapters.sb3 import BlokusVecEnv, BoardPolicy, PackedMaskBuffer, as_function

# isort: split
import typer
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecMonitor

from blokus_agents import FunctionAgent
from blokus_agents.arena import play_match


def lead_gained(before: Any, after: Any, terminated: Any) -> Any:
    """A reward at every move teaches far faster than one win or loss at the end."""
    gain = after - before
    return (gain - gain.mean(1, keepdims=True)) / 5


def main(
    variant: str = "duo",
    steps: int = 60_000,
    games: int = 400,
    seed: int = 0,
    save: Path | None = None,
) -> None:
    """Train for some of the learner's steps, then play some games against greedy."""
    env = BlokusVecEnv(64, variant, opponent="greedy", reward=lead_gained, observation="rich")
    model = MaskablePPO(
        BoardPolicy,
        VecMonitor(env),
        policy_kwargs={"rules": env.rules},
        rollout_buffer_class=PackedMaskBuffer,
        learning_rate=lambda remaining: 3e-3 * max(remaining, 0.1),
        n_steps=16,
        batch_size=128,
        n_epochs=1,
        gamma=1.0,
        gae_lambda=0.7,
        ent_coef=0.02,
        seed=seed,
        verbose=1,
    )
    model.learn(steps, log_interval=10)
    if save:
        model.save(save)

    agent = FunctionAgent(as_function(model), env.rules, batched=True)
    print(play_match({"trained": agent, "greedy": "greedy"}, variant, games=games, seed=seed))


if __name__ == "__main__":
    typer.run(main)
