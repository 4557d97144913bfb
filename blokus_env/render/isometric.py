"""Drawing cubes: a stacked board in isometric view, above a plan of each of its levels."""

import math
from collections.abc import Collection, Iterator
from functools import cache
from typing import NamedTuple

from blokus_env.render import flat
from blokus_env.render.palette import (
    CARD,
    EMPTY_CELL,
    FAINT_INK,
    GRID,
    INK,
    WHITE,
    Paint,
    Point,
    mix,
)
from blokus_env.render.scene import Scene
from blokus_env.render.shapes import (
    Box,
    Fill,
    Label,
    Polygon,
    Shape,
    Stroke,
    View,
    bounds,
    center,
    fit,
    remembered,
    sides,
)
from blokus_env.rules.geometry import Geometry
from blokus_env.rules.lattice import Cell, moved

_PLAN_GAP = 8
_LARGEST_PLAN = 112


class Face(NamedTuple):
    """One of the three faces of a cube that look towards the viewer."""

    normal: Cell
    corners: tuple[Cell, ...]
    beyond: tuple[Cell, ...]
    """For each side, the step to the cube whose face would continue this one."""
    shade: float


def _face(axis: int, shade: float) -> Face:
    def vector(along: int, first: int, second: int) -> Cell:
        rest = [first, second]
        if axis == 1:  # so that all faces wind the same way, and overlaps do not cancel in SVG
            rest.reverse()
        return (*rest[:axis], along, *rest[axis:])

    corners = tuple(vector(1, *corner) for corner in ((0, 0), (0, 1), (1, 1), (1, 0)))
    beyond = tuple(vector(0, *step) for step in ((-1, 0), (0, 1), (1, 0), (0, -1)))
    return Face(vector(1, 0, 0), corners, beyond, shade)


_TOP, _FRONT, _RIGHT = _FACES = _face(0, 0.0), _face(1, 0.16), _face(2, 0.32)


def _project(level: float, row: float, column: float) -> Point:
    return (column - row) * math.sqrt(3) / 2, (column + row) / 2 - level


def _face_polygon(cell: Cell, face: Face) -> Polygon:
    return [_project(*moved(cell, corner)) for corner in face.corners]


def cube_polygons(cells: Collection[Cell]) -> list[Polygon]:
    return [_face_polygon(cell, face) for cell in cells for face in _FACES]


@remembered
def draw_cube(
    cell: Cell, piece: tuple[Cell, ...], fill: str, edge: str, width: float, view: View
) -> Iterator[Shape]:
    """One cube of a piece. Cubes must be drawn from the back, in order of `sum(cell)`."""
    outline = []
    for face in _FACES:
        if moved(cell, face.normal) in piece:
            continue
        polygon, shaded = view.polygon(_face_polygon(cell, face)), mix(fill, INK, face.shade)
        yield Fill([polygon], shaded)
        yield Stroke(sides(polygon), mix(shaded, INK, 0.12), min(1.0, width))
        for side, step in zip(sides(polygon), face.beyond, strict=True):
            beside = moved(cell, step)
            if beside not in piece or moved(beside, face.normal) in piece:
                outline.append(side)
    yield Stroke(outline, edge, width)


def draw_board(scene: Scene, room: Box) -> Iterator[Shape]:
    geometry = scene.rules.geometry
    pitch = min(_LARGEST_PLAN, room.width / geometry.levels)
    height = (pitch - _PLAN_GAP) * geometry.rows / geometry.columns + 20
    yield from _draw_plans(scene, Box(room.left, room.bottom - height, room.width, height), pitch)

    cells = flat.cell_polygons(geometry).keys()
    view = _view(geometry, room._replace(height=room.height - height).inset(16))
    yield from _draw_guides(geometry, view)
    yield from _draw_room(geometry, view)
    yield from _coordinates(geometry, view)
    for cell in sorted(cells, key=sum):
        if piece := scene.piece_at.get(cell):
            paint = scene.paints[piece.color]
            edge, width = (INK, 3.2) if piece.is_last else (flat.edge_color(paint), 1.4)
            yield from draw_cube(cell, piece.cells, paint.fill, edge, width, view)
            yield from _draw_marks(scene, cell, paint, view)
        elif cell[0] == 0 or moved(cell, (-1, 0, 0)) in scene.piece_at:
            yield from _draw_overlays(scene, cell, view)


