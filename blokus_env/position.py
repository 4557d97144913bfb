"""A position in words: why a move is illegal, and a description to choose a move from.

The engine alone decides what is legal. This module only puts its verdicts into words.
"""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from blokus_env.engine.layout import EMPTY, OFF_BOARD
from blokus_env.rules import Rules, checks
from blokus_env.rules.lattice import Cell

_EXAMPLES_PER_PIECE = 3


class Position(Protocol):
    """As much of a `Game` as it takes to talk about one."""

    rules: Rules

    @property
    def color(self) -> int | None: ...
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


def describe(position: Position, moves: str) -> str:
    """Plain text from which a person or a language model can choose a move."""
    rules, moves = position.rules, checks.one_of("moves", moves, ("some", "all", "none"))
    lines = [f"Blokus ({rules.variant}).", *_rules_in_brief(rules), "", *_diagram(position), ""]
    for color, name in enumerate(rules.color_names):
        hand = np.repeat(rules.piece_names, position.hands[color]).tolist()
        starts = _open_starts(position, color)
        lines.append(
            f"{name} ({name[0].upper()}), {_role(rules, color)}: score "
            f"{position.color_scores[color]}; in hand: {' '.join(hand) or 'nothing'}"
            + (f"; start cells: {starts}" if starts else "")
        )
    return "\n".join([*lines, "", *_choices(position, moves)])


def _role(rules: Rules, color: int) -> str:
    seating = rules.seating
    side = seating.color_sides[color]
    players = [str(player) for player, own in enumerate(seating.player_sides) if own == side]
    return f"scores for player {' and '.join(players)}" if players else "scores for nobody"


def _rules_in_brief(rules: Rules) -> list[str]:
    if rules.geometry.stacked:
        return [
            "The first piece goes anywhere. Each other colour's first stands on the ground and "
            "shares a face with an earlier piece. Every later piece shares a face with its own "
            "colour. No cube may have a gap beneath it. A colour that cannot move is out.",
            "A colour scores its faces seen from above, minus one for each piece in hand.",
            "A cell is column, row and level, as in c2:1. '.' is an empty cell.",
        ]
    empty = "'.' is an empty cell."
    if rules.geometry.lattice.kind == "triangle":
        empty = "'^' and 'v' are empty triangles that point up and down."
    every, single = rules.bonus
    bonus = f", plus {every} for placing every piece, or {single} if the single cell comes last"
    return [
        "A colour's first piece covers a start cell. Every later piece touches its own colour at "
        "a corner, and never along an edge.",
        f"A colour scores one for each cell that it covers{bonus if every or single else ''}. "
        "The highest score wins.",
        f"A cell is column and row, as in c2. {empty}",
    ]


def _diagram(position: Position) -> list[str]:
    geometry, board = position.rules.geometry, position.board
    empty = "^v" if geometry.lattice.kind == "triangle" else "."

    def mark(cell: Cell) -> str:
        if board[cell] == EMPTY:
            return empty[int(geometry.parities[geometry.index(cell)])]
        return (
            "" if board[cell] == OFF_BOARD else position.rules.color_names[board[cell]][0].upper()
        )

    def line(label: object, marks: list[str]) -> str:
        width = len(geometry.column_name(geometry.columns - 1))
        return " ".join([f"{label:>2}", *(text.rjust(width) for text in marks)]).rstrip()

    columns = range(geometry.columns)
    lines = []
    for level in np.ndindex(geometry.shape[:-2]):
        lines += [f"Level {level[0] + 1}"] if level else []
        lines.append(line("", [geometry.column_name(column) for column in columns]))
        for row in range(geometry.rows):
            lines.append(line(geometry.rows - row, [mark((*level, row, c)) for c in columns]))
    return lines


def _choices(position: Position, moves: str) -> list[str]:
    rules = position.rules
    if position.color is None:
        return ["The game is over."]
    legal = position.legal_actions()
    pieces = rules.actions.shape_piece[legal // rules.geometry.size]
    lines = [
        f"{rules.color_names[position.color]} to move, with {len(legal)} legal moves. A move is "
        "the cells that it covers."
    ]
    if moves == "none":
        return lines
    lines[0] += " Some for each piece:" if moves == "some" else " All of them, by piece:"
    for piece in np.unique(pieces)[::-1]:
        own = legal[pieces == piece]
        spread = np.unique(np.linspace(0, len(own) - 1, _EXAMPLES_PER_PIECE).astype(int))
        shown = "  ".join(map(rules.actions.notation, own if moves == "all" else own[spread]))
        lines.append(f"  {rules.piece_names[piece]} ({len(own)}): {shown}")
    return lines
