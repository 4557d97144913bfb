"""Enters the environments in the registries of Gymnasium and PettingZoo."""

import gymnasium
import pettingzoo


def register() -> None:
    if "Blokus-v0" in gymnasium.registry:  # the package is being reloaded
        return
    gymnasium.register(
        "Blokus-v0",
        entry_point="blokus_env.envs.gym:BlokusGymEnv",
        vector_entry_point="blokus_env.envs.vector:BlokusVectorEnv",
        # The environment makes these wrappers' checks itself, and they would hide action_masks().
        order_enforce=False,
        disable_env_checker=True,
    )
    gymnasium.register(
        "BlokusChat-v0",
        entry_point="blokus_env.chat:BlokusChatEnv",
        order_enforce=False,
        disable_env_checker=True,
    )
    if hasattr(pettingzoo, "register"):  # from 1.27
        pettingzoo.register("aec", "blokus_v0", "blokus_env.blokus_v0:env")
        pettingzoo.register("parallel", "blokus_v0", "blokus_env.blokus_v0:parallel_env")