@cache
def _view(geometry: Geometry, room: Box) -> View:
    floor = [_project(0, r, c) for r in (0, geometry.rows) for c in (0, geometry.columns)]
    return fit(bounds([floor, *cube_polygons(flat.cell_polygons(geometry))]), room)


@remembered
def _draw_guides(geometry: Geometry, view: View) -> Iterator[Shape]:
    """Lines that lead from the coordinates to a floor that is no rectangle."""
    rows, columns = geometry.rows, geometry.columns
    lines = [(_project(0, row, 0), _project(0, row, columns)) for row in range(rows + 1)]
    lines += [(_project(0, 0, c), _project(0, rows, c)) for c in range(columns + 1)]
    yield Stroke(view.segments(lines), EMPTY_CELL, 1)


@remembered
def _draw_room(geometry: Geometry, view: View) -> Iterator[Shape]:
    """The floor and the far walls of the space that may be built in, which show its limits."""
    cells = flat.cell_polygons(geometry).keys()
    for face, color in ((_FRONT, CARD), (_RIGHT, mix(CARD, WHITE, 0.5)), (_TOP, EMPTY_CELL)):
        behind = (moved(cell, tuple(-value for value in face.normal)) for cell in cells)
        walls = [view.polygon(_face_polygon(cell, face)) for cell in behind if cell not in cells]
        outline, seams = flat.edges(walls)
        yield Fill(walls, color)
        yield Stroke(seams + outline, GRID if face is _TOP else mix(GRID, WHITE, 0.35), 1)


def _draw_marks(scene: Scene, cell: Cell, paint: Paint, view: View) -> Iterator[Shape]:
    color = flat.mark_color(paint, scene.piece_at[cell].is_last)
    for face in _FACES:
        if moved(cell, face.normal) not in scene.piece_at:
            yield from _draw_mark(cell, face, paint, color, view)


@remembered
def _draw_mark(cell: Cell, face: Face, paint: Paint, color: str, view: View) -> Iterator[Shape]:
    at = view.point(center(_face_polygon(cell, face)))
    yield Fill([View(at, 0.13 * view.scale).polygon(paint.mark)], color)


def _draw_overlays(scene: Scene, cell: Cell, view: View) -> Iterator[Shape]:
    """The lowest empty cell of a column shows its overlays on the face that it would rest on."""
    polygon = view.polygon(_face_polygon(moved(cell, (-1, 0, 0)), _TOP))
    if cell in scene.legal:
        yield from flat.draw_legal(scene, [polygon], 2)
    if cell in scene.values:
        yield from flat.draw_value(polygon, scene.values[cell])


def _coordinates(geometry: Geometry, view: View) -> Iterator[Label]:
    for column in range(geometry.columns):
        at = view.point(_project(0, geometry.rows + 0.4, column + 0.5))
        yield Label(geometry.column_name(column), at, 12, FAINT_INK)
    for row in range(geometry.rows):
        at = view.point(_project(0, row + 0.5, geometry.columns + 0.4))
        yield Label(str(geometry.rows - row), at, 12, FAINT_INK)


def _draw_plans(scene: Scene, room: Box, pitch: float) -> Iterator[Shape]:
    """Every level from above, since the isometric view hides many cubes."""
    geometry = scene.rules.geometry
    first = room.left + (room.width - pitch * geometry.levels + _PLAN_GAP) / 2
    for level in range(geometry.levels):
        left, width = first + level * pitch, pitch - _PLAN_GAP
        view = View((left, room.top), width / geometry.columns)
        yield from flat.draw_cells(scene, flat.Plane(geometry, (level,), view))
        yield Label(f"level {level + 1}", (left + width / 2, room.bottom - 9), 11, FAINT_INK)
