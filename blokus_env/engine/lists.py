"""From the sets that `find_moves` fills to lists and masks of actions.

Most words of the sets are zero, so the others are gathered first. Each step has a loop for any
processor, and an intrinsic for those that can pack a vector.
"""

import numpy as np

from blokus_env.engine.compiler import inner
from blokus_env.engine.intrinsics import packing
from blokus_env.engine.intrinsics.bits import (
    count,
    load_like,
    lowest_bit,
    medium,
    narrow,
    wide,
    words_in,
)
from blokus_env.engine.intrinsics.memory import on_stack
from blokus_env.engine.intrinsics.packing import CAN_PACK
from blokus_env.engine.layout import WORDS, Array, Record
from blokus_env.rules.limits import MAX_ORIENTATIONS

LIST_SLACK = 3
"""How far `list_moves` may write beyond the last move."""

_ROOM = (MAX_ORIENTATIONS + 1) * WORDS
_new_words = on_stack(
    np.dtype([("bits", "u8", (_ROOM,)), ("first_action", "i8", (_ROOM,))], align=True)
)
_ROUND = 256  # words whose bytes are packed at a time
_new_bytes = on_stack(
    np.dtype([("bits", "u1", (8 * _ROUND + 8,)), ("first_action", "i4", (8 * _ROUND + 8,))])
)
_ONE = np.uint64(1)


@inner
def _used_words(tables: Record, moves: Record, used: Record, none: Array) -> int:
    filled = np.uint64(0)
    for slot in range(moves.live):
        shape = moves.shape[slot]
        first = shape * tables.cells
        if CAN_PACK:
            positions = load_like(moves.positions, shape, none)
            filled = packing.pack_words(used.bits, used.first_action, filled, positions, first)
        else:
            for word in range(words_in(none)):
                bits = moves.positions[shape, word]
                used.bits[filled] = bits  # kept only if counted: a branch would be unpredictable
                used.first_action[filled] = first + 64 * word
                filled += np.uint64(bits != 0)
    return int(filled)


@inner
def _gather_words(tables: Record, moves: Record, used: Record) -> int:
    """Gather the words of `moves.positions` that have any bit set, and return their number."""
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
        bits, first = used.bits[word], used.first_action[word]
        if CAN_PACK:
            packing.mark_bits(mask, bits, first)
            continue
        while bits:  # several at a time: once the bits run out, the last entry is set again
            at = lowest_bit(bits)
            for _ in range(LIST_SLACK):
                at = lowest_bit(bits) if bits else at
                mask[np.uint64(first + at)] = 1
                bits &= bits - _ONE


@inner
def _list_by_bytes(used: Record, words: int, out: Array, start: int) -> None:
    """A word holds two moves on average, so its bytes are packed too, to fill a vector's lanes."""
    if not CAN_PACK:  # which keeps the instructions out of other processors' code
        return
    packed, end = _new_bytes(), np.uint64(start)
    for k in range(8):
        used.bits[words + k] = 0
    for first in range(0, words, _ROUND):
        filled = np.uint64(0)
        for word in range(first, min(first + _ROUND, words), 8):
            filled = packing.pack_bytes(
                used.bits, used.first_action, word, packed.bits, packed.first_action, filled
            )
        for k in range(8):
            packed.bits[filled + np.uint64(k)] = 0
        for byte in range(0, np.int64(filled), 8):
            end = packing.list_bits(packed.bits, packed.first_action, byte, out, end)


@inner
def list_moves(tables: Record, moves: Record, out: Array, start: int) -> None:
    """Write the actions, sorted, into an array.

    Args:
        tables: The rules.
        moves: As `find_moves` or `play` left them.
        out: (n,) integers, with room for the moves and for LIST_SLACK spare entries.
        start: Where in `out` the list begins.
    """
    used = _new_words()
    words, end = _gather_words(tables, moves, used), np.uint64(start)
    if CAN_PACK and packing.can_list_into(out):
        _list_by_bytes(used, words, out, start)
        return
    for word in range(words):
        bits, first, at = used.bits[word], used.first_action[word], end
        end += np.uint64(count(bits))
        while bits:  # several at a time, needed or not, so that one round is nearly always all
            for _ in range(LIST_SLACK):
                out[at] = first + lowest_bit(bits)
                bits &= bits - _ONE
                at += _ONE
