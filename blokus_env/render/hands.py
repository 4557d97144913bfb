"""Drawing a colour's pieces in a tray. Each keeps its place, and leaves a shadow once played."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from blokus_env.render import flat, isometric
from blokus_env.render.palette import CARD, GRID, Paint, mix
from blokus_env.render.scene import Scene
from blokus_env.render.shapes import Box, Fill, Polygon, Shape, Stroke, View, bounds, remembered
from blokus_env.rules import Rules
from blokus_env.rules.lattice import Cell
from blokus_env.rules.pieces import Piece

_GAP = 0.8
_LARGEST_SCALE = 18.0
_SHADOW = mix(CARD, GRID, 0.4)


class _Slot(NamedTuple):
    piece: int
    copy: int
    cells: tuple[Cell, ...]
    polygons: list[Polygon]
    view: View


def draw_hand(scene: Scene, color: int, room: Box) -> Iterable[Shape]:
    return _draw_slots(scene.rules, room, scene.paints[color], tuple(scene.hands[color].tolist()))


@remembered
def _draw_slots(rules: Rules, room: Box, paint: Paint, hand: tuple[int, ...]) -> Iterator[Shape]:
    for number, slot in enumerate(_arrange(rules, room)):
        yield from _draw_slot(rules, room, number, paint if slot.copy < hand[slot.piece] else None)


@remembered
def _draw_slot(rules: Rules, room: Box, number: int, paint: Paint | None) -> Iterator[Shape]:
    """Without a paint, the piece has been played."""
    slot = _arrange(rules, room)[number]
    polygons = [slot.view.polygon(polygon) for polygon in slot.polygons]
    if paint is None:
        yield Fill(polygons, _SHADOW)
    elif rules.geometry.stacked:
        look = paint.fill, flat.edge_color(paint), 0.8
        for cell in sorted(slot.cells, key=sum):
            yield from isometric.draw_cube(cell, slot.cells, *look, slot.view)
    else:
        outline, seams = flat.edges(polygons)
        yield Fill(polygons, paint.fill)
        yield Stroke(seams, mix(paint.fill, paint.ink, 0.25), 0.6)
        yield Stroke(outline, flat.edge_color(paint), 0.8)


def _lying(rules: Rules, piece: Piece) -> tuple[tuple[Cell, ...], list[Polygon]]:
    """The cells and polygons of the orientation that is lowest, and hides no cube."""
    kind = rules.geometry.lattice.kind
    if rules.geometry.stacked:
        shape = min(piece.orientations, key=lambda s: (sum(c[0] for c in s.cells), _depth(s.cells)))
        return shape.cells, isometric.cube_polygons(shape.cells)
    drawn = [
        (shape.cells, [flat.cell_polygon(kind, cell, shape.parity) for cell in shape.cells])
        for shape in piece.orientations
    ]
    return min(drawn, key=lambda entry: round(bounds(entry[1]).height, 3))


def _depth(cells: Sequence[Cell]) -> int:
    return sum(row + column for level, row, column in cells if level)


@lru_cache(64)
def _arrange(rules: Rules, room: Box) -> list[_Slot]:
    """Every piece in rows, as large as the room allows."""
    entries = [
        (number, copy, *_lying(rules, piece))
        for number, piece in enumerate(rules.pieces)
        for copy in range(piece.copies)
    ]
    boxes = [bounds(polygons) for *_, polygons in entries]
    scale = _LARGEST_SCALE
    while True:
        rows = _rows(boxes, room.width / scale)
        heights = [max(box.height for box in row) for row in rows]
        spare = room.height / scale - sum(heights) - _GAP * (len(rows) - 1)
        if spare >= 0:
            break
        scale *= 0.98

    views, top = [], spare / 2
    for row, height in zip(rows, heights, strict=True):
        free = room.width / scale - sum(box.width for box in row)
        gap = min(2 * _GAP, free / max(len(row) - 1, 1))
        left = (free - gap * (len(row) - 1)) / 2
        for box in row:
            x, y = left - box.left, top + (height - box.height) / 2 - box.top
            views.append(View((room.left + x * scale, room.top + y * scale), scale))
            left += box.width + gap
        top += height + _GAP
    return [_Slot(*entry, view) for entry, view in zip(entries, views, strict=True)]


def _rows(boxes: list[Box], width: float) -> list[list[Box]]:
    """The fewest rows that fit a width, made as even as they can be."""
    rows = _filled(boxes, width)
    while width > 0 and len(narrower := _filled(boxes, width - 1)) == len(rows):
        rows, width = narrower, width - 1
    return rows


def _filled(boxes: list[Box], width: float) -> list[list[Box]]:
    rows: list[list[Box]] = []
    used = width
    for box in boxes:
        if used + box.width > width:
            rows.append([])
            used = 0.0
        rows[-1].append(box)
        used += box.width + _GAP
    return rows
