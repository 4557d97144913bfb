"""Every spot where a held piece can be put, with the rules' verdict on it.

The page only chooses the spot nearest to the pointer, so it needs no rules of its own.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from blokus_agents.play.layout import Cell, Shape
from blokus_env import Game, IllegalMoveError, Rules
from blokus_env.render import cell_polygon


def spots(game: Game, orientation: int) -> list[dict[str, Any]]:
    """`orientation` counts through all pieces, as the first axis of `rules.action_shape` does."""
    rules, trial = game.rules, game.copy()
    geometry, actions = rules.geometry, rules.actions
    shape, first = actions.shapes[orientation], orientation * geometry.size
    handle, legal = _handle(rules, shape), set(game.legal_actions().tolist())
    if geometry.stacked:
        positions = _landings(game.board, shape.cells)
    else:
        fitting = geometry.cells[actions.fits[first : first + geometry.size]]
        positions = [tuple(position) for position in fitting.tolist()]

    found = []
    for position in positions:
        cells = [_moved(cell, position) for cell in shape.cells]
        corners = cell_polygon(geometry.lattice.kind, _moved(handle, position), geometry.parity)
        spot: dict[str, Any] = {
            "at": tuple(sum(axis) / len(axis) for axis in zip(*corners, strict=True)),
            "cells": cells_for_page(rules, cells),
        }
        if all(map(geometry.contains, cells)):
            action = first + geometry.index(position)
            spot |= {"action": action, "move": geometry.write_cells(cells)}
            if action not in legal:
                try:
                    trial.play(action)
                except IllegalMoveError as error:
                    spot["reason"] = str(error).split(": ", 1)[-1]
        elif all(geometry.contains((0, *cell[1:])) for cell in cells):
            spot["reason"] = "the piece would rise above the height limit"
        else:
            spot["reason"] = "the piece would hang over the edge of the board"
        found.append(spot)
    return found


def cells_for_page(rules: Rules, cells: list[Cell]) -> list[Any]:
    """Cubes by their coordinates, which may lie above the board, and flat cells by index."""
    return cells if rules.geometry.stacked else [rules.geometry.index(cell) for cell in cells]


def _moved(cell: Cell, position: Cell) -> Cell:
    return tuple(a + b for a, b in zip(cell, position, strict=True))


def _handle(rules: Rules, shape: Shape) -> Cell:
    """The cell by which a piece is held: the one nearest to its middle."""
    steps, parity = shape
    cells = np.array(steps)
    cells[:, -1] += parity
    points = rules.geometry.lattice.centers(cells)
    return steps[int(np.square(points - points.mean(0)).sum(1).round(6).argmin())]


def _landings(board: NDArray[np.int8], shape: tuple[Cell, ...]) -> list[Cell]:
    """Where a shape comes to rest when it is dropped from above each place on the ground."""
    heights = (board >= 0).sum(0)
    levels, rows, columns = np.array(shape).T
    room = max(board.shape[1] - rows.max(), 0), max(board.shape[2] - columns.max(), 0)
    return [
        (int((heights[row + rows, column + columns] - levels).max()), row, column)
        for row, column in np.ndindex(room)
    ]
