"""Tianshou: an environment whose observations carry the mask, and an actor that honours it."""

from typing import Any

import gymnasium
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from blokus_env.adapters.extras import needs_extra
from blokus_env.adapters.network import BoardNetwork, Function, ModelFunction
from blokus_env.envs.gym import BlokusGymEnv
from blokus_env.rules import Rules, VariantLike

with needs_extra("tianshou"):
    from tianshou.data import Batch

__all__ = ["BlokusTianshouEnv", "BoardCritic", "MaskedActor", "as_function"]


class BlokusTianshouEnv(gymnasium.Wrapper[dict[str, Any], Any, Any, Any]):
    """`Blokus-v0` with observations `{"obs": ..., "mask": ...}`, which Q-learning also honours.

    Args:
        variant: As for `Game`.
        **options: As for `Blokus-v0`.
    """

    def __init__(self, variant: VariantLike | Rules = "classic", **options: Any) -> None:
        env = BlokusGymEnv(variant, **options)
        super().__init__(env)
        self.rules, self.set_opponent = env.rules, env.set_opponent
        mask = gymnasium.spaces.Box(0, 1, (env.rules.num_actions,), np.bool_)  # type: ignore[arg-type]
        self.observation_space = gymnasium.spaces.Dict(obs=env.observation_space, mask=mask)

    def reset(self, **settings: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        """Start a game. The `**settings` are `seed` and `options`, as for `Blokus-v0`."""
        observation, info = self.env.reset(**settings)
        return _with_mask(observation, info), info

    def step(self, action: Any) -> tuple[dict[str, Any], Any, bool, bool, dict[str, Any]]:
        """Play `action`. "obs" is (rows, columns, planes), and "mask" is (actions,)."""
        observation, reward, terminated, truncated, info = self.env.step(action)
        return _with_mask(observation, info), reward, terminated, truncated, info


def _with_mask(observation: Any, info: dict[str, Any]) -> dict[str, Any]:
    """Takes the mask out of `info`, which a replay buffer would store as well."""
    return {"obs": observation, "mask": info.pop("action_mask").view(bool)}


class MaskedActor(nn.Module):
    """A `network`'s masked logits, for an on-policy algorithm. Tianshou's own ignore the mask."""

    def __init__(self, network: BoardNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, obs: Any, state: Any = None, info: Any = None) -> tuple[Tensor, Any]:
        """Logits (n, actions) for `obs`, and `state` as it came. `info` is ignored."""
        return self.network(obs["obs"], obs["mask"])[0], state


class BoardCritic(nn.Module):
    """Values for an on-policy algorithm. It may share its `network` with the actor."""

    def __init__(self, network: BoardNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, obs: Any) -> Tensor:
        """Values (n, 1) for a batch `obs` of the environment's observations."""
        return self.network.value(obs["obs"])


def as_function(policy: nn.Module) -> Function:
    """The best legal actions of an actor-critic or Q-learning `policy`, for `FunctionAgent`.

    It maps observations (..., rows, columns, planes) and masks (..., actions) to actions.
    """
    return ModelFunction("tianshou_policy", _best_actions, policy)


def _best_actions(
    policy: nn.Module, observation: NDArray[Any], mask: NDArray[Any]
) -> NDArray[np.int64]:
    legal = mask.reshape(-1, mask.shape[-1]) != 0
    inputs = Batch(obs=observation.reshape(-1, *observation.shape[-3:]), mask=legal)
    with torch.no_grad():
        scores = policy(Batch(obs=inputs, info=Batch())).logits.cpu().numpy()
    actions: NDArray[np.int64] = np.where(legal, scores, -np.inf).argmax(1)
    return actions.reshape(mask.shape[:-1])
