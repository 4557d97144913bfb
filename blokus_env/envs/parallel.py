"""The PettingZoo Parallel environment, for libraries that accept nothing else."""

import threading
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from gymnasium.spaces import Dict
from numpy.typing import NDArray
from pettingzoo import ParallelEnv

from blokus_env.envs.aec import BlokusEnv, Observation
from blokus_env.envs.locking import Lockable, serialised
from blokus_env.envs.options import Frame
from blokus_env.envs.spaces import ActionSpace
from blokus_env.game import Game
from blokus_env.rules import Rules, VariantLike, checks

Observations = dict[str, Observation]
Infos = dict[str, dict[str, bool]]


class BlokusParallelEnv(Lockable, ParallelEnv):  # type: ignore[misc]
    """Every agent observes at every step, but only the one with `info["to_move"]` plays.

    The actions of the others are ignored, and may be left out.

    Args:
        variant: As for `Game`.
        idle_action: An action to mark in the masks of the agents that are not to move, for
            libraries that cannot sample from an all-zero mask. It is never played.
        **options: As for the AEC environment.
    """

    metadata: ClassVar[dict[str, Any]] = BlokusEnv.metadata

    def __init__(
        self,
        variant: VariantLike | Rules = "classic",
        *,
        idle_action: int | None = None,
        **options: Any,
    ) -> None:
        self._lock = threading.RLock()
        self._env = env = BlokusEnv(variant, **options)
        if idle_action is not None:
            idle_action = checks.integer("idle_action", idle_action, 0, env.rules.num_actions - 1)
        self.idle_action = idle_action
        self.rules = env.rules
        self.render_mode = env.render_mode
        self.possible_agents = env.possible_agents[:]
        self.agents: list[str] = []
        self.observation_spaces = env.observation_spaces
        self.action_spaces = env.action_spaces
        self.state_space = env.state_space

    @property
    def game(self) -> Game:
        """The live game. Search on a `copy()` of it."""
        return self._env.game

    def observation_space(self, agent: str) -> Dict:
        """The space of what `agent` observes, as in the AEC environment."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> ActionSpace:
        """The actions of `agent`. Pass the mask to its `sample`."""
        return self.action_spaces[agent]

    @serialised
    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observations, Infos]:
        """Start a game, with `seed` and `options` as for the AEC environment.

        Returns:
            By agent, the observations and the infos. Each of the first has "observation",
            (rows, columns, planes), and "action_mask", (actions,).
        """
        self._env.reset(seed, options)
        self.agents = self.possible_agents[:]
        return self._report()

    @serialised
    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[Observations, dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        """Play the entry in `actions` of the agent to move.

        Returns:
            By agent: observations shaped as in `reset`, rewards, terminations, truncations, infos.
        """
        env = self._env
        if not self.agents:
            raise RuntimeError("no game is under way; call reset() before step()")
        mover = env.agent_selection
        if not isinstance(actions, Mapping) or mover not in actions:
            raise ValueError(f"actions must be a dict with an entry for {mover}, who is to move")
        env.step(actions[mover])
        if env.terminations[mover]:
            self.agents = []
        observations, infos = self._report()
        return observations, dict(env.rewards), dict(env.terminations), dict(env.truncations), infos

    def _report(self) -> tuple[Observations, Infos]:
        env, observations, infos = self._env, {}, {}
        for agent in self.possible_agents:
            to_move = bool(self.agents) and agent == env.agent_selection
            observations[agent] = env.observe(agent)
            infos[agent] = {**env.infos[agent], "to_move": to_move}
            if not to_move and self.idle_action is not None:
                observations[agent]["action_mask"][self.idle_action] = 1
        return observations, infos

    def state(self) -> NDArray[np.int8]:
        """(rows, columns, planes): player 0's view, which hides nothing."""
        return self._env.state()

    def render(self) -> Frame:
        """Text, an array (height, width, 3) or None, by `render_mode`."""
        return self._env.render()

    def close(self) -> None:
        """Close the window, if there is one."""
        self._env.close()
