"""TorchRL: a batched environment for one learner."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from blokus_env.adapters.extras import needs_extra
from blokus_env.adapters.network import Function, ModelFunction
from blokus_env.envs.opponents import Opponent
from blokus_env.envs.vector import BlokusVectorEnv
from blokus_env.rules import Rules, VariantLike

with needs_extra("torchrl"):
    from tensordict import TensorDict
    from torchrl.data import Binary, Categorical, Composite, Unbounded
    from torchrl.envs import EnvBase, ExplorationType, set_exploration_type

__all__ = ["BlokusTorchEnv", "as_function"]


class BlokusTorchEnv(EnvBase):  # type: ignore[misc]
    """The native vector environment, with the keys "observation", "action_mask" and "opponents".

    Its random actions, as in `rollout` without a policy, are legal ones.

    Args:
        num_envs: How many games run side by side. It is the batch size.
        variant: As for `Game`.
        **options: As for `gymnasium.make_vec("Blokus-v0")`.
        device: Where the tensors go. The games are played on the processor.
    """

    def __init__(
        self,
        num_envs: int,
        variant: VariantLike | Rules = "classic",
        *,
        device: torch.device | str | None = None,
        **options: Any,
    ) -> None:
        env = BlokusVectorEnv(num_envs, variant, autoreset_mode="Disabled", **options)
        super().__init__(device=device, batch_size=[num_envs])
        self._env, self.rules = env, env.rules
        self._next_seed: int | None = None
        actions = self.rules.num_actions
        self.observation_spec = Composite(
            observation=Unbounded((num_envs, *self.rules.observation_shape), dtype=torch.int8),
            action_mask=Binary(shape=(num_envs, actions), dtype=torch.bool),
            opponents=Unbounded((num_envs, self.rules.num_players), dtype=torch.int64),
            shape=(num_envs,),
        )
        self.action_spec = Categorical(actions, (num_envs,))
        self.reward_spec = Unbounded((num_envs, 1))
        self._ends = ["done", "terminated"] + ["truncated"] * ("max_episode_steps" in options)
        flag = Categorical(2, (num_envs, 1), dtype=torch.bool)
        self.done_spec = Composite({key: flag.clone() for key in self._ends}, shape=(num_envs,))

    def set_opponent(self, opponent: Opponent) -> None:
        """Change the `opponent` in every game, from its next move on."""
        self._env.set_opponent(opponent)

    def _set_seed(self, seed: int | None) -> None:
        self._next_seed = seed

    def _reset(self, tensordict: Any = None, options: Any = None, **_: Any) -> Any:
        options = dict(options or {})
        if tensordict is not None and "_reset" in tensordict:
            options["reset_mask"] = tensordict["_reset"].reshape(-1).cpu().numpy()
        observations, info = self._env.reset(seed=self._next_seed, options=options)
        self._next_seed = None
        over = self._env._matches.over.copy()
        return self._tensors(observations, info, over, np.zeros_like(over))

    def _step(self, tensordict: Any) -> Any:
        actions = tensordict["action"].cpu().numpy()
        observations, rewards, terminated, truncated, info = self._env.step(actions)
        column = rewards.astype(np.float32)[:, None]
        return self._tensors(observations, info, terminated, truncated, reward=column)

    def _tensors(self, observations: Any, info: Any, over: Any, cut: Any, **more: Any) -> Any:
        ends = {"done": over | cut, "terminated": over, "truncated": cut}
        arrays = {
            "observation": observations,
            "action_mask": info["action_mask"].view(bool),
            "opponents": info["opponents"],
            **{key: ends[key][:, None] for key in self._ends},
        }
        return TensorDict(arrays | more, self.batch_size, device=self.device)

    def rand_action(self, tensordict: Any = None) -> Any:
        """Put a random legal "action", (games,), into `tensordict` or a new one."""
        masks = self._env.action_masks().view(bool)
        legal = [row.nonzero()[0] for row in masks]
        actions = [int(row[int(torch.randint(len(row), ()))]) for row in legal]
        if tensordict is None:
            tensordict = TensorDict({}, self.batch_size, device=self.device)
        return tensordict.set("action", torch.tensor(actions))

    def close(self, *, raise_if_closed: bool = True) -> None:
        """Close the vector environment. `raise_if_closed` is as in TorchRL."""
        self._env.close()
        super().close(raise_if_closed=raise_if_closed)


def as_function(actor: torch.nn.Module) -> Function:
    """An `actor` from "observation" and "action_mask" to "action", for `FunctionAgent`.

    It maps observations (..., rows, columns, planes) and masks (..., actions) to actions.
    """
    return ModelFunction("torchrl_actor", _best_actions, actor)


def _best_actions(
    actor: torch.nn.Module, observation: NDArray[Any], mask: NDArray[Any]
) -> NDArray[np.int64]:
    inputs = {"observation": observation, "action_mask": mask != 0}
    device = next((parameter.device for parameter in actor.parameters()), None)
    with torch.no_grad(), set_exploration_type(ExplorationType.DETERMINISTIC):
        outputs = actor(TensorDict(inputs, mask.shape[:-1], device=device))
    actions: NDArray[np.int64] = outputs["action"].cpu().numpy()
    return actions
