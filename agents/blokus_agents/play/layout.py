"""What the page needs to draw a game's board and pieces, as plain data."""

from functools import cache
from typing import Any

import numpy as np

from blokus_env import Rules
from blokus_env.render import PALETTE, cell_polygon
from blokus_env.rules import VARIANTS, Geometry

Cell = tuple[int, ...]
Shape = tuple[tuple[Cell, ...], int]
"""An orientation of a piece: its cells, and the lattice parity of its position."""

MAX_RECORD_BYTES = 1024 * 1024
_LABEL_GAP = 0.5
_LABEL_LINE = 0.55

# Motions act on (row, column) or (level, row, column). Each turn is clockwise on the screen.
_SIN_60 = np.sqrt(3) / 2
_MOTIONS: dict[str, dict[str, Any]] = {
    "square": {"turn": [[0, 1], [-1, 0]], "flip": [[1, 0], [0, -1]]},
    "triangle": {"turn": [[0.5, _SIN_60], [-_SIN_60, 0.5]], "flip": [[1, 0], [0, -1]]},
    "cube": {
        "turn": [[1, 0, 0], [0, 0, 1], [0, -1, 0]],
        "aboutRow": [[0, 1, 0], [-1, 0, 0], [0, 0, 1]],  # the top falls away from the viewer
        "aboutColumn": [[0, 0, -1], [0, 1, 0], [1, 0, 0]],  # the top falls to the right
    },
}
_FLAT_RULES = (
    "A colour's first piece covers a start cell, marked by a ring.",
    "Every later piece touches its own colour at a corner, and never along an edge.",
    "Play goes on until every colour is blocked.",
)
_STACKED_RULES = (
    "A piece drops onto whatever is below. It may leave no gap, nor pass the height limit.",
    "A colour's first piece stands on the ground, against an earlier piece if there is one. "
    "Every later piece shares a face with its own colour.",
    "A colour that cannot move on its turn is out for good.",
)
_SEATINGS = {
    "teams": "The teams are {0} with {2}, and {1} with {3}. Each player has the team's sum.",
    "two": "One player has {0} and {2}, the other {1} and {3}. Each scores the sum of both.",
    "shared": "The players take turns to place {3}'s pieces, which score for nobody.",
    "neutral": "Nobody plays {3}: its pieces are placed at random, and score for nobody.",
    "owned": "The player of {1} also has {3}, and scores the mean of the two.",
}


@cache
def layout_of(rules: Rules) -> dict[str, Any]:
    geometry, actions = rules.geometry, rules.actions
    lattice = geometry.lattice
    return {
        "key": repr(rules),
        "title": ", ".join(filter(None, [variant_title(rules), rules.options.get("board")])),
        "start": rules.options["start"],
        "rules": _STACKED_RULES if geometry.stacked else _FLAT_RULES,
        "scoring": _scoring(rules),
        "maxRecordBytes": MAX_RECORD_BYTES,
        "stacked": geometry.stacked,
        "rowHeight": max(y for _, y in cell_polygon(lattice.kind, (0, 0), 0)),
        "colors": colors_of(rules),
        "labels": _labels(geometry),
        "pieces": [
            {"name": piece.name, "orientation": int(first) + _lying_flat(piece.orientations)}
            for piece, first in zip(rules.pieces, actions.first_shape, strict=False)
        ],
        "orientations": [
            {"piece": int(piece), "cells": _drawn(geometry, shape)}
            for piece, shape in zip(actions.shape_piece, actions.shapes, strict=True)
        ],
        "turns": {
            name: _turn_table(geometry, actions.shapes, np.array(motion))
            for name, motion in _MOTIONS[lattice.kind].items()
        },
        **({"limits": geometry.on_board.sum(0).tolist()} if geometry.stacked else _flat(rules)),
    }


