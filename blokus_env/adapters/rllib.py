"""RLlib: a multi-agent environment, and a module that honours its masks."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray

from blokus_env.adapters.extras import needs_extra
from blokus_env.adapters.network import BoardNetwork, Function, ModelFunction
from blokus_env.envs.aec import BlokusEnv
from blokus_env.game import Game

with needs_extra("rllib"):
    from ray.rllib.core.columns import Columns
    from ray.rllib.core.rl_module.apis import ValueFunctionAPI
    from ray.rllib.core.rl_module.torch import TorchRLModule
    from ray.rllib.env.multi_agent_env import MultiAgentEnv

__all__ = ["BlokusMultiAgentEnv", "MaskingModule", "as_function"]

ByAgent = dict[str, Any]


class BlokusMultiAgentEnv(MultiAgentEnv):  # type: ignore[misc]
    """Only the agent to move observes, and it gets the rewards since its last move.

    Observations are `{"observations": ..., "action_mask": ...}` in float32, channels last.

    Args:
        config: RLlib's `env_config`: the arguments of `blokus_env.env`, by name.
    """

    def __init__(self, config: Mapping[str, Any] | None = None) -> None:
        self._env = env = BlokusEnv(**(config or {}))
        self.rules, self.render_mode = env.rules, env.render_mode
        self.agents, self.possible_agents = env.possible_agents[:], env.possible_agents[:]
        super().__init__()
        high = env.state_space.high.astype(np.float32)
        space = spaces.Dict(
            observations=spaces.Box(np.zeros_like(high), high),
            action_mask=spaces.Box(0, 1, (env.rules.num_actions,)),
        )
        self.observation_spaces = dict.fromkeys(self.agents, space)
        self.action_spaces = env.action_spaces

    @property
    def game(self) -> Game:
        """The live game."""
        return self._env.game

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[ByAgent, ByAgent]:
        """Start a game, with `seed` and `options` as for the AEC environment."""
        super().reset(seed=seed, options=options)
        self._env.reset(seed, options)
        observations, _, _, _, infos = self._report()
        return observations, infos

    def step(self, action_dict: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        """Play the entry in `action_dict` of the agent to move. Each result is a dict by agent."""
        env = self._env
        if not env.agents:
            raise RuntimeError("no game is under way; call reset() before step()")
        if env.agent_selection not in action_dict:
            raise ValueError(f"there is no action for {env.agent_selection}, who is to move")
        env.step(action_dict[env.agent_selection])
        return self._report()

    def _report(self) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        env = self._env
        observations, rewards, terminations, infos = {}, {}, {}, {}
        while env.agents:
            agent = env.agent_selection
            seen, rewards[agent], terminations[agent], _, infos[agent] = env.last()
            observations[agent] = _as_floats(seen["observation"], seen["action_mask"])
            if not terminations[agent]:
                break
            env.step(None)
        terminations["__all__"] = not env.agents
        return observations, rewards, terminations, dict.fromkeys(terminations, False), infos

    def render(self) -> Any:
        """Text, an array (height, width, 3) or None, by `render_mode`."""
        return self._env.render()

    def close(self) -> None:
        """Close the window, if there is one."""
        self._env.close()


def _as_floats(observation: NDArray[Any], mask: NDArray[Any]) -> dict[str, NDArray[np.float32]]:
    return {"observations": observation.astype(np.float32), "action_mask": mask.astype(np.float32)}


class MaskingModule(TorchRLModule, ValueFunctionAPI):  # type: ignore[misc]
    """A `BoardNetwork` for PPO. Its `model_config` is `rules`, and maybe `width` and `depth`."""

    def setup(self) -> None:
        """Build the network. RLlib calls this."""
        settings = self.model_config if isinstance(self.model_config, Mapping) else {}
        if "rules" not in settings:
            raise ValueError('MaskingModule needs model_config={"rules": env.rules}')
        size = {name: settings[name] for name in ("width", "depth") if name in settings}
        self.network = BoardNetwork(settings["rules"], **size)
        self.network.rules.planes.check(self.observation_space["observations"])

    def _forward(self, batch: Any, **_: Any) -> dict[str, Any]:
        seen = batch[Columns.OBS]
        logits, values = self.network(seen["observations"], seen["action_mask"])
        # The values stand in for embeddings, which RLlib hands back to `compute_values`.
        return {Columns.ACTION_DIST_INPUTS: logits, Columns.EMBEDDINGS: values}

    def compute_values(self, batch: Any, embeddings: Any = None) -> Any:
        """The values, (n,), of a `batch`. `embeddings` from the forward pass save the work."""
        if embeddings is None:
            embeddings = self.network.value(batch[Columns.OBS]["observations"])
        return embeddings[..., 0]


def as_function(module: Any) -> Function:
    """A masking `module`'s likeliest actions, as a function for `FunctionAgent`.

    It maps observations (..., rows, columns, planes) and masks (..., actions) to actions.
    """
    return ModelFunction("rllib_module", _best_actions, module)


def _best_actions(module: Any, observation: NDArray[Any], mask: NDArray[Any]) -> NDArray[np.int64]:
    rows = observation.reshape(-1, *observation.shape[-3:]), mask.reshape(-1, mask.shape[-1])
    device = next(module.parameters()).device
    seen = {key: torch.from_numpy(row).to(device) for key, row in _as_floats(*rows).items()}
    with torch.no_grad():
        logits = module.forward_inference({Columns.OBS: seen})[Columns.ACTION_DIST_INPUTS]
    actions: NDArray[np.int64] = logits.argmax(1).cpu().numpy()
    return actions.reshape(mask.shape[:-1])
