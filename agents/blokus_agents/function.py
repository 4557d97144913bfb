"""Turns any function from observation and mask to action into an agent."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blokus_env import Game, Rules, as_rules
from blokus_env.agent import require_turn
from blokus_env.rules import VariantLike, checks

Function = Callable[[NDArray[np.int8], NDArray[np.int8]], Any]


class FunctionAgent:
    """Plays `function(observation, mask)`, with both as the environments give them.

    Args:
        function: Takes an observation (rows, columns, planes) and a mask (actions,). Returns an
            action, as an integer, an array or a tensor.
        rules: The game that the function was made for, such as `env.unwrapped.rules` or "duo".
            The agent then refuses games with another board, pieces or colours.
        observation: "default" or "rich". None is that of `rules`, or else that of each game.
        batched: Whether the function takes and returns arrays with a leading axis of games.
        name: What errors call the agent.
    """

    def __init__(
        self,
        function: Function,
        rules: VariantLike | Rules | None = None,
        *,
        observation: str | None = None,
        batched: bool = False,
        name: str | None = None,
    ) -> None:
        if not callable(function):
            raise ValueError(f"expected a function of observation and mask, not {function!r}")
        self.function = function
        self.rules = None if rules is None else as_rules(rules)
        self.observation = checks.one_of("observation", observation, (None, "default", "rich"))
        if observation is None and isinstance(rules, Rules):
            self.observation = rules.observation
        self.batched = checks.one_of("batched", batched, (False, True))
        self.name = name or getattr(function, "__name__", type(function).__name__)

    def supports(self, rules: Rules) -> bool:
        """Whether `rules` have the board, pieces and colours that the function was made for."""
        own = self.rules or rules
        return own.actions is rules.actions and own.num_colors == rules.num_colors

    def act(self, game: Game) -> int:
        """The function's action in `game`."""
        return self.act_batch([game])[0]

    def act_batch(self, games: Sequence[Game]) -> list[int]:
        """An action for each of `games`, from one call if the function is batched."""
        observations = [self._observe(game) for game in games]
        masks = [game.action_mask() for game in games]
        if self.batched and games:
            return self._actions(self.function(np.stack(observations), np.stack(masks)), len(games))
        return [self._actions(reply, 1)[0] for reply in map(self.function, observations, masks)]

    def _observe(self, game: Game) -> NDArray[np.int8]:
        require_turn(game)
        if not self.supports(game.rules):
            raise ValueError(f"{self} was made for {self.rules}, and cannot play {game.rules}")
        return game.with_observation(self.observation or game.rules.observation).observe()

    def _actions(self, reply: Any, count: int) -> list[int]:
        values = reply.tolist() if hasattr(reply, "tolist") else reply  # a tensor on any device
        actions = np.array(values, object).ravel().tolist()
        if len(actions) != count or not all(map(checks.is_integer, actions)):
            wanted = f"{count} actions, one integer for each game" if count > 1 else "one integer"
            raise ValueError(f"{self} must return {wanted}, not {reply!r:.200}")
        return [int(action) for action in actions]

    def __repr__(self) -> str:
        return f"FunctionAgent({self.name})"
