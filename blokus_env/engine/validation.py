"""The check between states that come from outside and the kernels, which trust them.

It demands what keeps every kernel within its arrays, now and for the rest of the game. It does not
demand that the position could arise in play, so a state with a piece taken from a hand passes.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from blokus_env.engine.compiler import inner, kernel
from blokus_env.engine.intrinsics.bits import count, load, wide
from blokus_env.engine.layout import NOBODY, STATE, Array, Record
from blokus_env.engine.moves import find_moves, new_moves
from blokus_env.engine.tables import tables_for
from blokus_env.rules import Rules
from blokus_env.rules.limits import MAX_COLORS

_SOUND, _RULES, _COLOR, _PLAYER, _HAND, _PLIES, _LOG, _HELD, _USABLE, _STUCK = range(10)
_FAULTS = {
    _RULES: "it is from another game",
    _COLOR: "its 'color' or 'first_color' is not one of the colours",
    _PLAYER: "its 'player' is not one of the players, or is to move in a game that is over",
    _HAND: "its 'hand' holds more of a piece than a colour starts with",
    _PLIES: "its 'plies' and 'setup' do not fit the number of pieces that have left the hands",
    _LOG: "its 'log' holds something that is not a move",
    _HELD: "its 'held' gives a cell to two colours",
    _USABLE: "its 'usable' includes a cell that is held",
    _STUCK: "its 'color' is to move, but has no legal move",
}


def check_states(rules: Rules, states: ArrayLike) -> NDArray[np.void]:
    """Make sure that kernels can safely work on some states.

    Args:
        rules: The game that they should be from. The kind of observation does not matter.
        states: One `STATE` record, or a list or an array of any shape.

    Returns:
        The states as a contiguous array (n,), which is a view if they were already contiguous.

    Raises:
        ValueError: If one is from another game, or was edited in a way that would make a kernel
            read or write out of bounds. The message names the state and the field.
    """
    array = np.asarray(states)
    if array.dtype is not STATE:
        if array.dtype != STATE:
            raise ValueError(f"states must come from get_state() or game.state, not {array.dtype}")
        array = array.view(STATE)  # Numba dispatches slowly on a dtype that is merely equal
    array = array.ravel()
    if not array.flags.behaved:  # read-only or misaligned, for which kernels would compile again
        array = array.copy()
    index, fault = _first_fault(tables_for(rules), array)
    if fault:
        which = "this" if len(array) == 1 else f"number {index}"
        raise ValueError(
            f"states must come from get_state() or game.state, and {which} is not the state of "
            f"one game of {rules}: {_FAULTS[fault]}"
        )
    return array


@inner
def _fault_in_counts(tables: Record, state: Record) -> int:
    excess, gone = False, tables.colors * tables.hand_size
    for color in range(tables.colors):
        for piece in range(tables.pieces):
            excess |= state.hand[color, piece] > tables.copies[piece]
            gone -= state.hand[color, piece]
    if excess:
        return _HAND
    if not 0 <= state.setup <= state.plies <= gone:  # so that the log has room for the rest
        return _PLIES
    stray = False
    for ply in range(state.plies):
        entry = np.uint32(state.log[ply])
        stray |= (entry // MAX_COLORS >= tables.actions) | (entry % MAX_COLORS >= tables.colors)
    return _LOG if stray else _SOUND


@inner
def _fault_in_cells(tables: Record, state: Record) -> int:
    """A cell's owner is used as an index, so it must never come to have two."""
    held = shared = usable = wide()
    for color in range(tables.colors):
        shared |= held & load(state.held, color)
        held |= load(state.held, color)
        usable |= load(state.usable, color)
    if count(shared):
        return _HELD
    return _USABLE if count(usable & held) else _SOUND


@inner
def _fault(tables: Record, state: Record, moves: Record) -> int:
    over = state.color == NOBODY
    if state.rules != tables.fingerprint:
        return _RULES
    if not (NOBODY <= state.color < tables.colors and 0 <= state.first_color < tables.colors):
        return _COLOR
    if not NOBODY <= state.player < (0 if over else tables.players):
        return _PLAYER
    fault = _fault_in_counts(tables, state) or _fault_in_cells(tables, state)
    if fault:
        return fault
    return _SOUND if over or find_moves(tables, state, state.color, moves) else _STUCK


@kernel
def _first_fault(tables: Array, states: Array) -> tuple[int, int]:
    moves = new_moves()
    for index in range(len(states)):
        fault = _fault(tables[0], states[index], moves)
        if fault:
            return index, fault
    return -1, _SOUND
