"""Move generation.

Shifting a set of cells by the offset of one of a shape's cells gives the positions at which that
cell lands in the set. So all legal positions of a shape come at once from

    anchors  &  AND over cells (usable >> offset)  &  OR over cells (corners >> offset)

where `anchors` rules out leaving the board, wrapping round a row and a triangle's wrong parity.
Shapes share a few dozen offsets, so each shift is done once and a shape costs only loads.
"""

import numpy as np

from blokus_env.engine.compiler import inner
from blokus_env.engine.intrinsics import (
    count,
    load_like,
    lowest_bit,
    medium,
    narrow,
    on_stack,
    shifted,
    store,
    wide,
    words_in,
)
from blokus_env.engine.layout import EVERYWHERE, GROUND, MOVES, WORDS, Array, Record
from blokus_env.rules.limits import MAX_ORIENTATIONS

LIST_SLACK = 3
"""How far `list_moves` may write beyond the last move."""

new_moves = on_stack(MOVES)
_new_words = on_stack(
    np.dtype(
        [
            ("bits", "u8", (MAX_ORIENTATIONS * WORDS + 1,)),
            ("first_action", "i4", (MAX_ORIENTATIONS * WORDS + 1,)),
        ],
        align=True,
    )
)
_USABLE, _RESTING, _CORNERS = range(3)
_ONE = np.uint64(1)


@inner
def has(rows: Array, row: int, cell: int) -> bool:
    """Whether a cell is in the set `rows[row]`."""
    return bool(rows[row, cell >> 6] >> np.uint64(cell & 63) & _ONE)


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
    for piece in range(tables.pieces):
        if state.hand[color, piece] == 0:
            continue
        size = tables.piece_size[piece]
        for shape in range(tables.first_shape[piece], tables.first_shape[piece + 1]):
            inside = region & load_like(tables.anchors, shape, none)
            touching = none
            for k in range(size):
                row = 2 * tables.taps[shape, k]
                inside &= load_like(moves.shifted, row, none)
                touching |= load_like(moves.shifted, row + 1, none)
            legal = inside & touching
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
def _used_words(tables: Record, moves: Record, used: Record, none: Array) -> int:
    """Gather the words of `moves.positions` that have any bit set, and return their number."""
    filled = np.uint64(0)
    for slot in range(moves.live):
        first_action = moves.shape[slot] * tables.cells
        for word in range(words_in(none)):
            bits = moves.positions[slot, word]
            used.bits[filled] = bits  # kept only if counted: a branch would be unpredictable
            used.first_action[filled] = first_action + 64 * word
            filled += np.uint64(bits != 0)
    return int(filled)


@inner
def _gather_words(tables: Record, moves: Record, used: Record) -> int:
    if tables.words <= WORDS // 3:
        return _used_words(tables, moves, used, narrow())
    if tables.words <= 2 * WORDS // 3:
        return _used_words(tables, moves, used, medium())
    return _used_words(tables, moves, used, wide())


@inner
def mark_moves(tables: Record, moves: Record, mask: Array) -> None:
    """Set the actions' entries of a zeroed mask."""
    used = _new_words()
    for word in range(_gather_words(tables, moves, used)):
        bits, first_action = used.bits[word], used.first_action[word]
        while bits:  # several at a time: once the bits run out, the last entry is set again
            at = lowest_bit(bits)
            for _ in range(LIST_SLACK):
                at = lowest_bit(bits) if bits else at
                mask[np.uint64(first_action + at)] = 1
                bits &= bits - _ONE


@inner
def list_moves(tables: Record, moves: Record, out: Array, start: int) -> None:
    """Write the actions, sorted, to `out[start:]`, which needs LIST_SLACK spare entries."""
    used = _new_words()
    end = np.uint64(start)
    for word in range(_gather_words(tables, moves, used)):
        bits, first_action, at = used.bits[word], used.first_action[word], end
        end += np.uint64(count(bits))
        while bits:  # several at a time, needed or not, so that one round is nearly always all
            for _ in range(LIST_SLACK):
                out[at] = first_action + lowest_bit(bits)
                bits &= bits - _ONE
                at += _ONE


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
