"""Boards: which cells exist, what they are called and which lie next to each other."""

import re
import string
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from blokus_env.rules.lattice import CUBES, SQUARES, TRIANGLES, Cell, Lattice, Shape, moved

_CELL_NAME = re.compile(r"([a-z]{1,2})\s*([0-9]{1,3})(?:\s*:\s*([0-9]{1,3}))?")
_CELL_LIST = re.compile(rf"(?:{_CELL_NAME.pattern}(?![0-9])[\s,]*)+")


@dataclass(frozen=True, eq=False)
class Geometry:
    """A board, as `rules.geometry` gives it.

    A *cell* is (row, column) with rows from the top, or (level, row, column). Its *index* is its
    place in the flattened `on_board` array.

    Args:
        lattice: The grid. Its `kind` is "square", "triangle" or "cube".
        on_board: Shaped like `game.board`: which cells exist.
        parity: The lattice parity of the top left cell.
    """

    lattice: Lattice
    on_board: NDArray[np.bool_]
    parity: int = 0

    def __post_init__(self) -> None:
        self.on_board.flags.writeable = False

    @property
    def shape(self) -> tuple[int, ...]:
        """(rows, columns), or (levels, rows, columns) where pieces are stacked."""
        return self.on_board.shape

    @property
    def stacked(self) -> bool:
        """Whether pieces are stacked, as in 3D."""
        return self.on_board.ndim == 3

    @cached_property
    def ground(self) -> "Geometry":
        """A stacked board as seen from above, made of squares. A flat board is its own."""
        return Geometry(SQUARES, self.on_board[0]) if self.stacked else self

    @property
    def levels(self) -> int:
        """How many levels there are: 1 on a flat board."""
        return self.shape[0] if self.stacked else 1

    @property
    def rows(self) -> int:
        """How many rows there are."""
        return self.shape[-2]

    @property
    def columns(self) -> int:
        """How many columns there are."""
        return self.shape[-1]

    @property
    def size(self) -> int:
        """The number of cell indices, on the board or not."""
        return self.on_board.size

    @cached_property
    def cells(self) -> NDArray[np.int64]:
        """(size, axes): the coordinates of every index."""
        return np.indices(self.shape).reshape(len(self.shape), -1).T

    @cached_property
    def parities(self) -> NDArray[np.int64]:
        """(size,): the lattice parity of every index. Triangles with 0 point up."""
        return np.asarray((self.cells.sum(1) + self.parity) % len(self.lattice.edge_steps))

    def index(self, cell: Cell) -> int:
        """The index of a `cell`, or the difference in index that a step makes."""
        level = cell[0] if self.stacked else 0
        return (level * self.rows + cell[-2]) * self.columns + cell[-1]

    def indices(self, cells: NDArray[np.int64]) -> NDArray[np.int64]:
        """The indices of `cells`, of shape (..., axes), with -1 for those off the board."""
        inside = ((cells >= 0) & (cells < self.shape)).all(-1)
        flat = np.ravel_multi_index(tuple(np.moveaxis(cells, -1, 0)), self.shape, mode="clip")
        return np.where(inside & self.on_board.ravel()[flat], flat, -1)

    @cached_property
    def edge_neighbors(self) -> NDArray[np.int64]:
        """(size, n): for every index, the indices that share an edge (or a face), or -1."""
        return self._neighbors(self.lattice.edge_steps)

    @cached_property
    def corner_neighbors(self) -> NDArray[np.int64]:
        """(size, n): for every index, the indices that share only a corner, or -1."""
        return self._neighbors(self.lattice.corner_steps)

    def _neighbors(self, steps: tuple[tuple[Cell, ...], ...]) -> NDArray[np.int64]:
        return self.indices(self.cells[:, None] + np.array(steps)[self.parities])

    def shape_at(self, cells: Iterable[Cell]) -> tuple[Shape, Cell]:
        """The shape that some `cells` of this board form, and its position."""
        shape, position = self.lattice.normalize(cells)
        return shape._replace(parity=int(self.parities[self.index(position)])), position

    @cached_property
    def symmetries(self) -> tuple[NDArray[np.int64], ...]:
        """For each turn or flip that maps the board to itself, (size,): where every index goes."""
        present = np.flatnonzero(self.on_board)
        origin = np.array([0] * (len(self.shape) - 1) + [self.parity])
        points = self.lattice.centers(self.cells[present] + origin)
        middle = (points.min(0) + points.max(0)) / 2
        found = []
        for motion in self.lattice.board_motions:
            turned = (points - middle) @ motion.T + middle
            images = self.indices(self.lattice.cells_at(turned) - origin)
            if np.array_equal(np.sort(images), present):
                mapping = np.arange(self.size)
                mapping[present] = images
                found.append(mapping)
        return tuple(found)

    def column_name(self, column: int) -> str:
        """The letters of a `column`, which counts from 0."""
        first, last = divmod(column, 26)
        return (string.ascii_lowercase[first - 1] if first else "") + string.ascii_lowercase[last]

    def cell_name(self, cell: Cell) -> str:
        """A `cell` in notation, such as "e10" or "c2:1"."""
        name = f"{self.column_name(cell[-1])}{self.rows - cell[-2]}"
        return f"{name}:{cell[0] + 1}" if self.stacked else name

    def write_cells(self, cells: Iterable[Cell]) -> str:
        """Some `cells` in notation: by level, then by row from the bottom, then by column."""
        return ",".join(map(self.cell_name, in_written_order(cells)))

    def read_cells(self, text: str) -> list[Cell]:
        """The cells that a `text` names, in any case, order and spacing."""
        example = "c2:1,d2:1" if self.stacked else "a1,b1"
        if not isinstance(text, str):
            raise ValueError(f"a move is text such as {example!r}, not {text!r}")
        plain = text.strip().lower()
        if not _CELL_LIST.fullmatch(plain):
            raise ValueError(f"{text[:80]!r} is not a list of cells such as {example!r}")
        cells: list[Cell] = []
        for match in _CELL_NAME.finditer(plain):
            cell = self._read_cell(match)
            if cell in cells:
                raise ValueError(f"{match[0]} is named twice")
            cells.append(cell)
        return cells

    def _read_cell(self, match: re.Match[str]) -> Cell:
        letters, row, level = match.groups()
        if self.stacked and level is None:
            raise ValueError(f"{match[0]} needs a level, as in {match[0]}:1")
        if not self.stacked and level is not None:
            raise ValueError(f"{match[0]} names a level, but this board is flat")
        column = sum(26**k * (ord(c) - ord("a") + 1) for k, c in enumerate(letters[::-1])) - 1
        cell = (*([int(level) - 1] if level else []), self.rows - int(row), column)
        if not self.contains(cell):
            raise ValueError(f"{match[0]} is off the board")
        return cell

    def contains(self, cell: Cell) -> bool:
        """Whether a `cell` is on the board."""
        inside = all(0 <= value < limit for value, limit in zip(cell, self.shape, strict=True))
        return inside and bool(self.on_board[cell])

    def surroundings(self, shape: Shape) -> tuple[list[Cell], list[Cell]]:
        """The steps from the position of a `shape` to the cells that it borders, and touches."""
        there = (0,) * (len(self.shape) - 1) + (shape.parity,)
        back = tuple(-value for value in there)
        cells = [moved(cell, there) for cell in shape.cells]
        borders, touches = self.lattice.borders(cells), self.lattice.touches(cells)
        return sorted(moved(c, back) for c in borders), sorted(moved(c, back) for c in touches)


def in_written_order(cells: Iterable[Cell]) -> list[Cell]:
    return sorted(cells, key=lambda cell: (cell[:-2], -cell[-2], cell[-1]))


@cache
def rectangle(rows: int, columns: int) -> Geometry:
    return Geometry(SQUARES, np.ones((rows, columns), bool))


@cache
def hexagon(side: int) -> Geometry:
    row, column = np.indices((2 * side, 4 * side - 1))
    indent = np.maximum(side - 1 - row, row - side)
    on_board = (column >= indent) & (column < 4 * side - 1 - indent)
    return Geometry(TRIANGLES, on_board, parity=(side - 1) % 2)


@cache
def terraces(heights: Sequence[str], cap: int) -> Geometry:
    """A 3D board from each column's height limit, top row first, with '.' for no column."""
    limits = np.minimum([[int(c) for c in row.replace(".", "0")] for row in heights], cap)
    return Geometry(CUBES, np.arange(limits.max())[:, None, None] < limits)
