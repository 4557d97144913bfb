"""The render modes of the environments, and the screens on which a person can watch."""

import io
import os
import sys
import time
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from blokus_env.game import Game
from blokus_env.render.files import frame_time
from blokus_env.render.raster import Canvas
from blokus_env.render.scene import Scene
from blokus_env.render.svg import to_svg
from blokus_env.render.text import print_game, to_text
from blokus_env.rules import checks

_MODES = ("ansi", "rgb_array", "human")


class Renderer:
    """Turns positions into what a `render_mode` promises.

    Args:
        mode: "ansi" returns text and "rgb_array" an array. "human" shows the game in the
            notebook if there is one, or else in a window, or else in the terminal.
        fps: The most frames a second that a person is shown.
    """

    def __init__(self, mode: str, fps: float = 2) -> None:
        self.mode = checks.one_of("render_mode", mode, _MODES)
        self.fps = fps
        self._pause = frame_time(fps)
        self._screen: _Screen | None = None
        self._canvas = Canvas()
        self._due = 0.0

    def render(self, game: Game) -> str | NDArray[np.uint8] | None:
        """Show `game`: as text, as an array (height, width, 3), or for "human" as None."""
        if self.mode == "ansi":
            return to_text(game, color=not os.environ.get("NO_COLOR"))
        if self.mode == "rgb_array":
            return self._canvas.paint(Scene(game))
        if self._screen is None:
            self._screen = _Notebook.open() or _Window.open() or _Terminal()
        while self._screen.is_watched() and (wait := self._due - time.monotonic()) > 0:
            time.sleep(min(wait, 0.02))
        self._due = time.monotonic() + self._pause
        self._screen.show(game)
        return None

    def close(self) -> None:
        """Close the window, if there is one. Rendering again opens a new one."""
        if self._screen is not None:
            self._screen.close()
            self._screen = None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.mode, self.fps)  # a screen cannot be copied


class _Screen(Protocol):
    def show(self, game: Game) -> None: ...
    def is_watched(self) -> bool:
        """Whether frames are worth pacing. It is called often, so a window can stay responsive."""

    def close(self) -> None: ...


class _Notebook:
    """One picture for each run of a cell, redrawn in place."""

    def __init__(self, ipython: Any) -> None:
        self._ipython = ipython
        self._handle: Any = None
        self._cell = None

    @classmethod
    def open(cls) -> "_Notebook | None":
        ipython: Any = sys.modules.get("IPython")
        return cls(ipython) if ipython and hasattr(ipython.get_ipython(), "kernel") else None

    def show(self, game: Game) -> None:
        bundle = {"image/svg+xml": to_svg(game), "text/plain": to_text(game, color=False)}
        cell = self._ipython.get_ipython().execution_count
        if self._handle is None or cell != self._cell:
            self._handle = self._ipython.display.display(bundle, raw=True, display_id=True)
            self._cell = cell
        else:
            self._handle.update(bundle, raw=True)

    def is_watched(self) -> bool:
        return True

    def close(self) -> None:
        self._handle = None


class _Window:
    """A Tk window. Once its user has closed it, the game goes on unseen and at full speed."""

    def __init__(self) -> None:
        import tkinter

        self._root = tkinter.Tk()
        self._root.title("Blokus")
        self._root.resizable(False, False)
        self._root.protocol("WM_DELETE_WINDOW", self.close)
        self._picture = tkinter.PhotoImage(master=self._root)
        tkinter.Label(self._root, image=self._picture, borderwidth=0).pack()
        self._canvas = Canvas()
        self._is_open = True

    @classmethod
    def open(cls) -> "_Window | None":
        try:
            import tkinter
        except ImportError:
            return None
        try:
            return cls()
        except tkinter.TclError:  # there is no display
            return None

    def show(self, game: Game) -> None:
        if self._is_open:
            data = io.BytesIO()
            self._canvas.image(Scene(game)).save(data, "ppm")
            self._picture.configure(data=data.getvalue(), format="ppm")
            self._root.update()

    def is_watched(self) -> bool:
        if self._is_open:
            self._root.update()
        return self._is_open

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            self._root.destroy()


class _Terminal:
    def show(self, game: Game) -> None:
        print_game(game)
        print(flush=True)

    def is_watched(self) -> bool:
        return sys.stdout.isatty()

    def close(self) -> None:
        pass
