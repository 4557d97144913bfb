"""A picture as text. Apart from people's own words it is ASCII, and it reads without colour."""

import itertools
import os
import sys
import textwrap
from collections.abc import Iterator
from typing import TextIO, Unpack

import numpy as np

from blokus_env.game import Game
from blokus_env.render.palette import WHITE, Paint
from blokus_env.render.scene import Details, Scene
from blokus_env.rules.lattice import Cell

_WIDTH = 80
_FAINT = "38;5;245"


def to_text(game: Game, color: bool = True, **details: Unpack[Details]) -> str:
    """The board, hands and scores. A piece shows its colour's initial, small for the last move.

    Args:
        game: The position.
        color: Whether to use a terminal's colour codes.
        **details: `names`, `caption`, `legal` and `values`.
    """
    return "\n".join(_Writer(Scene(game, **details), color).lines())


def print_game(game: Game, color: bool | None = None, **details: Unpack[Details]) -> None:
    """Print `to_text`, even if somebody's name has letters that the output cannot encode.

    Args:
        game: The position.
        color: Whether to use colour codes. By default the output, NO_COLOR and FORCE_COLOR decide.
        **details: `names`, `caption`, `legal` and `values`.
    """
    text = to_text(game, _shows_color(sys.stdout) if color is None else color, **details)
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)


def _shows_color(stream: TextIO) -> bool:
    """Whether colour codes belong in a stream, by the NO_COLOR and FORCE_COLOR conventions."""
    if os.environ.get("NO_COLOR"):
        return False
    return bool(os.environ.get("FORCE_COLOR")) or (
        stream.isatty() and os.environ.get("TERM") != "dumb"
    )


class _Writer:
    def __init__(self, scene: Scene, color: bool) -> None:
        self.scene, self.color = scene, color
        self.geometry = scene.rules.geometry
        self.triangles = self.geometry.lattice.kind == "triangle"

    def lines(self) -> Iterator[str]:
        scene = self.scene
        yield f"{scene.title}, {scene.status}"
        yield from (line.rstrip() for line in self._board())
        for color in range(scene.rules.num_colors):
            yield from self._card(color)
        legal = "* can be covered" if scene.legal else ""
        scale = f"9 stands for {scene.largest_value:.3g}" if scene.values else ""
        yield from filter(None, (scene.totals, scene.last_move, legal, scale, scene.caption))

    def _styled(self, text: str, style: str) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if self.color and text.strip() else text

    def _painted(self, text: str, paint: Paint) -> str:
        ink = 231 if paint.ink == WHITE else 16
        return f"\x1b[38;5;{ink};48;5;{paint.terminal}m{text}\x1b[0m" if self.color else text

    def _card(self, color: int) -> Iterator[str]:
        scene, name = self.scene, self.scene.rules.color_names[color]
        swatch = self._painted(f" {name[0].upper()} ", scene.paints[color])
        turn = ">" if color == scene.to_move else " "
        yield f"{turn}{swatch} {name} ({scene.owners[color]}): {scene.color_scores[color]}"
        hand = " ".join(np.repeat(scene.rules.piece_names, scene.hands[color])) or "no pieces left"
        yield from textwrap.wrap(hand, _WIDTH, initial_indent=" " * 5, subsequent_indent=" " * 5)

    def _board(self) -> Iterator[str]:
        geometry = self.geometry
        if not geometry.stacked:
            yield from self._grid(())
            return
        width = 2 * geometry.columns + 8
        levels = range(geometry.levels)
        for first in levels[:: _WIDTH // width]:
            band = levels[first : first + _WIDTH // width]
            yield "".join(f"    level {level + 1}".ljust(width) for level in band)
            yield from map(" ".join, zip(*(self._grid((level,)) for level in band), strict=True))

    def _grid(self, level: Cell) -> Iterator[str]:
        """Lines of equal width. Column names of two letters are written downwards."""
        geometry = self.geometry
        names = [geometry.column_name(column) for column in range(geometry.columns)]
        letters = zip(*(name.rjust(len(names[-1])) for name in names), strict=True)
        heading = [f"    {self._styled(' '.join(line), _FAINT)}    " for line in letters]
        yield from heading
        for row in range(geometry.rows):
            cells = [(*level, row, column) for column in range(-1, geometry.columns + 1)]
            marks = [
                self._between(*pair) + self._cell(pair[1]) for pair in itertools.pairwise(cells)
            ]
            number = self._styled(f"{geometry.rows - row:>2}", _FAINT)
            yield f"{number} {''.join(marks)}{'  ' if level else number}"
        yield from () if level else heading

    def _between(self, left: Cell, right: Cell) -> str:
        """What separates two cells of a row: a triangle's side, or a minus sign, or a space."""
        scene, geometry = self.scene, self.geometry
        text = " "
        if self.triangles and (geometry.contains(left) or geometry.contains(right)):
            text = "/\\"[(sum(right) + geometry.parity) % 2]
        piece = scene.piece_at.get(right)
        if piece is None and round(9 * scene.values.get(right, 0)) < 0:
            return "-"
        if piece and (not self.triangles or piece is scene.piece_at.get(left)):
            return self._painted(text, scene.paints[piece.color])
        return self._styled(text, _FAINT)

    def _cell(self, cell: Cell) -> str:
        scene = self.scene
        if piece := scene.piece_at.get(cell):
            initial = scene.rules.color_names[piece.color][0]
            letter = initial if piece.is_last else initial.upper()
            return self._painted(letter, scene.paints[piece.color])
        if cell in scene.values:
            return str(round(9 * abs(scene.values[cell])))
        if cell in scene.starts:
            return "+"
        if cell in scene.legal:
            return "*"
        blank = self.triangles or not self.geometry.contains(cell)
        return " " if blank else self._styled(".", _FAINT)
