"""Small boards to draw on figures. The levels of a stacked board lie side by side."""

import math
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import LinearSegmentedColormap, to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.transforms import Bbox
from numpy.typing import NDArray

from blokus_agents.figure import new_figure
from blokus_env import Game
from blokus_env.render import PALETTE, cell_polygon
from blokus_env.rules import Geometry

Cell = tuple[int, ...]
WHITE, INK, FAINT_INK = "#ffffff", "#1c2330", "#667085"
_EMPTY_CELL, _GRID = "#eceff3", "#cfd5de"
_WIDTH, _TITLE_ROOM = 9.6, 0.3  # inches
_LABEL_SPACING = 0.135  # inches


@cache
def mix(color: str, other: str, share: float) -> str:
    """A colour with a share of another stirred in."""
    return to_hex(tuple(np.average([to_rgb(color), to_rgb(other)], 0, [1 - share, share])))


def polygon(geometry: Geometry, cell: Cell) -> list[tuple[float, float]]:
    shift = cell[0] * (geometry.columns + 1) if geometry.stacked else 0
    corners = cell_polygon(geometry.lattice.kind, cell, geometry.parity)
    return [(x + shift, y) for x, y in corners]


@cache
def _polygons(geometry: Geometry) -> dict[Cell, list[tuple[float, float]]]:
    cells = map(tuple, np.argwhere(geometry.on_board).tolist())
    return {cell: polygon(geometry, cell) for cell in cells}


def _closed(corners: list[tuple[float, float]]) -> Path:
    return Path([*corners, corners[0]], closed=True)


@cache
def _cell_paths(geometry: Geometry) -> list[Path]:
    return list(map(_closed, _polygons(geometry).values()))


def panels(
    geometry: Geometry, count: int, across: int, *, coordinates: bool = False
) -> tuple[Figure, list[Axes]]:
    """Room for some boards, each about as large as if `across` square ones filled a row."""
    box = Bbox.null()
    box.update_from_data_xy(np.concatenate(list(_polygons(geometry).values())))
    # Boards must stand further apart than their levels do.
    box = box.padded(1.3 if geometry.stacked else 0.3, 0.3)
    aspect = box.width / box.height
    most = max(1, round(across / math.sqrt(min(max(aspect, 1), 4))))
    columns = min(count, most)
    rows, width = math.ceil(count / columns), _WIDTH / most
    height = min(width, width / aspect) + _TITLE_ROOM
    figure = new_figure(columns * width, rows * height + _TITLE_ROOM)
    grid = figure.add_gridspec(rows, columns)
    every = [figure.add_subplot(grid[number]) for number in range(count)]
    for axes in every:
        axes.set(xlim=(box.x0, box.x1), ylim=(box.y1, box.y0), aspect="equal")
        if coordinates:
            _name_cells(axes, geometry, 0.85 * (height - _TITLE_ROOM) / box.height)
        else:
            axes.set_axis_off()
    return figure, every


def _name_cells(axes: Axes, geometry: Geometry, inches_a_unit: float) -> None:
    """Columns and rows as moves name them. Where they would crowd, only every few are named."""
    columns: dict[tuple[int, ...], float] = {}
    rows: dict[int, float] = {}
    for cell, corners in _polygons(geometry).items():
        x, y = (np.min(corners, 0) + np.max(corners, 0)) / 2
        columns[*cell[:-2], cell[-1]], rows[geometry.rows - cell[-2]] = x, y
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
) -> PathCollection:
    """Every cell, shaded from empty at zero to `color` at `top`."""
    shades = LinearSegmentedColormap.from_list("shades", [_EMPTY_CELL, color])
    cells = PathCollection(_cell_paths(geometry), cmap=shades, edgecolors=_GRID, linewidths=0.3)
    cells.set_array(values[geometry.on_board])
    cells.set_clim(0, top)
    axes.add_collection(cells, autolim=False)
    return cells


class _Piece(NamedTuple):
    cells: tuple[Cell, ...]
    fill: str
    edge: str
    width: float


@lru_cache(1024)
def _outline(geometry: Geometry, cells: tuple[Cell, ...]) -> tuple[Path, Path]:
    """A piece's area, and the sides around it."""
    polygons = [_polygons(geometry)[cell] for cell in cells]
    sides = [side for corners in polygons for side in pairwise([*corners, corners[0]])]
    around = [Path([start, end]) for start, end in sides if (end, start) not in sides]
    return Path.make_compound_path(*map(_closed, polygons)), Path.make_compound_path(*around)


def _draw(axes: Axes, geometry: Geometry, pieces: list[_Piece]) -> None:
    """All in two collections, since matplotlib's time goes by their number."""
    if not pieces:
        return
    cells, fills, edges, widths = zip(*pieces, strict=True)
    areas, outlines = zip(*(_outline(geometry, own) for own in cells), strict=True)
    axes.add_collection(PathCollection(areas, color=fills, linewidths=0.3), autolim=False)
    lines = PathCollection(
        outlines, facecolors="none", edgecolors=edges, linewidths=widths, capstyle="round"
    )
    axes.add_collection(lines, autolim=False)


def draw_pieces(axes: Axes, game: Game, *, pale: bool = False, last: bool = False) -> None:
    """The pieces on the board. `last` makes the last move stand out, however pale the rest."""
    rules, pieces = game.rules, []
    for color, move in game.setup + game.moves:
        fill = PALETTE[rules.color_names[color]].fill
        look = (mix(fill, WHITE, 0.55), mix(fill, INK, 0.2), 0.5) if pale else (fill, INK, 0.9)
        pieces.append(_Piece(tuple(rules.geometry.read_cells(move)), *look))
    if last and game.history:
        pieces[-1] = _Piece(pieces[-1].cells, fill, INK, 1.6)
    _draw(axes, rules.geometry, pieces)


def draw_position(axes: Axes, game: Game, *, last: bool = False) -> None:
    """A position in pale colours, as the background to something else."""
    geometry = game.rules.geometry
    draw_values(axes, geometry, np.zeros(geometry.shape))
    draw_pieces(axes, game, pale=True, last=last)


def draw_action(axes: Axes, game: Game, action: int, fill: str) -> None:
    piece = _Piece(tuple(game.rules.actions.cells(action)), fill, INK, 1.2)
    _draw(axes, game.rules.geometry, [piece])


def set_heading(figure: Figure, geometry: Geometry, text: str) -> None:
    levels = "; levels rise from left to right" if geometry.stacked else ""
    figure.suptitle(text + levels, fontsize=11, parse_math=False)


def set_title(axes: Axes, text: str) -> None:
    """Without `y`, matplotlib would lay out every tick to find the title's place."""
    axes.set_title(text, fontsize=9, y=1, pad=3, parse_math=False)
