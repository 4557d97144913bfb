"""The options `on_illegal` and `render_mode`, which several environments take."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from blokus_env.game import Game, IllegalMoveError
from blokus_env.rules import checks

Frame = str | NDArray[np.uint8] | None
ON_ILLEGAL = ("forfeit", "raise")
RENDER_MODES = ("ansi", "rgb_array", "human")
RENDER_FPS = 2


class Referee:
    """Deals with illegal actions as `on_illegal` says.

    Args:
        on_illegal: "forfeit" or "raise".
        mask: Where the caller finds the mask, as Python.
    """

    def __init__(self, on_illegal: str, mask: str) -> None:
        self.on_illegal = checks.one_of("on_illegal", on_illegal, ON_ILLEGAL)
        self._cure = f"Choose an action that {mask} marks, as action_space.sample(mask) does"
        self._has_warned = False

    def object_to(self, forfeit: str, reason: str) -> None:
        """Raise, or let the `forfeit` stand. Only the first has a warning, as many may follow."""
        if self.on_illegal == "raise":
            raise IllegalMoveError(f"{reason}. {self._cure}") from None
        if not self._has_warned:
            later = "Later forfeits show only in info['illegal_move']"
            checks.warn(f"{forfeit}{reason}. {self._cure}. {later}")
            self._has_warned = True


class Display:
    """Draws games in one render mode. No drawing library is loaded before the first frame."""

    def __init__(self, render_mode: str | None) -> None:
        self.mode = checks.one_of("render_mode", render_mode, (None, *RENDER_MODES))
        self._renderer: Any = None

    def render(self, game: Game, fps: float) -> Frame:
        if self.mode is None:
            checks.warn("render() needs a render_mode, such as 'ansi'")
            return None
        if self._renderer is None:
            from blokus_env.render import Renderer

            self._renderer = Renderer(self.mode, fps)
        frame: Frame = self._renderer.render(game)
        return frame

    def close(self) -> None:
        if self._renderer is not None:
            self._renderer.close()
            self._renderer = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Display, (self.mode,)
