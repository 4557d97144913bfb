"""A position in words: why a move is illegal.

The engine alone decides what is legal. This module only puts its verdicts into words.
"""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from blokus_env.engine.layout import EMPTY
from blokus_env.rules import Rules


class Position(Protocol):
    """As much of a `Game` as it takes to talk about one."""

    rules: Rules

    @property
    def color(self) -> int | None: ...
    @property
    def player(self) -> int | None: ...
    @property
    def board(self) -> NDArray[np.int8]: ...
    @property
    def hands(self) -> NDArray[np.uint8]: ...
    @property
    def color_scores(self) -> NDArray[np.int64]: ...
    def legal_actions(self, color: int | None = None) -> NDArray[np.int32]: ...


def obstacle(position: Position, color: int, action: int) -> str | None:
    """Why a piece cannot physically be put there, whatever the rules of contact say."""
    rules, board = position.rules, position.board
    name = rules.geometry.cell_name
    piece, cells = rules.decode(action).piece, rules.actions.cells(action)
    if not position.hands[color, piece]:
        return f"{rules.color_names[color]} has already played piece {rules.piece_names[piece]}"
    for cell in cells:
        if board[cell] != EMPTY:
            return f"{name(cell)} is already occupied by {rules.color_names[board[cell]]}"
    for cell in cells if rules.geometry.stacked else ():
        below = (cell[0] - 1, *cell[1:])
        if cell[0] and below not in cells and board[below] == EMPTY:
            return f"there is a gap beneath {name(cell)}"
    return None


def why_illegal(position: Position, action: int) -> str:
    """The rule that an action in range breaks, given that the engine has refused it."""
    rules, color = position.rules, position.color
    if color is None:
        return f"action {action} cannot be played: the game is over"
    try:
        move = rules.actions.notation(action)
    except ValueError as error:
        return str(error)
    reason = obstacle(position, color, action) or _missing_contact(position, color, action)
    return f"{move} is illegal for {rules.color_names[color]}: {reason}"


def _missing_contact(position: Position, color: int, action: int) -> str:
    rules, board = position.rules, position.board
    geometry = rules.geometry
    cells = rules.actions.cells(action)
    first = not (board == color).any()
    if geometry.stacked and not first:
        return "a piece must share a face with its own colour"
    if geometry.stacked and min(cells)[0] > 0:
        return "a colour's first piece must stand on the ground"
    if geometry.stacked:
        return "a colour's first piece must share a face with an earlier piece"
    if first:
        return f"a colour's first piece must cover a start cell ({_open_starts(position, color)})"
    for cell in cells:
        beside = geometry.edge_neighbors[geometry.index(cell)]
        if (board.ravel()[beside[beside >= 0]] == color).any():
            return f"{geometry.cell_name(cell)} touches its own colour along an edge"
    return "a piece must touch its own colour at a corner"


def _open_starts(position: Position, color: int) -> str:
    """The start cells still open to a colour, or nothing once it has started."""
    rules, board = position.rules, position.board
    cells = () if (board == color).any() else rules.starts[color]
    return ", ".join(rules.geometry.cell_name(cell) for cell in cells if board[cell] == EMPTY)
