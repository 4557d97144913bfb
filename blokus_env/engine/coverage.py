"""How many of a colour's legal moves cover each cell, for the rich observation.

No move is visited. Shifting a shape's legal positions by the offset of one of its cells gives the
cells on which that one lands, and these sets are added up for all cells at once: the counts are
kept in *slices*, sets of which number j holds bit j of every cell's count.
"""

import numpy as np
from numpy.typing import NDArray

from blokus_env.engine.compiler import inlined, inner
from blokus_env.engine.intrinsics.bits import (
    add_sets,
    count,
    join_words,
    load_like,
    lowest_bit,
    medium,
    narrow,
    store,
    wide,
    word_up,
)
from blokus_env.engine.intrinsics.memory import on_stack
from blokus_env.engine.intrinsics.slices import BLOCK_WORDS, bytes_from, lookup_in
from blokus_env.engine.layout import LINE_WORDS, WORDS, Array, Record
from blokus_env.engine.moves import legal_positions, prepare_sweep
from blokus_env.rules.limits import MAX_COLORS, MAX_ORIENTATIONS, MAX_PIECE_SIZE
from blokus_env.rules.planes import MAX_COVERAGE, coverage_level

_LEVELS = [coverage_level(moves) for moves in range(MAX_ORIENTATIONS * MAX_PIECE_SIZE + 1)]
_COUNT_BITS, _LEVEL_BITS = (len(_LEVELS) - 1).bit_length(), MAX_COVERAGE.bit_length()
_USUAL_BITS = 8  # larger counts are rare, and take three times as long to look up

