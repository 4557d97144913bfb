"""The rest of a game on a flat board, as sets of the few placements that are still possible.

Each placement has one bit, and each colour a run of whole words. A placement is legal while it is
both `free` and `reached`, so that a move costs a few operations on words and no move generation.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from blokus_agents.search.kernels import MAX_CELLS, MAX_COLORS, Array, Record
from blokus_agents.search.kernels.rating import BORDERED, NOWHERE, TOUCHED, has
from blokus_env.engine import (
    LIST_SLACK,
    NOBODY,
    STATE,
    copy_record,
    find_moves,
    inner,
    kernel,
    list_moves,
    new_moves,
    new_state,
    on_stack,
)

MOST = 6144
"""The placements that an endgame may have, of all colours together."""
MAX_PIECES = STATE["hand"].shape[1]
_WORDS = MOST // 64 + MAX_COLORS
ROOM = 64 * _WORDS
_ONE = np.uint64(1)

PLACEMENTS = np.dtype(
    [
        ("covering", "u8", (MAX_CELLS, _WORDS)),
        ("of_piece", "u8", (MAX_PIECES, _WORDS)),
        ("spoils", "u8", (ROOM, _WORDS)),  # what is no longer free after a placement
        ("reaches", "u8", (ROOM, _WORDS)),
        ("free", "u8", (_WORDS,)),  # at the start
        ("reached", "u8", (_WORDS,)),
        ("first_word", "u8", (MAX_COLORS + 1,)),  # of each colour
        ("count", "i8", (MAX_COLORS,)),
        ("action", "i4", (ROOM + LIST_SLACK,)),
        ("piece", "u1", (ROOM,)),
        ("known", "u1", (ROOM,)),  # whether its `spoils` and `reaches` have been worked out yet
    ],
    align=True,
)
new_position = on_stack(
    np.dtype([("free", "u8", (_WORDS,)), ("reached", "u8", (_WORDS,))], align=True)
)


@inner
def _add_bit(words: Array, index: int) -> None:
    words[index >> 6] |= _ONE << np.uint64(index & 63)


@inner
def _within_reach(
    tables: Record, footprints: Array, state: Record, color: int, reach: int, most: int, out: Array
) -> int:
    """List the placements that a colour could get to within `reach` pieces, and count them.

    Past `most`, only the count is right.
    """
    hopeful, moves, known = new_state(), new_moves(), 0
    copy_record(hopeful, state)
    for _ in range(reach):
        count = find_moves(tables, hopeful, color, moves)
        if count > most or count == known:
            break
        known = count
        list_moves(tables, moves, out, 0)
        for action in out[: moves.count]:
            for entry in footprints[action]:
                if TOUCHED <= entry < NOWHERE:
                    _add_bit(hopeful.contact[color], entry - TOUCHED)
    return int(moves.count)


@kernel
def collect(tables: Array, footprints: Array, game: Array, reach: int, records: Array) -> bool:
    """Fill a PLACEMENTS record of zeros, unless the game has more than MOST placements left."""
    rules, state, placements = tables[0], game[0], records[0]
    left = MOST
    for color in range(rules.colors):
        first = 64 * int(placements.first_word[color])
        room = placements.action[first:]
        count = _within_reach(rules, footprints, state, color, reach, left, room)
        if count > left:
            return False
        left -= count
        placements.count[color] = count
        placements.first_word[color + 1] = (first + count + 63) // 64
        for index in range(first, first + count):
            action = placements.action[index]
            placements.piece[index] = rules.shape_piece[action // rules.cells]
            _add_bit(placements.of_piece[placements.piece[index]], index)
            _add_bit(placements.free, index)
            for entry in footprints[action]:
                if entry < BORDERED:
                    _add_bit(placements.covering[entry], index)
                    if has(state.contact, color, entry):
                        _add_bit(placements.reached, index)
    return True


@inner
def restart(tables: Record, placements: Record, position: Record) -> None:
    for word in range(placements.first_word[tables.colors]):
        position.free[word] = placements.free[word]
        position.reached[word] = placements.reached[word]


@inner
def list_legal(placements: Record, position: Record, color: int, out: Array) -> int:
    """Write a colour's legal placements, in the order of their actions, and count them."""
    count = np.uint64(0)
    for word in range(placements.first_word[color], placements.first_word[color + 1]):
        legal = position.free[word] & position.reached[word]
        while legal:
            out[count] = np.uint64(64) * word + np.uint64(trailing_zeros(legal))
            legal &= legal - _ONE
            count += _ONE
    return int(count)


@inner
def _work_out(
    tables: Record, footprints: Array, placements: Record, color: int, index: int
) -> None:
    first, stop = placements.first_word[color], placements.first_word[color + 1]
    for entry in footprints[placements.action[index]]:
        covering = placements.covering[entry % MAX_CELLS]
        if entry < BORDERED:
            for word in range(placements.first_word[tables.colors]):
                placements.spoils[index, word] |= covering[word]
        elif entry < NOWHERE:
            affected = placements.spoils[index] if entry < TOUCHED else placements.reaches[index]
            for word in range(first, stop):
                affected[word] |= covering[word]
    placements.known[index] = True


@inner
def _pass_turn(tables: Record, placements: Record, position: Record, state: Record) -> None:
    color = state.color
    for _ in range(tables.colors):
        color = color + 1 if color + 1 < tables.colors else 0
        legal = np.uint64(0)
        for word in range(placements.first_word[color], placements.first_word[color + 1]):
            legal |= position.free[word] & position.reached[word]
        if legal:
            state.color, state.player = color, tables.movers[color, state.placed[color] % 3]
            return
    state.color = state.player = NOBODY


@inner
def place(
    tables: Record,
    footprints: Array,
    placements: Record,
    position: Record,
    state: Record,
    index: int,
) -> None:
    """Play a legal placement. Of `state`, only the hands, scores and turn are kept up to date."""
    color, piece, row = state.color, placements.piece[index], np.uint64(index)
    if not placements.known[index]:
        _work_out(tables, footprints, placements, color, index)
    state.hand[color, piece] -= 1
    state.placed[color] += 1
    state.score[color] += tables.piece_size[piece]
    if state.placed[color] == tables.hand_size:
        state.score[color] += tables.bonus[int(tables.piece_size[piece] == 1)]
    for word in range(placements.first_word[tables.colors]):
        position.free[word] &= ~placements.spoils[row, word]
    used_up = np.uint64(0) if state.hand[color, piece] else ~np.uint64(0)
    for word in range(placements.first_word[color], placements.first_word[color + 1]):
        position.free[word] &= ~(placements.of_piece[piece, word] & used_up)
        position.reached[word] |= placements.reaches[row, word]
    _pass_turn(tables, placements, position, state)
