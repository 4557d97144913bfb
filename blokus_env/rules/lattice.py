"""The three endless grids that games are played on: squares, triangles and cubes."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Cell = tuple[int, ...]
"""(row, column), or (level, row, column) for a cube. Rows count from the top."""

_ROW_HEIGHT = math.sqrt(3) / 2


class Shape(NamedTuple):
    """Cells relative to the lowest corner of their bounding box.

    A shape of triangles only fits where that corner has the same `parity`.
    """

    cells: tuple[Cell, ...]
    parity: int = 0


@dataclass(frozen=True, eq=False)
class Lattice:
    """A grid's neighbourhoods and the turns and flips that map it to itself.

    The steps are indexed by a cell's parity. A triangle points up if its parity is 0.
    """

    kind: Literal["square", "triangle", "cube"]
    edge_steps: tuple[tuple[Cell, ...], ...]
    corner_steps: tuple[tuple[Cell, ...], ...]
    piece_motions: tuple[NDArray[np.float64], ...]
    board_motions: tuple[NDArray[np.float64], ...]

    def parity(self, cell: Cell) -> int:
        return sum(cell) % len(self.edge_steps)

    def borders(self, cells: Iterable[Cell]) -> set[Cell]:
        """The cells that share an edge with these, or for cubes a face."""
        return self._around(set(cells), self.edge_steps)

    def touches(self, cells: Iterable[Cell]) -> set[Cell]:
        """The cells that meet these only at a corner, or for cubes only along an edge."""
        cells = set(cells)
        return self._around(cells, self.corner_steps) - self.borders(cells)

    def _around(self, cells: set[Cell], steps: tuple[tuple[Cell, ...], ...]) -> set[Cell]:
        return {moved(cell, step) for cell in cells for step in steps[self.parity(cell)]} - cells

    def normalize(self, cells: Iterable[Cell]) -> tuple[Shape, Cell]:
        """The shape of some cells, and the position of its bounding box."""
        cells = list(cells)
        corner = tuple(map(min, zip(*cells, strict=True)))
        back = tuple(-value for value in corner)
        return Shape(tuple(sorted(moved(c, back) for c in cells)), self.parity(corner)), corner

    def orientations(self, cells: Iterable[Cell]) -> tuple[Shape, ...]:
        """The distinct ways in which a piece can lie, sorted."""
        points = self.centers(np.array(list(cells))) - self._vertex()
        turned = (self.cells_at(points @ m.T + self._vertex()) for m in self.piece_motions)
        return tuple(sorted({self.normalize(map(tuple, t.tolist()))[0] for t in turned}))

    def _vertex(self) -> NDArray[np.float64] | float:
        return np.array([0.0, 0.0]) if self.kind == "triangle" else 0.5

    def centers(self, cells: NDArray[np.int64]) -> NDArray[np.float64]:
        """Where cells lie in space, with edges of length one and axes in the cells' order."""
        if self.kind != "triangle":
            return cells.astype(np.float64)
        depth = np.where(cells.sum(1) % 2 == 0, 2 / 3, 1 / 3)
        return np.stack([(cells[:, 0] + depth) * _ROW_HEIGHT, cells[:, 1] / 2], 1)

    def cells_at(self, points: NDArray[np.float64]) -> NDArray[np.int64]:
        """The inverse of `centers`."""
        if self.kind == "triangle":
            points = np.stack([np.floor(points[:, 0] / _ROW_HEIGHT), points[:, 1] * 2], 1)
        return np.rint(points).astype(np.int64)


def moved(cell: Cell, step: Cell) -> Cell:
    return tuple(a + b for a, b in zip(cell, step, strict=True))


def _steps(dimensions: int, length: int) -> tuple[Cell, ...]:
    steps = itertools.product((-1, 0, 1), repeat=dimensions)
    return tuple(step for step in steps if sum(map(abs, step)) == length)


def _plane_motions(turns: int) -> tuple[NDArray[np.float64], ...]:
    """Every turn, starting with the identity, and then every turn of the mirror image."""
    angles = [2 * math.pi * turn / turns for turn in range(turns)]
    turned = [np.array([[math.cos(a), -math.sin(a)], [math.sin(a), math.cos(a)]]) for a in angles]
    return (*turned, *(matrix * [1, -1] for matrix in turned))


def _cube_rotations() -> tuple[NDArray[np.float64], ...]:
    matrices = (
        np.eye(3)[list(axes)] * signs
        for axes in itertools.permutations(range(3))
        for signs in itertools.product((1, -1), repeat=3)
    )
    return tuple(m for m in matrices if np.cross(m[0], m[1]) @ m[2] > 0)


def _upright(motion: NDArray[np.float64]) -> NDArray[np.float64]:
    matrix = np.eye(3)
    matrix[1:, 1:] = motion
    return matrix


def _flipped(steps: tuple[Cell, ...]) -> tuple[Cell, ...]:
    return tuple((-row, column) for row, column in steps)


_UP_EDGES: tuple[Cell, ...] = ((0, -1), (0, 1), (1, 0))
_UP_CORNERS: tuple[Cell, ...] = (
    (-1, -1), (-1, 0), (-1, 1), (0, -2), (0, 2), (1, -2), (1, -1), (1, 1), (1, 2),
)  # fmt: skip

SQUARES = Lattice("square", (_steps(2, 1),), (_steps(2, 2),), _plane_motions(4), _plane_motions(4))
TRIANGLES = Lattice(
    "triangle",
    (_UP_EDGES, _flipped(_UP_EDGES)),
    (_UP_CORNERS, _flipped(_UP_CORNERS)),
    _plane_motions(6),
    _plane_motions(6),
)
CUBES = Lattice(
    "cube",
    (_steps(3, 1),),
    (_steps(3, 2),),
    _cube_rotations(),
    tuple(map(_upright, _plane_motions(4))),
)
