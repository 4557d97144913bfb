"""Move generation.

Shifting a set of cells by the offset of one of a shape's cells gives the positions at which that
cell lands in the set. So all legal positions of a shape come at once from

    anchors  &  AND over cells (usable >> offset)  &  OR over cells (corners >> offset)

where `anchors` rules out leaving the board, wrapping round a row and a triangle's wrong parity.
Shapes share a few dozen offsets, so each shift is done once. So are the ANDs and ORs for the groups
of cells that many shapes have, their *parts*, and a shape then costs only a few loads.
"""

import numpy as np

from blokus_env.engine.compiler import inlined, inner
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
from blokus_env.engine.layout import EVERYWHERE, FEW_PARTS, GROUND, MOVES, WORDS, Array, Record
from blokus_env.rules.limits import MAX_PIECE_SIZE

new_moves = on_stack(MOVES)
_USABLE, _RESTING, _CORNERS = range(3)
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
def prepare_sweep(tables: Record, state: Record, color: int, moves: Record, none: Array) -> Array:
    """Fill `moves.in_hand` and every part's rows. Returns the positions that may be used."""
    usable = load_like(state.usable, color, none)
    store(moves.unshifted, _USABLE, usable)
    store(moves.unshifted, _RESTING, usable & load_like(state.support, 0, none))
    store(moves.unshifted, _CORNERS, usable & load_like(state.contact, color, none))
    _shapes_in_hand(tables, state, color, moves)
    rows = moves.shifted
    # Shifts pull in whatever lies beyond the sets, but only at positions that are no anchors.
    for tap in range(tables.num_taps):
        offset = tables.tap_offset[tap]
        store(rows, 2 * tap, shifted(moves.unshifted, tables.tap_rests[tap], offset, none))
        store(rows, 2 * tap + 1, shifted(moves.unshifted, _CORNERS, offset, none))
    for part in range(np.uint64(tables.num_taps), np.uint64(tables.num_parts)):
        a, b = 2 * tables.halves[part, 0], 2 * tables.halves[part, 1]
        store(rows, 2 * part, load_like(rows, a, none) & load_like(rows, b, none))
        store(rows, 2 * part + 1, load_like(rows, a + 1, none) | load_like(rows, b + 1, none))
    return load_like(tables.regions, EVERYWHERE if state.placed[color] else GROUND, none)


@inlined
def legal_positions(tables: Record, moves: Record, shape: int, none: Array) -> Array:
    """A small shape repeats its parts, so that the loop unrolls and its end is predictable."""
    parts = tables.parts[np.uint64(shape)]
    inside, touching = load_like(tables.anchors, shape, none), none
    for k in range(MAX_PIECE_SIZE):
        if k >= FEW_PARTS and k >= tables.most_parts:
            break
        inside &= load_like(moves.shifted, 2 * parts[k], none)
        touching |= load_like(moves.shifted, 2 * parts[k] + 1, none)
    return inside & touching


@inner
def _sweep(tables: Record, state: Record, color: int, moves: Record, none: Array) -> None:
    region = prepare_sweep(tables, state, color, moves, none)
    tried = np.uint64(0)
    for word in range(tables.shape_words):
        shapes = moves.in_hand[0, word]
        while shapes:
            shape = 64 * word + lowest_bit(shapes)
            shapes &= shapes - _ONE
            legal = region & legal_positions(tables, moves, shape, none)
            store(moves.positions, shape, legal)
            moves.shape[tried], moves.before[tried] = shape, count(legal)
            tried += _ONE

    # In a loop of its own, so that no store above has to wait for a count to know its address.
    total, live = 0, np.uint64(0)
    for slot in range(tried):
        found = moves.before[slot]
        # Written every time and kept only if found: a branch here would be unpredictable.
        moves.shape[live], moves.before[live] = moves.shape[slot], total
        total += found
        live += np.uint64(found > 0)
    moves.count, moves.live = total, live


@inner
def find_moves(tables: Record, state: Record, color: int, moves: Record) -> int:
    """Fill `moves` with the legal moves of `color` in `state`, by the rules in `tables`.

    It need not be that colour's turn. Their number is returned, and is also in `moves.count`.
    """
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
    """The action at `index` among the sorted `moves`, by the rules in `tables`."""
    slot = -1
    for live in range(moves.live):
        slot += moves.before[live] <= index
    index -= moves.before[slot]
    shape, word = moves.shape[slot], 0
    while index >= count(moves.positions[shape, word]):
        index -= count(moves.positions[shape, word])
        word += 1
    bits = moves.positions[shape, word]
    for _ in range(index):
        bits &= bits - _ONE
    return int(shape * tables.cells + 64 * word + lowest_bit(bits))


@inner
def is_legal(tables: Record, state: Record, color: int, action: int) -> bool:
    """Whether `color` could play `action`, which may be any integer, in `state` under `tables`."""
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
