"""The records that kernels work on. One layout serves every variant, so they compile once.

A set of cells has one bit for each cell index, in WORDS words. Because a position is a cell
index too, the legal positions of an orientation are such a set, and bit i of it is the action
`orientation * cells + i`.
"""

from typing import Any, TypeAlias

import numpy as np

from blokus_env.rules.limits import (
    MAX_CELLS,
    MAX_COLORS,
    MAX_ORIENTATIONS,
    MAX_PIECE_SIZE,
    MAX_PIECES,
)

Record: TypeAlias = Any
"""One element of a structured array, whose fields compiled code reads as attributes."""
Array: TypeAlias = Any
"""An array inside compiled code."""

WORDS = MAX_CELLS // 64
LINE_WORDS = 16  # a row this long starts on a cache line, so no load of it straddles two
SHAPE_WORDS = MAX_ORIENTATIONS // 64  # in a set of shapes
MAX_TAPS = 64
MAX_PARTS = 128
FEW_PARTS = 3
MAX_PLIES = MAX_COLORS * MAX_PIECES
MAX_PLANES = 192
MAX_OBSERVATION = 24 * 1024
TILE = 16
NOBODY = -1
EMPTY, OFF_BOARD = -1, -2

# The rows of `Tables.effects` for one cell.
COVERS, FORBIDS, OPENS, SUPPORTS = range(4)
# The rows of `Tables.regions`.
BOARD, POINTS_UP, GROUND, EVERYWHERE = range(4)

STATE = np.dtype(
    [
        ("color", "i1"),  # to move, or NOBODY at the end
        ("player", "i1"),  # NOBODY at the end, and for a neutral colour
        ("first_color", "i1"),  # whose turn it was after the set-up
        ("stepped", "u1"),  # whether a batch has paid rewards for this game yet
        ("plies", "i2"),  # entries of `log` in use
        ("setup", "i2"),  # how many of them were set up instead of played
        ("rules", "u8"),  # `Tables.fingerprint`
        ("random", "u8", (1,)),  # the stream from which a batch moves a neutral colour
        ("score", "i4", (MAX_COLORS,)),
        ("placed", "u1", (MAX_COLORS,)),
        ("out", "u1", (MAX_COLORS,)),  # skipped once, and so for good
        ("single_last", "u1", (MAX_COLORS,)),  # finished with the single cell
        ("hand", "u1", (MAX_COLORS, MAX_PIECES)),
        ("held", "u8", (MAX_COLORS, WORDS)),
        ("usable", "u8", (MAX_COLORS, WORDS)),  # empty, and not forbidden by an own piece
        ("contact", "u8", (MAX_COLORS, WORDS)),  # a piece must cover a usable one of these
        ("support", "u8", (1, WORDS)),  # where the underside of a piece may rest
        ("log", "i4", (MAX_PLIES,)),  # action * MAX_COLORS + colour
    ],
    align=True,
)

TABLES = np.dtype(
    [
        ("anchors", "u8", (MAX_ORIENTATIONS, LINE_WORDS)),  # positions that lie on the board
        ("piece_shapes", "u8", (1 + MAX_PIECES, SHAPE_WORDS)),  # the first row is empty
        ("effects", "u8", (4 * MAX_CELLS, WORDS)),  # row 4 * cell + COVERS, FORBIDS...
        ("regions", "u8", (4, WORDS)),
        ("starts", "u8", (MAX_COLORS, WORDS)),
        ("offsets", "u4", (MAX_ORIENTATIONS, MAX_PIECE_SIZE)),  # from position to each cell, rising
        ("fingerprint", "u8"),
        ("weights", "f8", (MAX_COLORS, MAX_COLORS)),  # of colours in each player's score
        ("cells", "i8"),
        ("area", "i8"),  # cells in one level
        ("levels", "i8"),
        ("words", "i8"),
        ("stacked", "i8"),
        ("colors", "i8"),
        ("players", "i8"),
        ("pieces", "i8"),
        ("hand_size", "i8"),
        ("actions", "i8"),
        ("placements", "i8"),  # actions that lie on the board: no legal list is longer
        ("shape_words", "i8"),
        ("num_taps", "i8"),
        ("num_parts", "i8"),
        ("most_parts", "i8"),  # of one shape
        ("planes", "i8"),
        ("rich", "i8"),
        ("bit_planes", "i8"),
        ("vector_planes", "i8"),
        ("bonus", "i8", (2,)),
        ("first_shape", "u2", (MAX_PIECES + 1,)),  # a shape is an orientation of some piece
        ("vector_places", "u2", (MAX_COLORS * (MAX_PIECES + 4),)),  # in a flat observation
        ("tap_offset", "u2", (MAX_TAPS,)),  # a tap is an offset that shapes share
        ("tap_rests", "u1", (MAX_TAPS,)),  # whether the cell there needs support
        ("taps", "u1", (MAX_ORIENTATIONS, MAX_PIECE_SIZE)),
        ("halves", "u1", (MAX_PARTS, 2)),  # a part is a tap, or two earlier parts together
        ("parts", "u1", (MAX_ORIENTATIONS, MAX_PIECE_SIZE)),
        ("compact_size", "u1", (MAX_ORIENTATIONS,)),  # 4 or 5 if its offsets are below 64, or 0
        ("shape_piece", "u1", (MAX_ORIENTATIONS,)),
        ("piece_size", "u1", (MAX_PIECES,)),
        ("copies", "u1", (MAX_PIECES,)),
        ("movers", "i1", (MAX_COLORS, 3)),  # by the colour's pieces placed, modulo three
        ("player_side", "i1", (MAX_COLORS,)),
        ("color_side", "i1", (MAX_COLORS,)),
        ("empty_board", "i1", (MAX_CELLS,)),  # EMPTY or OFF_BOARD
    ],
    align=True,
)

MOVES = np.dtype(
    [
        ("positions", "u8", (MAX_ORIENTATIONS, LINE_WORDS)),  # legal ones, by shape
        ("shifted", "u8", (2 * MAX_PARTS, LINE_WORDS)),  # where a part fits, and where it touches
        ("unshifted", "u8", (3, 2 * WORDS)),
        ("in_hand", "u8", (1, SHAPE_WORDS)),
        ("count", "i8"),  # legal moves
        ("live", "i8"),  # shapes with a legal move
        ("before", "i4", (MAX_ORIENTATIONS + 1,)),  # legal moves of the earlier live shapes
        ("shape", "u2", (MAX_ORIENTATIONS + 1,)),
    ],
    align=True,
)
