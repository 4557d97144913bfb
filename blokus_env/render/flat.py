"""Drawing squares and triangles: a flat board, one level of a stacked one, or a single piece."""

import math
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from blokus_env.render.palette import EMPTY_CELL, FAINT_INK, GRID, INK, WHITE, Paint, mix
from blokus_env.render.scene import Placed, Scene
from blokus_env.render.shapes import (
    Box,
    Fill,
    Label,
    Polygon,
    Segment,
    Shape,
    Stroke,
    View,
    bounds,
    center,
    fit,
    remembered,
    shrunk,
    sides,
)
from blokus_env.rules.geometry import Geometry
from blokus_env.rules.lattice import Cell

_ROW_HEIGHT = math.sqrt(3) / 2
_LABEL_ROOM = 20


def cell_polygon(kind: str, cell: Cell, parity: int) -> Polygon:
    """The corners of a cell seen from above, for drawing a board yourself.

    Args:
        kind: `rules.geometry.lattice.kind`.
        cell: (row, column), or (level, row, column).
        parity: That of the cell (0, 0): `rules.geometry.parity`, or a `Shape`'s own.

    Returns:
        (x, y) points, clockwise. An edge has length one, and y grows downwards.
    """
    row, column = cell[-2:]
    if kind != "triangle":
        return Box(column, row, 1, 1).corners
    x, top, bottom = column / 2, row * _ROW_HEIGHT, (row + 1) * _ROW_HEIGHT
    if (row + column + parity) % 2:
        return (x, top), (x + 1, top), (x + 0.5, bottom)
    return (x + 0.5, top), (x + 1, bottom), (x, bottom)


@cache
def cell_polygons(geometry: Geometry) -> dict[Cell, Polygon]:
    cells = map(tuple, np.argwhere(geometry.on_board).tolist())
    return {cell: cell_polygon(geometry.lattice.kind, cell, geometry.parity) for cell in cells}


def edges(polygons: Iterable[Polygon]) -> tuple[list[Segment], list[Segment]]:
    """The outline of some cells, and the seams between them."""
    every = dict.fromkeys(side for polygon in polygons for side in sides(polygon))
    outline = [(start, end) for start, end in every if (end, start) not in every]
    return outline, [(start, end) for start, end in every if (end, start) in every and start < end]


def draw_board(scene: Scene, room: Box) -> Iterator[Shape]:
    geometry = scene.rules.geometry
    view = _view(geometry, room)
    yield from draw_cells(scene, Plane(geometry, (), view))
    yield from _coordinates(geometry, view)


@cache
def _view(geometry: Geometry, room: Box) -> View:
    return fit(bounds(cell_polygons(geometry).values()), room.inset(_LABEL_ROOM))


@remembered
def _coordinates(geometry: Geometry, view: View) -> Iterator[Label]:
    """Columns are named above and below the board, and rows at both of their ends."""
    polygons = cell_polygons(geometry)
    whole = bounds([view.polygon(bounds(polygons.values()).corners)])
    crowded = whole.width / geometry.columns < 18  # so alternate names stand further out
    middles = {cell[-1]: center(polygon)[0] for cell, polygon in polygons.items()}
    for column, middle in middles.items():
        x = view.point((middle, 0))[0]
        gap = 23 if crowded and column % 2 else 11
        for y in (whole.top - gap, whole.bottom + gap):
            yield Label(geometry.column_name(column), (x, y), 12, FAINT_INK)
    for row in range(geometry.rows):
        columns = np.flatnonzero(geometry.on_board[row])[[0, -1]].tolist()
        span = bounds(view.polygon(polygons[row, column]) for column in columns)
        name, y = str(geometry.rows - row), span.top + span.height / 2
        yield Label(name, (span.left - 6, y), 12, FAINT_INK, "end")
        yield Label(name, (span.right + 6, y), 12, FAINT_INK, "start")


class Plane(NamedTuple):
    """A flat board, or one level of a stacked one, and where it is shown."""

    geometry: Geometry
    level: tuple[int, ...]
    """What its cells start with: a level, or nothing."""
    view: View

    @property
    def line_width(self) -> float:
        return min(2.0, max(0.7, self.view.scale / 18))


