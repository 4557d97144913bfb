"""The Gymnasium environment in text."""

import string
from typing import Any

from gymnasium.error import CustomSpaceError
from gymnasium.spaces import Text
from gymnasium.vector.utils import create_shared_memory

from blokus_env.chat.prompts import correction, prompt
from blokus_env.chat.replies import MAX_REPLY, read_move
from blokus_env.envs.gym import BlokusGymEnv
from blokus_env.envs.locking import serialised
from blokus_env.game import IllegalMoveError
from blokus_env.rules import Rules, VariantLike, checks


class _Message(Text):
    """Text in any alphabet."""

    def __init__(self) -> None:
        super().__init__(MAX_REPLY, min_length=0, charset=string.printable)

    def contains(self, x: Any) -> bool:
        return isinstance(x, str) and len(x) <= self.max_length


@create_shared_memory.register(_Message)
def _refuse_shared_memory(*_: Any, **__: Any) -> None:
    """AsyncVectorEnv reads shared text only once, and would return "000..." for ever after."""
    raise CustomSpaceError("text cannot be passed in shared memory")


class BlokusChatEnv(BlokusGymEnv):
    """`BlokusChat-v0`. An observation is a prompt, and an action is a model's whole reply.

    A refused reply pays nothing, and is answered with the reason and the prompt again. `info` is
    that of `Blokus-v0`, with "illegal_move" for each refused reply, and with "attempts_left".

    Args:
        variant: As for `Game`.
        attempts: How many replies a move may take. After the last, `on_illegal` applies.
        moves: Which legal moves the prompt lists: "none", "some" or "all".
        on_illegal: "forfeit" ends the game against the learner, "raise" raises.
        **options: As for `Blokus-v0`.
    """

    def __init__(
        self,
        variant: VariantLike | Rules = "classic",
        *,
        attempts: int = 3,
        moves: str = "none",
        on_illegal: str = "forfeit",
        **options: Any,
    ) -> None:
        super().__init__(variant, on_illegal=on_illegal, **options)
        self._raises = on_illegal == "raise"
        self._attempts = self._attempts_left = checks.integer("attempts", attempts, 1)
        self._moves = checks.one_of("moves", moves, ("none", "some", "all"))
        self.observation_space, self.action_space = _Message(), _Message()

    @serialised
    def step(self, action: str) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Play the move that the reply in `action` chooses, if `read_move` accepts it.

        Returns:
            The next prompt, the reward, terminated, truncated and `info`.
        """
        self._matches.require_ready("step")
        if self._matches.over[0]:
            raise RuntimeError("step() was called after the game was over; call reset()")
        try:
            move = read_move(self.game, action)
        except ValueError as error:
            return self._refuse(str(error))
        return super().step(move)

    def _refuse(self, reason: str) -> tuple[str, float, bool, bool, dict[str, Any]]:
        last = self._attempts_left == 1
        if last and self._raises:
            raise IllegalMoveError(reason)
        reward = self._matches.resign(self.game.state, 0) if last else 0.0
        self._attempts_left -= 1
        text, info = self._report(True)
        if last:
            return f"Your reply was refused: {reason}. You forfeit.", reward, True, False, info
        return f"{correction(reason)}\n\n{text}", reward, False, False, info

    def _report(self, illegal: bool) -> tuple[Any, dict[str, Any]]:
        if not illegal:
            self._attempts_left = self._attempts
        _, info = super()._report(illegal)
        game = self.game
        text = game.describe("none") if game.is_over else prompt(game, self._moves)
        return text, info | {"attempts_left": self._attempts_left}