def _scoring(rules: Rules) -> list[str]:
    """How this game is scored, with its bonuses and its seating, in sentences."""
    if rules.geometry.stacked:
        return ["Each face seen from above scores one, and each unplaced piece costs one."]
    points, (usual, single) = "Each cell covered scores one.", rules.bonus
    if usual or single:
        points += f" A colour that places every piece gets a bonus of {usual}"
        points += "." if usual == single else f", or {single} if the one-cell piece is its last."
    else:
        points += " There is no bonus."
    if rules.num_colors == rules.num_players and not rules.options["teams"]:
        return [points]
    way = "teams" if rules.options["teams"] else rules.options.get("fourth_color", "two")
    return [points, _SEATINGS[way].format(*rules.color_names)]


def variant_title(rules: Rules) -> str:
    known = VARIANTS.get(rules.variant)
    name = rules.variant.title() if known else "Custom {}×{}".format(*rules.geometry.shape)
    usual = (known.bonus if known else None) or (0, 0)
    return name if rules.bonus == usual else "{} (bonus {}, {})".format(name, *rules.bonus)


def colors_of(rules: Rules) -> list[dict[str, Any]]:
    paints = [PALETTE[name] for name in rules.color_names]
    return [
        {"name": name, "fill": paint.fill, "ink": paint.ink, "mark": paint.mark, "neutral": not who}
        for name, paint, who in zip(rules.color_names, paints, rules.seating.movers, strict=True)
    ]


def own_colors(rules: Rules) -> list[list[int]]:
    """For each player, the colours that nobody else moves."""
    movers = rules.seating.movers
    return [
        [color for color, who in enumerate(movers) if who == (player,)]
        for player in range(rules.num_players)
    ]


def _flat(rules: Rules) -> dict[str, Any]:
    geometry = rules.geometry
    kind, parity = geometry.lattice.kind, geometry.parity
    owners = {
        cell: color if len(cells) == 1 else None
        for color, cells in enumerate(rules.starts)
        for cell in cells
    }
    return {
        "cells": [
            cell_polygon(kind, cell, parity) if geometry.contains(cell) else None
            for cell in map(tuple, geometry.cells.tolist())
        ],
        "starts": [{"cell": geometry.index(cell), "color": who} for cell, who in owners.items()],
    }


def _labels(geometry: Geometry) -> list[dict[str, Any]]:
    """Each row's number to its left, and each column's letter below the board."""
    kind, parity = geometry.lattice.kind, geometry.parity
    labels = []
    for row, line in enumerate(geometry.ground.on_board):
        xs, ys = zip(*cell_polygon(kind, (row, int(line.argmax())), parity), strict=True)
        at = min(xs) - _LABEL_GAP, (min(ys) + max(ys)) / 2
        labels.append({"text": str(geometry.rows - row), "at": at})
    for column in range(geometry.columns):
        xs, ys = zip(*cell_polygon(kind, (geometry.rows - 1, column), parity), strict=True)
        # Columns of triangles are half a cell apart, so their letters take two lines.
        lower = _LABEL_LINE if kind == "triangle" and column % 2 else 0
        at = sum(xs) / len(xs), max(ys) + _LABEL_GAP + lower
        labels.append({"text": geometry.column_name(column), "at": at})
    return labels


def _drawn(geometry: Geometry, shape: Shape) -> Any:
    cells, parity = shape
    if geometry.stacked:
        return cells
    return [cell_polygon(geometry.lattice.kind, cell, parity) for cell in cells]


def _lying_flat(shapes: tuple[Shape, ...]) -> int:
    """The orientation that is lowest, with most cells in its first level or row."""
    depths = [sum(cell[0] for cell in cells) for cells, _ in shapes]
    return depths.index(min(depths))


def _turn_table(geometry: Geometry, shapes: tuple[Shape, ...], motion: Any) -> list[int]:
    """For each orientation, the one that a motion makes of it."""
    numbers = {shape: number for number, shape in enumerate(shapes)}
    lattice, table = geometry.lattice, []
    for steps, parity in shapes:
        cells = np.array(steps)
        cells[:, -1] += parity
        # The origin is a vertex of the triangles, and the middle of a square or a cube.
        moved = lattice.cells_at(lattice.centers(cells) @ motion.T)
        table.append(numbers[lattice.normalize(map(tuple, moved.tolist()))[0]])
    return table