@lru_cache(64)
def _shown(plane: Plane) -> dict[Cell, Polygon]:
    polygons = cell_polygons(plane.geometry).items()
    return {cell: plane.view.polygon(own) for cell, own in polygons if cell[:-2] == plane.level}


def draw_cells(scene: Scene, plane: Plane) -> Iterator[Shape]:
    """The cells of a plane, with whatever is on them."""
    shown = _shown(plane)
    *grid, rim = _draw_grid(plane)
    yield from grid
    if scene.legal:
        tiles = [shown[cell] for cell in shown if cell in scene.legal]
        yield from draw_legal(scene, tiles, plane.line_width)
    yield rim
    for cell, color in scene.starts.items():
        ring = mix(GRID, INK, 0.3) if color is None else scene.paints[color].fill
        yield from _draw_start(plane, cell, ring)

    # Outlines overlap, and a `Canvas` would not notice if only their order had changed.
    ordered = sorted(scene.pieces, key=attrgetter("is_last", "color", "cells"))
    pieces = [_draw_piece(plane, piece, scene.paints[piece.color]) for piece in ordered]
    for body, _ in pieces:
        yield from body
    for _, outline in pieces:
        yield from outline
    for cell, share in scene.values.items():
        if cell in shown:
            yield from draw_value(shown[cell], share)


@remembered
def _draw_grid(plane: Plane) -> Iterator[Shape]:
    polygons = list(_shown(plane).values())
    outline, seams = edges(polygons)
    yield Fill(polygons, EMPTY_CELL)
    yield Stroke(seams, GRID, min(1.0, plane.line_width))
    yield Stroke(outline, mix(GRID, INK, 0.25), plane.line_width)


@remembered
def _draw_start(plane: Plane, cell: Cell, ring: str) -> Iterator[Shape]:
    yield Fill([shrunk(_shown(plane)[cell], 0.56)], ring)
    yield Fill([shrunk(_shown(plane)[cell], 0.32)], WHITE)


@remembered
def _draw_piece(plane: Plane, piece: Placed, paint: Paint) -> Iterator[list[Shape]]:
    """Its body, and then its outline, which must lie above every other piece's body."""
    shown, width = _shown(plane), plane.line_width
    own = [shown[cell] for cell in piece.cells if cell in shown]
    outline, seams = edges(own)
    # The size of a mark follows that of the circle inside a cell.
    radius = plane.view.scale * (0.125 if plane.geometry.lattice.kind == "triangle" else 0.17)
    marks = [View(center(polygon), radius).polygon(paint.mark) for polygon in own]
    yield [
        Fill(own, paint.fill),
        Stroke(seams, mix(paint.fill, INK, 0.14), min(1.0, width)),
        Fill(marks, mark_color(paint, piece.is_last)),
    ]
    if piece.is_last:
        yield [Stroke(outline, WHITE, 3.8 * width), Stroke(outline, INK, 2 * width)]
    else:
        yield [Stroke(outline, edge_color(paint), width)]


def draw_legal(scene: Scene, polygons: list[Polygon], width: float) -> Iterator[Shape]:
    """Pale tiles in the colour to move, whose rims show them in grey too."""
    if scene.to_move is not None:
        fill = scene.paints[scene.to_move].fill
        tiles = [shrunk(polygon, 0.78) for polygon in polygons]
        yield Fill(tiles, mix(fill, WHITE, 0.72))
        yield Stroke(
            [side for tile in tiles for side in sides(tile)], mix(fill, GRID, 0.4), width / 2
        )


def draw_value(polygon: Polygon, share: float) -> Iterator[Shape]:
    """A patch whose area shows a value: dark if it is positive, and hollow if it is negative."""
    patch = shrunk(polygon, 0.78 * math.sqrt(abs(share)))
    yield Fill([patch], INK if share > 0 else WHITE)
    if share < 0:
        yield Stroke(sides(patch), INK, 0.8)


def mark_color(paint: Paint, is_last: bool) -> str:
    return paint.ink if is_last else mix(paint.fill, paint.ink, 0.52)


def edge_color(paint: Paint) -> str:
    return mix(paint.fill, INK, 0.68)
