"""Square-board games of the user's own design."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from blokus_env.rules import checks, limits
from blokus_env.rules.geometry import Geometry, rectangle
from blokus_env.rules.lattice import SQUARES, Cell
from blokus_env.rules.pieces import (
    POLYOMINOES,
    PieceSet,
    free_shapes,
    picture,
    picture_cells,
    polyominoes,
)
from blokus_env.rules.variants import NO_BONUS, Variant, square_fields

PREFIX = "custom:"
ADVICE = "For a game of your own, give a variant such as blokus_env.custom(7) or 'custom:size=7'"
_SETTINGS = ("size", "pieces", "colors", "starts")
_LARGEST_WHOLE_SET = 6


def custom(
    size: int | Sequence[int],
    pieces: int | Sequence[str] = 5,
    colors: int = 2,
    starts: str | Sequence[str] | None = None,
) -> Variant:
    """A square-board variant, to pass wherever a variant's name goes. It has no bonus by default.

    The variant's `name` holds all of its arguments, and works in configs and commands.

    Args:
        size: The side of the board, or (rows, columns). Sides are 3 to 32, with at most 768 cells.
        pieces: Every polyomino of up to this many squares (1 to 6), or a list of names ("L4") and
            pictures, in which "#" is a square and "/" starts a row. Repeat an entry for copies.
            There can be 64 pieces, each of up to 8 squares joined by edges.
        colors: Two to four. Four can be seated as in Classic.
        starts: At least one cell for each colour, in turn order and in notation. Some piece must
            fit on each. The default is a corner each, and opposite corners for two.
    """
    geometry = _board(size)
    piece_set = _piece_set(pieces)
    colors = checks.integer("colors", colors, 2, limits.MAX_COLORS)
    cells = _start_cells(geometry, colors, starts)
    for cell in cells:
        if not _fits_on(geometry, cell, piece_set):
            raise ValueError(f"no piece fits on the start cell {geometry.cell_name(cell)}")
    start_names = ",".join(map(geometry.cell_name, cells))
    name = (
        f"{PREFIX}size={geometry.rows}x{geometry.columns}:pieces={_describe(piece_set)}"
        f":colors={colors}:starts={start_names}"
    )
    fields = square_fields(geometry.rows, geometry.columns, colors, start_names)
    return Variant(name, partial(tuple, piece_set), {None: fields}, NO_BONUS)


def from_settings(settings: Mapping[str, Any]) -> Variant:
    """A variant from the arguments of `custom`, as a config holds them."""
    try:
        checks.known_names("setting of a custom variant", settings, _SETTINGS)
    except ValueError as error:
        raise ValueError(f"{error}. {ADVICE}") from None
    if "size" not in settings:
        raise ValueError(f"a custom variant needs a size. {ADVICE}")
    return custom(**settings)


def from_name(name: str) -> Variant:
    """A variant from text such as 'custom:size=7:pieces=3'."""
    settings: dict[str, Any] = {}
    for part in name[len(PREFIX) :].split(":"):
        key, _, text = (word.strip() for word in part.partition("="))
        if (key := key.lower()) in settings:
            raise ValueError(f"{key} is given twice in {name!r}")
        if re.fullmatch(r"[0-9]{1,9}", text):
            settings[key] = int(text)
        elif sides := re.fullmatch(r"([0-9]{1,9}) *[xX×] *([0-9]{1,9})", text):
            settings[key] = tuple(map(int, sides.groups()))
        else:
            settings[key] = [word.strip() for word in text.split(",") if word.strip()]
    return from_settings(settings)


def _board(size: Any) -> Geometry:
    sides = size if isinstance(size, list | tuple) and len(size) == 2 else (size, size)
    rows, columns = (checks.integer("size", s, limits.MIN_SIDE, limits.MAX_SIDE) for s in sides)
    if rows * columns > limits.MAX_CELLS:
        raise ValueError(
            f"a board of size {rows}x{columns} has {rows * columns} cells; "
            f"the limit is {limits.MAX_CELLS}"
        )
    return rectangle(rows, columns)


def _whole_set(largest: int) -> PieceSet:
    if largest <= 5:
        return polyominoes(tuple(n for n, p in POLYOMINOES.items() if p.count("#") <= largest))
    return polyominoes(tuple(picture(shapes[0]) for shapes in free_shapes(SQUARES, largest)))


def _piece_set(pieces: Any) -> PieceSet:
    if not isinstance(pieces, list | tuple):
        return _whole_set(checks.integer("pieces (unless a list)", pieces, 1, _LARGEST_WHOLE_SET))
    checks.integer("the number of pieces", len(pieces), 1, limits.MAX_PIECES)
    # 64 pieces of 8 orientations each are within MAX_ORIENTATIONS.
    return polyominoes(tuple(_checked_piece(str(piece)) for piece in pieces))


def _checked_piece(piece: str) -> str:
    if piece.upper() in POLYOMINOES:
        return piece.upper()
    if not re.fullmatch(r"[#./]+", piece):
        raise ValueError(
            f"unknown piece {piece!r}; draw one, as in '##/#.', "
            f"or choose from {checks.listing(POLYOMINOES)}"
        )
    cells = {cell[1:] for cell in picture_cells(piece)}
    checks.integer(f"the size of piece {piece!r}", len(cells), 1, limits.MAX_PIECE_SIZE)
    reached = {min(cells)}
    while more := SQUARES.borders(reached) & cells:
        reached |= more
    if reached != cells:
        raise ValueError(f"the squares of piece {piece!r} are not all joined by edges")
    return piece


def _describe(piece_set: PieceSet) -> str:
    largest = piece_set[-1].size
    if largest <= _LARGEST_WHOLE_SET and piece_set == _whole_set(largest):
        return str(largest)
    names = [piece.name for piece in piece_set for _ in range(piece.copies)]
    return ",".join(names) + ("," if len(names) == 1 else "")  # a lone "2" would mean a whole set


def _start_cells(geometry: Geometry, colors: int, starts: Any) -> list[Cell]:
    bottom, right = geometry.rows - 1, geometry.columns - 1
    if starts is None:
        corners: list[Cell] = [(0, 0), (0, right), (bottom, right), (bottom, 0)]
        return corners[::2] if colors == 2 else corners[:colors]
    text = ",".join(map(str, starts)) if isinstance(starts, list | tuple) else starts
    try:
        cells = geometry.read_cells(text)
    except ValueError as error:
        raise ValueError(f"starts: {error}") from None
    if len(cells) < colors:
        raise ValueError(f"starts names {len(cells)} cell(s), but there are {colors} colours")
    return cells


def _fits_on(geometry: Geometry, start: Cell, piece_set: PieceSet) -> bool:
    return any(
        all(geometry.contains((start[0] + r - row, start[1] + c - column)) for r, c in shape.cells)
        for piece in piece_set
        for shape in piece.orientations
        for row, column in shape.cells
    )
