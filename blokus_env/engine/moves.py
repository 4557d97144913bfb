"""Move generation.

Shifting a set of cells by the offset of one of a shape's cells gives the positions at which that
cell lands in the set. So all legal positions of a shape come at once from

    anchors  &  AND over cells (usable >> offset)  &  OR over cells (corners >> offset)

where `anchors` rules out leaving the board, wrapping round a row and a triangle's wrong parity.
Shapes share a few dozen offsets, so each shift is done once and a shape costs only loads.
"""

import numpy as np

from blokus_env.engine.compiler import inner
from blokus_env.engine.intrinsics.bits import (
    count,
    load_like,
    lowest_bit,
    medium,
    narrow,
    shifted,
    store,
    wide,
)
from blokus_env.engine.intrinsics.memory import on_stack
from blokus_env.engine.layout import EVERYWHERE, GROUND, MOVES, WORDS, Array, Record
from blokus_env.rules.limits import MAX_PIECE_SIZE

new_moves = on_stack(MOVES)
_USABLE, _RESTING, _CORNERS = range(3)
_COMMON_SIZE = 5
_ONE = np.uint64(1)


@inner
def has(rows: Array, row: int, cell: int) -> bool:
    """Whether a cell is in the set `rows[row]`."""
    return bool(rows[row, cell >> 6] >> np.uint64(cell & 63) & _ONE)


@inner
def _shapes_in_hand(tables: Record, state: Record, color: int, moves: Record) -> None:
    """As one set, so that no branch depends on which pieces are left."""
    shapes = medium()
    for piece in range(tables.pieces):
        row = (piece + 1) * (state.hand[color, piece] > 0)
        shapes |= load_like(tables.piece_shapes, row, medium())
    store(moves.in_hand, 0, shapes)


@inner
def _positions(tables: Record, moves: Record, shape: int, none: Array) -> Array:
    """A small shape repeats its last tap, so that the loop unrolls and its end is predictable."""
    taps = tables.taps[np.uint64(shape)]
    inside, touching = load_like(tables.anchors, shape, none), none
    for k in range(MAX_PIECE_SIZE):
        if k >= _COMMON_SIZE and k >= tables.largest_piece:
            break
        inside &= load_like(moves.shifted, 2 * taps[k], none)
        touching |= load_like(moves.shifted, 2 * taps[k] + 1, none)
    return inside & touching


@inner
def _sweep(tables: Record, state: Record, color: int, moves: Record, none: Array) -> None:
    usable = load_like(state.usable, color, none)
    store(moves.unshifted, _USABLE, usable)
    store(moves.unshifted, _RESTING, usable & load_like(state.support, 0, none))
    store(moves.unshifted, _CORNERS, usable & load_like(state.contact, color, none))
    # Shifts pull in whatever lies beyond the sets, but only at positions that are no anchors.
    for tap in range(tables.num_taps):
        offset = tables.tap_offset[tap]
        store(moves.shifted, 2 * tap, shifted(moves.unshifted, tables.tap_rests[tap], offset, none))
        store(moves.shifted, 2 * tap + 1, shifted(moves.unshifted, _CORNERS, offset, none))

    region = load_like(tables.regions, EVERYWHERE if state.placed[color] else GROUND, none)
    total = 0
    live = np.uint64(0)
    _shapes_in_hand(tables, state, color, moves)
    for word in range((tables.first_shape[tables.pieces] + 63) >> 6):
        shapes = moves.in_hand[0, word]
        while shapes:
            shape = 64 * word + lowest_bit(shapes)
            shapes &= shapes - _ONE
            legal = region & _positions(tables, moves, shape, none)
            found = count(legal)
            # Written every time and kept only if found: a branch here would be unpredictable.
            store(moves.positions, live, legal)
            moves.shape[live] = shape
            moves.before[live] = total
            total += found
            live += np.uint64(found > 0)
    moves.count = total
    moves.live = live


@inner
def find_moves(tables: Record, state: Record, color: int, moves: Record) -> int:
    """Fill `moves` with a colour's legal moves, whoever's turn it is, and return their number."""
    if color < 0 or state.out[color]:
        moves.count = moves.live = 0
    elif tables.words <= WORDS // 3:
        _sweep(tables, state, color, moves, narrow())
    elif tables.words <= 2 * WORDS // 3:
        _sweep(tables, state, color, moves, medium())
    else:
        _sweep(tables, state, color, moves, wide())
    return int(moves.count)


@inner
def nth_move(tables: Record, moves: Record, index: int) -> int:
    """The action that `list_moves` would put at an index, without making the list."""
    slot = -1
    for live in range(moves.live):
        slot += moves.before[live] <= index
    index -= moves.before[slot]
    word = 0
    while index >= count(moves.positions[slot, word]):
        index -= count(moves.positions[slot, word])
        word += 1
    bits = moves.positions[slot, word]
    for _ in range(index):
        bits &= bits - _ONE
    return int(moves.shape[slot] * tables.cells + 64 * word + lowest_bit(bits))


@inner
def is_legal(tables: Record, state: Record, color: int, action: int) -> bool:
    """Whether `find_moves` would find this action, which may be any integer."""
    if color < 0 or state.out[color] or not 0 <= action < tables.actions:
        return False
    shape, position = divmod(action, tables.cells)
    piece = tables.shape_piece[shape]
    if state.hand[color, piece] == 0 or not has(tables.anchors, shape, position):
        return False
    inside = state.placed[color] > 0 or position < tables.area
    touching = False
    for k in range(tables.piece_size[piece]):
        cell = position + tables.offsets[shape, k]
        inside &= has(state.usable, color, cell)
        inside &= has(state.support, 0, cell) or not tables.tap_rests[tables.taps[shape, k]]
        touching |= has(state.contact, color, cell)
    return bool(inside and touching)