# The level's slices, and then one for whether there is any move.
_TABLE = [level | (level > 0) << _LEVEL_BITS for level in _LEVELS]
_look_up_usual, _look_up_any = lookup_in(_TABLE[: 1 << _USUAL_BITS]), lookup_in(_TABLE)
_write_levels, _write_flags = bytes_from(range(_LEVEL_BITS)), bytes_from([_LEVEL_BITS])
_LEVEL_ROWS, _BLOCKS = _LEVEL_BITS + 1, -(-WORDS // BLOCK_WORDS)

MEMO = np.dtype(
    [
        ("levels", "u8", (MAX_COLORS * _BLOCKS * _LEVEL_ROWS, BLOCK_WORDS)),  # see `first_row`
        ("placed", "i8", (MAX_COLORS,)),  # a colour's pieces when its levels were found
    ],
    align=True,
)
"""The coverage at a game's last observation. Most moves leave most colours' as it was."""
_UNKNOWN = -1
_GROUP = 8  # rows of carries that are added at once

new_memo = on_stack(MEMO)
_new_tally = on_stack(
    np.dtype(
        [
            ("counts", "u8", (_COUNT_BITS, LINE_WORDS)),
            ("carries", "u8", (MAX_ORIENTATIONS + _GROUP, LINE_WORDS)),
        ],
        align=True,
    )
)
_ONE = np.uint64(1)


def blank_memos(games: int) -> NDArray[np.void]:
    """(games,) memos that know nothing yet."""
    memos = np.zeros(games, MEMO)
    memos["placed"] = _UNKNOWN
    return memos


@inlined
def _add_rows(total: Array, rows: Array, row: int) -> tuple[Array, Array]:
    return add_sets(total, load_like(rows, row, total), load_like(rows, row + 1, total))  # type: ignore[no-any-return]


@inner
def _add_carries(tally: Record, number: int, none: Array) -> bool:
    """Fill the slices from the eights up, and say whether any count is unusually large."""
    for row in range(_GROUP - 1):
        store(tally.carries, number + row, none)
    for bit in range(6, _COUNT_BITS):
        store(tally.counts, bit, none)
    eights = sixteens = thirty_twos = large = none
    for row in range(0, number, _GROUP):
        eights, a = _add_rows(eights, tally.carries, row)
        eights, b = _add_rows(eights, tally.carries, row + 2)
        eights, c = _add_rows(eights, tally.carries, row + 4)
        eights, d = _add_rows(eights, tally.carries, row + 6)
        sixteens, a = add_sets(sixteens, a, b)
        sixteens, c = add_sets(sixteens, c, d)
        thirty_twos, carry = add_sets(thirty_twos, a, c)
        for bit in range(6, _COUNT_BITS):
            if bit == _USUAL_BITS:
                large |= carry
            before = load_like(tally.counts, bit, none)
            store(tally.counts, bit, before ^ carry)
            carry &= before
    store(tally.counts, 3, eights)
    store(tally.counts, 4, sixteens)
    store(tally.counts, 5, thirty_twos)
    return bool(count(large))


@inner
def _count_moves(
    tables: Record, state: Record, color: int, moves: Record, tally: Record, none: Array
) -> bool:
    """A shape adds at most 8 to a count, so three slices in registers carry at most once."""
    region = prepare_sweep(tables, state, color, moves, none)
    ones = twos = fours = none
    carried = 0
    for word in range(tables.shape_words):
        shapes = moves.in_hand[0, word]
        while shapes:
            shape = np.uint64(64 * word + lowest_bit(shapes))
            shapes &= shapes - _ONE
            high = region & legal_positions(tables, moves, int(shape), none)
            low, offsets, size = word_up(high), tables.offsets[shape], tables.compact_size[shape]
            if size:  # most shapes, with a tree of adders
                a, b = join_words(high, low, offsets[0]), join_words(high, low, offsets[1])
                c, d = join_words(high, low, offsets[2]), join_words(high, low, offsets[3])
                ones, a = add_sets(ones, a, b)
                ones, c = add_sets(ones, c, d)
                twos, a = add_sets(twos, a, c)
                if size == 4:
                    fours, eights = fours ^ a, fours & a
                else:
                    b = join_words(high, low, offsets[4])
                    ones, b = ones ^ b, ones & b
                    twos, b = twos ^ b, twos & b
                    fours, eights = add_sets(fours, a, b)
            else:
                eights, reach = none, 64
                for k in range(tables.piece_size[tables.shape_piece[shape]]):
                    while offsets[k] >= reach:  # they rise
                        high, low, reach = low, word_up(low), reach + 64
                    a = join_words(high, low, offsets[k])
                    ones, a = ones ^ a, ones & a
                    twos, a = twos ^ a, twos & a
                    fours, eights = fours ^ a, eights | fours & a
            store(tally.carries, carried, eights)
            carried += 1
    store(tally.counts, 0, ones)
    store(tally.counts, 1, twos)
    store(tally.counts, 2, fours)
    return _add_carries(tally, carried, none)


@inner
def first_row(color: int, word: int) -> int:
    """Where in `memo.levels` the slices begin that hold a word of a colour's cells."""
    return (word // BLOCK_WORDS * MAX_COLORS + color) * _LEVEL_ROWS


@inner
def _find_levels(tables: Record, state: Record, color: int, moves: Record, memo: Record) -> None:
    tally = _new_tally()
    if tables.words <= WORDS // 3:
        large = _count_moves(tables, state, color, moves, tally, narrow())
    elif tables.words <= 2 * WORDS // 3:
        large = _count_moves(tables, state, color, moves, tally, medium())
    else:
        large = _count_moves(tables, state, color, moves, tally, wide())
    for word in range(0, tables.words, BLOCK_WORDS):
        if large:
            _look_up_any(tally.counts, word, memo.levels, first_row(color, word))
        else:
            _look_up_usual(tally.counts, word, memo.levels, first_row(color, word))
    memo.placed[color] = state.placed[color]


@inner
def _still_holds(tables: Record, state: Record, color: int, memo: Record) -> bool:
    """On a flat board, others' pieces give a colour no moves, and take only those they overlap."""
    if tables.stacked or memo.placed[color] != state.placed[color]:
        return False
    lost = np.uint64(0)
    for word in range(tables.words):
        coverable = memo.levels[first_row(color, word) + _LEVEL_BITS, word % BLOCK_WORDS]
        lost |= coverable & ~state.usable[color, word]
    return not lost


@inner
def forget(memo: Record) -> None:
    """Needed first, and whenever a game changes by anything other than moves."""
    for color in range(MAX_COLORS):
        memo.placed[color] = _UNKNOWN


@inner
def write_coverage(
    tables: Record, state: Record, color: int, moves: Record, memo: Record, out: Array, start: int
) -> None:
    """Write a colour's `coverable` and then its `coverage`, a byte for each cell, to `out[start:]`.

    Up to 63 more bytes are overwritten, and so is `moves`.
    """
    if state.out[color]:
        for at in range(np.uint64(start), np.uint64(start + 2 * tables.cells)):
            out[at] = 0
        return
    if not _still_holds(tables, state, color, memo):
        _find_levels(tables, state, color, moves, memo)
    for word in range(tables.words):
        row, at = first_row(color, word), start + 64 * word
        _write_flags(memo.levels, row, word % BLOCK_WORDS, out, at)
    for word in range(tables.words):
        row, at = first_row(color, word), start + tables.cells + 64 * word
        _write_levels(memo.levels, row, word % BLOCK_WORDS, out, at)
