"""The options `on_illegal` and `render_mode`, which several environments take."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from blokus_env.game import Game
from blokus_env.rules import checks

Frame = str | NDArray[np.uint8] | None
ON_ILLEGAL = ("forfeit", "raise")
RENDER_MODES = ("ansi", "rgb_array", "human")
RENDER_FPS = 2


def check_on_illegal(on_illegal: str) -> str:
    return checks.one_of("on_illegal", on_illegal, ON_ILLEGAL)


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
