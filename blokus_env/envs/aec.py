"""The PettingZoo AEC environment."""

import threading
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from gymnasium.spaces import Dict
from numpy.typing import NDArray
from pettingzoo import AECEnv

from blokus_env.engine import seed_streams, single
from blokus_env.envs import spaces
from blokus_env.envs.locking import Lockable, serialised
from blokus_env.envs.options import RENDER_FPS, RENDER_MODES, Display, Frame, Referee
from blokus_env.envs.rewards import Reward, RewardFunction
from blokus_env.envs.starts import reset_options, starting_game
from blokus_env.game import Game, IllegalMoveError, as_rules
from blokus_env.rules import Rules, VariantLike, checks

Observation = dict[str, NDArray[np.int8]]


class BlokusEnv(Lockable, AECEnv):  # type: ignore[misc]
    """Agents are players, not colours. Blocked colours are skipped, and all agents end together.

    It makes the checks of PettingZoo's standard wrappers itself, since they would cost several
    times a step. Calls from several threads take turns.

    Args:
        variant: As for `Game`.
        reward: "outcome", "margin", "score" or `f(scores_before, scores_after, terminated)`,
            whose scores and result are (games, players), and whose flags are (games,).
        on_illegal: "forfeit" ends the game against the offender, "raise" raises.
        render_mode: "ansi", "rgb_array" or "human".
        **options: The game options and `observation`.
    """

    metadata: ClassVar[dict[str, Any]] = {
        "name": "blokus_v0",
        "render_modes": list(RENDER_MODES),
        "render_fps": RENDER_FPS,
        "is_parallelizable": False,
    }

    def __init__(
        self,
        variant: VariantLike | Rules = "classic",
        *,
        reward: str | RewardFunction = "outcome",
        on_illegal: str = "forfeit",
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        super().__init__()
        self._lock = threading.RLock()  # `step` and `last` avoid `with`, which costs them 3%
        self.rules = rules = as_rules(variant, **options)
        self._referee = Referee(on_illegal, "observation['action_mask']")
        self._display = Display(render_mode)
        self.render_mode = self._display.mode
        self.game = Game(rules)
        self.possible_agents = [f"player_{player}" for player in range(rules.num_players)]
        self.agents: list[str] = []
        self.observation_spaces = {
            agent: Dict(
                observation=spaces.observation_space(rules), action_mask=spaces.mask_space(rules)
            )
            for agent in self.possible_agents
        }
        self.action_spaces = {agent: spaces.action_space(rules) for agent in self.possible_agents}
        self.state_space = spaces.observation_space(rules)
        self._players = {agent: player for player, agent in enumerate(self.possible_agents)}
        self._reward = Reward(rules, reward)
        self._stream = seed_streams(None, 1)
        self._was_reset = self._playing = self._first_step = False

    def observation_space(self, agent: str) -> Dict:
        """The space of what `observe` gives `agent`."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.ActionSpace:
        """The actions of `agent`. Pass the mask to its `sample`."""
        return self.action_spaces[agent]

    @serialised
    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Start a game.

        Args:
            seed: For a neutral colour's moves.
            options: `{"game": game}` starts from a copy of that position.
        """
        start = reset_options(options).get("game")
        game = Game(self.rules) if start is None else starting_game(self.rules, start)
        if seed is not None:
            self._stream = seed_streams(checks.seed(seed), 1)
        self.game = game
        self._was_reset = self._playing = self._first_step = True
        self.agents = self.possible_agents[:]
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = self.rewards.copy()
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = self.terminations.copy()
        self.infos = {agent: {"illegal_move": False} for agent in self.agents}
        self._pass_turn()
        if self.render_mode == "human":
            self.render()

    def observe(self, agent: str) -> Observation:
        """The view of `agent`, at any time.

        Returns:
            "observation", of `rules.observation_shape`, and "action_mask", of shape (actions,),
            which is all zero unless it is that agent's turn.
        """
        player = self._players.get(agent)
        if player is None:
            return self.observe(checks.one_of("agent", agent, self.possible_agents))
        if not self._was_reset:
            raise _not_reset("observe")
        game, rules = self.game, self.rules  # no lock: this only reads, by an atomic kernel
        observation = np.empty(rules.observation_shape, np.int8)
        mask = np.zeros(rules.num_actions, np.int8)
        marked = mask if self._playing and player == game.player else None
        rich = rules.observation == "rich" or None
        single.observe(game.tables, game.state, player, observation, marked, rich)
        return {"observation": observation, "action_mask": mask}

    @serialised
    def state(self) -> NDArray[np.int8]:
        """The whole position, for a centralised critic: player 0's view, as nothing is hidden.

        Returns:
            An array of `rules.observation_shape`.
        """
        if not self._was_reset:
            raise _not_reset("state")
        return self.game.observe(0)

    def last(self, observe: bool = True) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """The selected agent's observation (if `observe`), reward, two end flags and info."""
        self._lock.acquire()
        try:
            if not self.agents:
                raise self._no_agents("last")
            agent = self.agent_selection
            return (
                self.observe(agent) if observe else None,
                self._cumulative_rewards[agent],
                self.terminations[agent],
                self.truncations[agent],
                self.infos[agent],
            )
        finally:
            self._lock.release()

    def agent_iter(self, max_iter: int = 2**63) -> Iterator[str]:
        """The selected agent, until none is left or `max_iter` times."""
        if not self._was_reset:
            raise _not_reset("agent_iter")
        while self.agents and max_iter > 0:
            max_iter -= 1
            yield self.agent_selection

    def step(self, action: Any) -> None:
        """Play the selected agent's `action`, which is None once it is terminated or truncated.

        If the reward function fails, nothing changes.
        """
        self._lock.acquire()
        try:
            if not self.agents:
                raise self._no_agents("step")
            agent = self.agent_selection
            if self.terminations[agent] or self.truncations[agent] or not self._playing:
                self._leave(action)
            elif callable(self._reward.kind):
                self._play_or_undo(action)
            else:
                self._play(action)
            if self.render_mode == "human" and action is not None:
                self.render()
        finally:
            self._lock.release()

    def _play_or_undo(self, action: Any) -> None:
        position, stream, attributes = self.game.copy(), self._stream.copy(), vars(self).copy()
        try:
            self._play(action)
        except BaseException:
            self.game.state.view(np.uint8)[:] = position.state.view(np.uint8)
            self.__dict__.update(attributes, _stream=stream)
            raise

    def _play(self, action: Any) -> None:
        game, agent = self.game, self.agent_selection
        before = None if self._reward.only_at_end else game.scores[None]
        try:
            game.play(action)
        except IllegalMoveError as error:
            self._forfeit(agent, action, error)
            return
        self._pass_turn()
        if before is not None or not self._playing:
            after = game.scores[None]
            flags = np.array([[not self._playing], [self._first_step]])
            self._pay(agent, self._reward(after if before is None else before, after, *flags))
        self._first_step = False

    def _pass_turn(self) -> None:
        game = self.game
        while (player := game.player) is None:
            if game.is_over:
                self._terminate()
                return
            game.play(single.choose(game.tables, game.state, False, self._stream))
        self.agent_selection = self.possible_agents[player]

    def _terminate(self) -> None:
        self._playing = False
        self.terminations = dict.fromkeys(self.agents, True)
        self.agent_selection = self.agents[0]

    def _pay(self, mover: str, rewards: NDArray[np.float64]) -> None:
        self.rewards = dict(zip(self.agents, rewards[0].tolist(), strict=True))
        self._cumulative_rewards[mover] = 0.0
        self._accumulate_rewards()

    def _forfeit(self, agent: str, action: Any, error: IllegalMoveError) -> None:
        if not self.rules.actions.in_range(action):
            raise error
        self._referee.object_to(f"{agent} forfeits the game: ", str(error))
        offender, first = np.array([self._players[agent]]), np.array([self._first_step])
        self._pay(agent, self._reward.forfeit(self.game.scores[None], offender, first))
        self.infos[agent] = {"illegal_move": True}
        self._terminate()

    def _leave(self, action: Any) -> None:
        if action is not None:
            raise ValueError(f"the game is over, so the only valid action is None, not {action!r}")
        if self._playing:  # a wrapper has ended this agent's game, and the others cannot play on
            self._playing = False
            self.truncations.update({a: True for a in self.agents if not self.terminations[a]})
        self._was_dead_step(None)

    def _no_agents(self, method: str) -> RuntimeError:
        if not self._was_reset:
            return _not_reset(method)
        return RuntimeError(f"{method}() was called after the game was over; call reset()")

    @serialised
    def render(self) -> Frame:
        """Text, an array (height, width, 3) or None, by `render_mode`."""
        return self._display.render(self.game, self.metadata["render_fps"])

    @serialised
    def close(self) -> None:
        """Close the window, if there is one."""
        self._display.close()


def _not_reset(method: str) -> RuntimeError:
    return RuntimeError(f"call reset() before {method}()")
