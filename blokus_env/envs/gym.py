"""The Gymnasium environment: one learner, with its opponents as part of the world."""

import threading
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from blokus_env.envs import spaces
from blokus_env.envs.locking import serialised
from blokus_env.envs.matches import IDLE_ACTION, Matches, States, SwappableOpponent
from blokus_env.envs.opponents import Opponent
from blokus_env.envs.options import RENDER_FPS, RENDER_MODES, Display
from blokus_env.envs.rewards import RewardFunction
from blokus_env.envs.starts import reset_options, starting_game
from blokus_env.game import Game, IllegalMoveError, as_rules
from blokus_env.rules import Rules, VariantLike, checks

Observation = NDArray[np.int8]


class BlokusGymEnv(SwappableOpponent, gymnasium.Env[Any, Any]):
    """`Blokus-v0`. A step is the learner's move and every other move up to its next turn.

    `info` holds "action_mask", "illegal_move", "seat", and for every player "scores" and
    "opponents": the place in the list or dict of the opponent or partner that it drew, or -1 for
    the learner. Calls from several threads take turns.

    Args:
        variant: As for `Game`.
        opponent: A spec such as "greedy" or "pretrained", any agent, or a list or a dict of
            weights from which each other seat draws one for each game.
        partner: The same for the learner's team-mate, who otherwise draws from `opponent`.
        seat: The player that the learner is. None draws one for each game.
        reward: "outcome", "margin", "score" or `f(scores_before, scores_after, terminated)`,
            whose scores and result are (games, players), and whose flags are (games,).
        on_illegal: "forfeit" ends the game against the learner, "raise" raises.
        render_mode: "ansi", "rgb_array" or "human".
        **options: The game options and `observation`.
    """

    metadata = {"render_modes": list(RENDER_MODES), "render_fps": RENDER_FPS}  # noqa: RUF012

    def __init__(
        self,
        variant: VariantLike | Rules = "classic",
        *,
        opponent: Opponent = "random",
        partner: Opponent | None = None,
        seat: int | None = None,
        reward: str | RewardFunction = "outcome",
        on_illegal: str = "forfeit",
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        self._lock = threading.RLock()
        self.rules = rules = as_rules(variant, **options)
        self.game = Game(rules)
        self.observation_space = spaces.observation_space(rules)
        self.action_space = spaces.action_space(rules)
        self._matches = Matches(rules, 1, opponent, seat, reward, on_illegal, partner=partner)
        self._display = Display(render_mode)
        self.render_mode = self._display.mode

    @property
    def seat(self) -> int | None:
        """The player that the learner is in this game."""
        return int(self._matches.seats[0]) if self._matches.ready else self._matches.seat

    def _states(self) -> States:
        return self.game.state

    @serialised
    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Start a game.

        Args:
            seed: For the seat, the opponents that are drawn, and their random moves.
            options: `{"game": game}` starts from a copy of that position.

        Returns:
            The learner's first observation, (rows, columns, planes), and `info`.
        """
        start = reset_options(options).get("game")
        origin = Game(self.rules) if start is None else starting_game(self.rules, start)
        super().reset(seed=checks.seed(seed))
        self.game = self.game.copy()  # whoever holds the last game keeps it
        self._matches.atomically(self.game.state, self._start, origin)
        return self._report(False)

    def _start(self, origin: Game) -> None:
        self._matches.origins, self._matches.generators = [origin], [self.np_random]
        self._matches.start(self.game.state, [0])

    @serialised
    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Play `action`. If that raises for its illegality or its reward, nothing changes.

        Returns:
            The observation (rows, columns, planes), the reward, terminated, truncated and `info`.
        """
        matches, games = self._matches, self.game.state
        matches.require_ready("step")
        if matches.over[0]:
            raise RuntimeError("step() was called after the game was over; call reset()")
        try:
            number = self.rules.actions.checked(action)
        except ValueError as error:
            raise IllegalMoveError(str(error)) from None
        rewards, illegal = matches.atomically(games, matches.step, games, np.array([number]))
        observation, info = self._report(bool(illegal[0]))
        return observation, float(rewards[0]), bool(matches.over[0]), False, info

    @serialised
    def action_masks(self) -> NDArray[np.int8]:
        """(actions,), with 1 for each legal action. Once the game is over, it marks action 0."""
        self._matches.require_ready("action_masks")
        return self._mask()

    def _mask(self) -> NDArray[np.int8]:
        if not self._matches.over[0]:
            return self.game.action_mask()
        mask = np.zeros(self.rules.num_actions, np.int8)
        mask[IDLE_ACTION] = 1
        return mask

    def _report(self, illegal: bool) -> tuple[Observation, dict[str, Any]]:
        if self.render_mode == "human":
            self.render()
        return self.game.observe(seat := self.seat), {
            "action_mask": self._mask(),
            "illegal_move": illegal,
            "seat": seat,
            "scores": self._matches.scores[0],
            "opponents": self._matches.entries[0].copy(),
        }

    @serialised
    def render(self) -> Any:
        """Text, an array (height, width, 3) or None, by `render_mode`."""
        return self._display.render(self.game, self.metadata["render_fps"])

    @serialised
    def close(self) -> None:
        """End the opponents' games, close their copies, and close any window."""
        self._matches.close(self.game.state)
        self._display.close()
