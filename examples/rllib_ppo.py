"""RLlib's PPO learns a small board by self-play, in this process and without starting Ray.

pip install ".[rllib]"
python examples/rllib_ppo.py
"""

from blokus_env.adapters.rllib import BlokusMultiAgentEnv, MaskingModule, as_function

# isort: split
import typer
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module import MultiRLModuleSpec, RLModuleSpec
from ray.rllib.env.multi_agent_env_runner import MultiAgentEnvRunner

import blokus_env
from blokus_agents import FunctionAgent
from blokus_agents.arena import play_match

ROLLOUT = 512


def main(
    variant: str = "custom:size=9", steps: int = 5120, games: int = 400, seed: int = 0
) -> None:
    """Train for some moves, then play some games against random."""
    rules = blokus_env.get_rules(variant, observation="rich")
    module = RLModuleSpec(MaskingModule, model_config={"rules": rules, "width": 16})
    config = (
        PPOConfig()
        .environment(
            BlokusMultiAgentEnv,
            env_config={"variant": rules, "reward": lambda before, after, _: (after - before) / 10},
            disable_env_checking=True,  # RLlib's check plays an unmasked action, and so forfeits
        )
        .multi_agent(policies={"shared"}, policy_mapping_fn=lambda *_, **__: "shared")
        .rl_module(rl_module_spec=MultiRLModuleSpec(rl_module_specs={"shared": module}))
        .env_runners(num_env_runners=0, num_envs_per_env_runner=8)
        .training(lr=3e-3, gamma=1.0, lambda_=0.7, entropy_coeff=0.02, use_kl_loss=False)
        .debugging(seed=seed)
    )

    # `config.build_algo().train()` does the same with workers, for which it starts Ray.
    runner = MultiAgentEnvRunner(config)
    learner = config.build_learner(spaces=runner.get_spaces())
    for done in range(ROLLOUT, steps + 1, ROLLOUT):
        runner.module.set_state(learner.module.get_state())
        episodes = runner.sample(num_timesteps=ROLLOUT)
        learner.update(
            episodes=episodes,
            timesteps={"num_env_steps_sampled_lifetime": done},
            minibatch_size=128,
            shuffle_batch_per_epoch=True,
        )
        print(f"{done} steps, mean return {runner.get_metrics()['episode_return_mean']}")
    runner.stop()

    agent = FunctionAgent(as_function(learner.module["shared"]), rules, batched=True)
    print(play_match({"trained": agent, "random": "random"}, variant, games=games, seed=seed))


if __name__ == "__main__":
    typer.run(main)
