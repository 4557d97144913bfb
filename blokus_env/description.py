"""A position as text that is enough to play from: the rules, the pieces, the board, the hands."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from blokus_env.engine.layout import EMPTY
from blokus_env.position import Position
from blokus_env.rules import Rules, checks
from blokus_env.rules.pieces import Piece

_EXAMPLES_PER_PIECE = 3
_MARKS = "@%&$"  # a letter or a digit would also be the name of a piece or of a column


def describe(position: Position, moves: str) -> str:
    """What `Game.describe` returns."""
    rules, moves = position.rules, checks.one_of("moves", moves, ("some", "all", "none"))
    in_play = position.hands.max(0).tolist()
    pieces = [drawing for drawing, held in zip(_drawings(rules), in_play, strict=True) if held]
    parts = [_rules(rules), *pieces, "", *_board(position), "", *_colors(position), ""]
    return "\n".join([*parts, *_choices(position, moves)])


@cache
def _rules(rules: Rules) -> str:
    lines = _stacked_rules() if rules.geometry.stacked else _flat_rules(rules)
    if rules.num_colors > rules.seating.num_sides:
        joined = "mean" if rules.seating.averaged else "sum"
        lines.append(f"A player's score is the {joined} of the colours that score for that player.")
    return "\n".join(["Blokus. Colours take turns to place a piece on empty cells.", *lines, ""])


def _flat_rules(rules: Rules) -> list[str]:
    every, single = rules.bonus
    bonus = f", plus {every} for placing every piece, or {single} if the single cell comes last"
    empty = "'.' is an empty cell."
    if rules.geometry.lattice.kind == "triangle":
        empty = (
            "'^' and 'v' are empty triangles that point up and down. A triangle shares an edge "
            "with its left and right neighbours, and with the one below if it points up, or else "
            "with the one above. Any other shared point counts as a corner."
        )
    return [
        "A piece may be turned and flipped, and is used once. A colour's first piece covers a "
        "start cell. Every later piece touches its own colour at a corner, and never along an "
        "edge. It may touch other colours freely.",
        "Passing is not allowed. A colour that cannot move is skipped.",
        f"A colour scores one for each cell that it covers{bonus if every or single else ''}. "
        "The highest score wins.",
        "A cell is its column and row. Write a move as all the cells that the piece covers, with "
        f"commas, as in b2,c2. {empty}",
    ]


def _stacked_rules() -> list[str]:
    return [
        "A piece may be turned in space but not mirrored, and is used once. The first piece goes "
        "anywhere. Each other colour's first stands on the ground and shares a face with an "
        "earlier piece. Every later piece shares a face with its own colour. No cube may have a "
        "gap beneath it.",
        "Passing is not allowed. A colour that cannot move is out for good.",
        "A colour scores its faces seen from above, minus one for each piece in hand. The highest "
        "score wins.",
        "A cell is its column, row and level. Write a move as all the cells that the piece covers, "
        "with commas, as in b2:1,b2:2. '.' is an empty cell, and a blank is off the board. Level 1 "
        "is the ground. A piece is drawn from above, with its second level after '|'.",
    ]


@cache
def _drawings(rules: Rules) -> list[str]:
    return [f"Piece {piece.name}:\n{_drawing(rules, piece)}" for piece in rules.pieces]


def _drawing(rules: Rules, piece: Piece) -> str:
    """The piece in its flattest and widest orientation."""
    shape = min(piece.orientations, key=lambda shape: np.max(shape.cells, 0).tolist())
    triangles = rules.geometry.lattice.kind == "triangle"
    grid = np.full(np.max(shape.cells, 0) + 1, " " if triangles else ".")
    for cell in shape.cells:
        grid[cell] = "^v"[(sum(cell) + shape.parity) % 2] if triangles else "#"
    levels = grid.reshape(-1, *grid.shape[-2:])
    rows = (" | ".join(map(" ".join, row)) for row in levels.swapaxes(0, 1))
    return "\n".join(f" {row}".rstrip() for row in rows)


def _board(position: Position) -> list[str]:
    geometry, board = position.rules.geometry, position.board
    empty = list("^v" if geometry.lattice.kind == "triangle" else ".")
    marks = np.array([*_MARKS, " ", " "])[board]  # the negative entries count from the end
    marks = np.where(board == EMPTY, np.array(empty)[geometry.parities].reshape(board.shape), marks)
    names = [geometry.column_name(column) for column in range(geometry.columns)]

    def line(label: object, cells: Sequence[str]) -> str:
        return " ".join([f"{label:>2}", *(cell.rjust(len(names[-1])) for cell in cells)]).rstrip()

    lines = []
    for level, rows in enumerate(marks.reshape(-1, geometry.rows, geometry.columns).tolist(), 1):
        lines += [f"Level {level}:" if geometry.stacked else "Board:", line("", names)]
        lines += [line(geometry.rows - number, row) for number, row in enumerate(rows)]
    return lines


def _colors(position: Position) -> list[str]:
    rules, board, hands = position.rules, position.board, position.hands
    lines = []
    for color, name in enumerate(rules.color_names):
        hand = " ".join(np.repeat(rules.piece_names, hands[color]).tolist()) or "nothing"
        line = f"{name} ({_MARKS[color]}){_role(rules, color)}: "
        line += f"score {position.color_scores[color]}; in hand: {hand}"
        starts = [rules.geometry.cell_name(c) for c in rules.starts[color] if board[c] == EMPTY]
        if starts and not (board == color).any():
            line += f"; start cells: {', '.join(starts)}"
        lines.append(line)
    return lines


def _role(rules: Rules, color: int) -> str:
    """Whom a colour scores for, unless each has a player of its own."""
    seating = rules.seating
    if seating.num_sides == rules.num_colors:
        return ""
    side = seating.color_sides[color]
    players = [str(player) for player, own in enumerate(seating.player_sides) if own == side]
    return f", scores for player {' and '.join(players)}" if players else ", scores for nobody"


def _choices(position: Position, moves: str) -> list[str]:
    rules, color = position.rules, position.color
    if color is None:
        return ["The game is over."]
    legal = position.legal_actions()
    mover = f"{rules.color_names[color]} ({_MARKS[color]})"
    if _role(rules, color) and position.player is not None:
        mover += f", played by player {position.player},"
    heading = f"{mover} to move, with {len(legal)} legal moves. A move is the cells that it covers."
    if moves == "none":
        return [heading]
    lines = [f"{heading} {'Some for each piece' if moves == 'some' else 'All of them, by piece'}:"]
    pieces = rules.actions.shape_piece[legal // rules.geometry.size]
    for piece in np.unique(pieces)[::-1]:
        own = legal[pieces == piece]
        spread = np.unique(np.linspace(0, len(own) - 1, _EXAMPLES_PER_PIECE).astype(int))
        shown = "  ".join(map(rules.actions.notation, own if moves == "all" else own[spread]))
        lines.append(f"  {rules.piece_names[piece]} ({len(own)}): {shown}")
    return lines
