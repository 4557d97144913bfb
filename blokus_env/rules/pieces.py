"""Piece sets. Their order fixes the action numbers, so it never changes."""

import itertools
import string
from collections import Counter
from dataclasses import dataclass
from functools import cache

from blokus_env.rules.lattice import CUBES, SQUARES, TRIANGLES, Cell, Lattice, Shape

# In a picture '#' is a cell, '/' starts the next row and '|' the next level.
POLYOMINOES = {
    "1": "#",
    "2": "##",
    "I3": "###",
    "V3": "##/#.",
    "I4": "####",
    "L4": "###/#..",
    "T4": "###/.#.",
    "Z4": "##./.##",
    "O": "##/##",
    "F": ".##/##./.#.",
    "I5": "#####",
    "L5": "####/#...",
    "N": "###./..##",
    "P": "###/##.",
    "T5": "###/.#./.#.",
    "U": "###/#.#",
    "V5": "###/#../#..",
    "W": "##./.##/..#",
    "X": ".#./###/.#.",
    "Y": "####/.#..",
    "Z5": "##./.#./.##",
}
JUNIOR_SHAPES = ("1", "2", "I3", "V3", "I4", "L4", "T4", "Z4", "O", "I5", "L5", "P")
_POLYCUBES = {
    **{name: POLYOMINOES[name] for name in ("2", "I3", "V3", "I4", "L4", "T4", "Z4", "O")},
    "tripod": "##/#.|#./..",
    "screw": "##/#.|.#/..",
    "mirror_screw": "##/#.|../#.",
}


@dataclass(frozen=True)
class Piece:
    name: str
    orientations: tuple[Shape, ...]
    copies: int = 1

    @property
    def size(self) -> int:
        return len(self.orientations[0].cells)


PieceSet = tuple[Piece, ...]
"""Distinct pieces, from the smallest to the largest."""


def picture_cells(picture: str) -> list[Cell]:
    """The (level, row, column) of every '#'."""
    return [
        (level, row, column)
        for level, layer in enumerate(picture.split("|"))
        for row, line in enumerate(layer.split("/"))
        for column, mark in enumerate(line)
        if mark == "#"
    ]


def picture(shape: Shape) -> str:
    """A flat shape in the form that `picture_cells` reads."""
    rows, columns = (max(axis) + 1 for axis in zip(*shape.cells, strict=True))
    return "/".join(
        "".join("#" if (row, column) in shape.cells else "." for column in range(columns))
        for row in range(rows)
    )


def free_shapes(lattice: Lattice, largest: int) -> list[tuple[Shape, ...]]:
    """The orientations of every flat piece with at most `largest` cells."""
    found = level = [lattice.orientations([(0, 0)])]
    for _ in range(largest - 1):
        bases = [[(row, column + s[0].parity) for row, column in s[0].cells] for s in level]
        grown = ([*base, cell] for base in bases for cell in lattice.borders(base))
        level = sorted({lattice.orientations(cells) for cells in grown})
        found = found + level
    return found


@cache
def _polyomino(name: str) -> tuple[Shape, ...]:
    return SQUARES.orientations(cell[1:] for cell in picture_cells(POLYOMINOES.get(name, name)))


@cache
def polyominoes(names: tuple[str, ...]) -> PieceSet:
    """Pieces from names or pictures. A shape given twice is one piece with two copies."""
    known = {_polyomino(name): name for name in POLYOMINOES}
    rank = {name: number for number, name in enumerate(POLYOMINOES)}
    pieces = [
        Piece(known.get(shapes) or picture(shapes[0]), shapes, copies)
        for shapes, copies in Counter(map(_polyomino, names)).items()
    ]
    return tuple(sorted(pieces, key=lambda p: (p.size, rank.get(p.name, 0), p.orientations)))


@cache
def polyiamonds() -> PieceSet:
    """Trigon's pieces, named by size and, where several share one, a letter."""
    pieces = []
    for size, group in itertools.groupby(free_shapes(TRIANGLES, 6), lambda s: len(s[0].cells)):
        shapes = list(group)
        letters = string.ascii_lowercase if len(shapes) > 1 else [""]
        pieces += [Piece(f"{size}{a}", s) for a, s in zip(letters, shapes, strict=False)]
    return tuple(pieces)


@cache
def polycubes() -> PieceSet:
    return tuple(
        Piece(name, CUBES.orientations(picture_cells(drawn))) for name, drawn in _POLYCUBES.items()
    )
