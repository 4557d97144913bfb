"""Figures that need neither pyplot nor a display, and small boards to draw on them.

The levels of a stacked board lie side by side.
"""

import io
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image

from blokus_env import Game
from blokus_env.render import flat, shapes
from blokus_env.render.palette import EMPTY_CELL, FAINT_INK, GRID, INK, WHITE, mix
from blokus_env.render.scene import Scene
from blokus_env.rules.geometry import Geometry
from blokus_env.rules.lattice import Cell

_WIDTH, _TITLE_ROOM = 9.6, 0.3  # inches
_LABEL_SPACING = 0.135  # inches


class _NotebookFigure(Figure):
    def _repr_png_(self) -> bytes:
        """With a palette, the picture takes a third of the room."""
        pixels, size = FigureCanvasAgg(self).print_to_buffer()  # type: ignore[no-untyped-call]
        image = Image.frombytes("RGBA", size, pixels).convert("RGB")
        data = io.BytesIO()
        image.quantize(method=Image.Quantize.MEDIANCUT).save(data, "png")
        return data.getvalue()


def new_figure(width: float, height: float) -> Figure:
    """The size is in inches."""
    return _NotebookFigure((width, height), dpi=100, layout="constrained")


def polygon(geometry: Geometry, cell: Cell) -> shapes.Polygon:
    shift = cell[0] * (geometry.columns + 1) if geometry.stacked else 0
    corners = flat.cell_polygon(geometry.lattice.kind, cell, geometry.parity)
    return [(x + shift, y) for x, y in corners]


def _every_polygon(geometry: Geometry) -> list[shapes.Polygon]:
    return [polygon(geometry, cell) for cell in flat.cell_polygons(geometry)]


def panels(
    geometry: Geometry, count: int, across: int, *, coordinates: bool = False
) -> tuple[Figure, list[Axes]]:
    """Room for some boards, each about as large as if `across` square ones filled a row."""
    box = shapes.bounds(_every_polygon(geometry)).inset(-0.3)
    if geometry.stacked:  # boards must stand further apart than their levels do
        box = box._replace(left=box.left - 1, width=box.width + 2)
    aspect = box.width / box.height
    most = max(1, round(across / math.sqrt(min(max(aspect, 1), 4))))
    columns = min(count, most)
    rows, width = math.ceil(count / columns), _WIDTH / most
    height = min(width, width / aspect) + _TITLE_ROOM
    figure = new_figure(columns * width, rows * height + _TITLE_ROOM)
    grid = figure.add_gridspec(rows, columns)
    every = [figure.add_subplot(grid[number]) for number in range(count)]
    for axes in every:
        axes.set(xlim=(box.left, box.right), ylim=(box.bottom, box.top), aspect="equal")
        if coordinates:
            _name_cells(axes, geometry, 0.85 * (height - _TITLE_ROOM) / box.height)
        else:
            axes.set_axis_off()
    return figure, every


def _name_cells(axes: Axes, geometry: Geometry, inches_a_unit: float) -> None:
    """Columns and rows as moves name them. Where they would crowd, only every few are named."""
    columns: dict[tuple[int, ...], float] = {}
    rows: dict[int, float] = {}
    for cell in flat.cell_polygons(geometry):
        box = shapes.bounds([polygon(geometry, cell)])
        columns[*cell[:-2], cell[-1]] = box.left + box.width / 2
        rows[geometry.rows - cell[-2]] = box.top + box.height / 2
    pitch = 0.5 if geometry.lattice.kind == "triangle" else 1
    step = math.ceil(_LABEL_SPACING / (pitch * inches_a_unit))
    named = [key for key in sorted(columns) if key[-1] % step == 0]
    axes.set_xticks(
        [columns[key] for key in named], [geometry.column_name(key[-1]) for key in named]
    )
    numbers = sorted(rows)[:: math.ceil(_LABEL_SPACING / inches_a_unit)]
    axes.set_yticks([rows[number] for number in numbers], list(map(str, numbers)))
    axes.tick_params(length=0, pad=1, labelsize=7, labelcolor=FAINT_INK)
    axes.spines[:].set_visible(False)


def draw_values(
    axes: Axes, geometry: Geometry, values: NDArray[Any], color: str = INK, top: float = 1
) -> PolyCollection:
    """Every cell, shaded from empty at zero to `color` at `top`."""
    shades = LinearSegmentedColormap.from_list("shades", [EMPTY_CELL, color])
    cells = PolyCollection(_every_polygon(geometry), cmap=shades, edgecolors=GRID, linewidths=0.3)
    cells.set_array(values[geometry.on_board])
    cells.set_clim(0, top)
    axes.add_collection(cells, autolim=False)
    return cells


def draw_piece(
    axes: Axes, geometry: Geometry, cells: Iterable[Cell], fill: str, edge: str, width: float
) -> None:
    polygons = [polygon(geometry, cell) for cell in cells]
    axes.add_collection(PolyCollection(polygons, color=fill, linewidths=0.3), autolim=False)
    outline = flat.edges(polygons)[0]
    lines = LineCollection(outline, colors=edge, linewidths=width, capstyle="round")
    axes.add_collection(lines, autolim=False)


def draw_pieces(axes: Axes, game: Game, *, pale: bool = False, last: bool = False) -> None:
    """The pieces on the board. `last` makes the last move stand out, however pale the rest."""
    scene = Scene(game)
    for piece in scene.pieces:
        fill = scene.paints[piece.color].fill
        look = (mix(fill, WHITE, 0.55), mix(fill, INK, 0.2), 0.5) if pale else (fill, INK, 0.9)
        if last and piece.is_last:
            look = fill, INK, 1.6
        draw_piece(axes, game.rules.geometry, piece.cells, *look)


def draw_position(axes: Axes, game: Game, *, last: bool = False) -> None:
    """A position in pale colours, as the background to something else."""
    geometry = game.rules.geometry
    draw_values(axes, geometry, np.zeros(geometry.shape))
    draw_pieces(axes, game, pale=True, last=last)


def draw_action(axes: Axes, game: Game, action: int, fill: str) -> None:
    draw_piece(axes, game.rules.geometry, game.rules.actions.cells(action), fill, INK, 1.2)


def set_heading(figure: Figure, geometry: Geometry, text: str) -> None:
    levels = "; levels rise from left to right" if geometry.stacked else ""
    figure.suptitle(text + levels, fontsize=11, parse_math=False)


def set_title(axes: Axes, text: str) -> None:
    axes.set_title(text, fontsize=9, pad=3, parse_math=False)
