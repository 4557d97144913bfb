"""Changing a state: starting a game, placing a piece, scoring it and passing the turn on."""

import numpy as np

from blokus_env.engine.compiler import inner
from blokus_env.engine.intrinsics.bits import load, lowest_bit, store, wide
from blokus_env.engine.intrinsics.memory import on_stack
from blokus_env.engine.layout import (
    BOARD,
    COVERS,
    EMPTY,
    FORBIDS,
    GROUND,
    NOBODY,
    OPENS,
    STATE,
    SUPPORTS,
    Array,
    Record,
)
from blokus_env.engine.moves import find_moves, has
from blokus_env.rules.limits import MAX_COLORS

new_state = on_stack(STATE)


@inner
def clear(tables: Record, state: Record) -> None:
    """Empty the board and fill the hands. Nobody has the turn until `give_turn`."""
    state.rules = tables.fingerprint
    state.plies = 0
    store(state.support, 0, load(tables.regions, GROUND))
    for color in range(tables.colors):
        state.score[color] = -tables.hand_size if tables.stacked else 0
        state.placed[color] = state.out[color] = state.single_last[color] = 0
        for piece in range(tables.pieces):
            state.hand[color, piece] = tables.copies[piece]
        store(state.held, color, wide())
        store(state.usable, color, load(tables.regions, BOARD))
        store(state.contact, color, load(tables.starts, color))


@inner
def owner(tables: Record, state: Record, cell: int) -> int:
    """The colour on a cell, or EMPTY."""
    found = EMPTY
    for color in range(tables.colors):
        found += (color + 1) * has(state.held, color, cell)
    return found


@inner
def _stack(tables: Record, state: Record, color: int, action: int) -> None:
    """What only a stacked game does, before the piece is added to `held`."""
    shape, position = divmod(action, tables.cells)
    support, opened = load(state.support, 0), wide()
    state.score[color] += 1  # one piece fewer in hand
    for k in range(tables.piece_size[tables.shape_piece[shape]]):
        cell = position + tables.offsets[shape, k]
        support |= load(tables.effects, 4 * cell + SUPPORTS)
        opened |= load(tables.effects, 4 * cell + OPENS)
        # Each column of the piece has one resting cube: it shows one face, and hides one.
        if tables.tap_rests[tables.taps[shape, k]]:
            state.score[color] += 1
            if cell >= tables.area:
                state.score[owner(tables, state, cell - tables.area)] -= 1
    store(state.support, 0, support)
    for other in range(tables.colors):
        if state.placed[other] == 0:  # its first piece may touch any earlier one
            earlier = load(state.contact, other) if state.plies else wide()
            store(state.contact, other, earlier | opened)


@inner
def place(tables: Record, state: Record, color: int, action: int) -> None:
    """Put a piece from the hand onto empty, supported cells. Nothing is checked."""
    shape, position = divmod(action, tables.cells)
    piece = tables.shape_piece[shape]
    size = tables.piece_size[piece]
    if tables.stacked:
        _stack(tables, state, color, action)
    else:
        state.score[color] += size
        if state.placed[color] + 1 == tables.hand_size:
            state.single_last[color] = size == 1
            state.score[color] += tables.bonus[state.single_last[color]]

    covered = forbidden = wide()
    opened = load(state.contact, color) if state.placed[color] else wide()
    for k in range(size):
        row = 4 * (position + tables.offsets[shape, k])
        covered |= load(tables.effects, row + COVERS)
        forbidden |= load(tables.effects, row + FORBIDS)
        opened |= load(tables.effects, row + OPENS)
    for other in range(tables.colors):
        store(state.usable, other, load(state.usable, other) & ~covered)
    store(state.usable, color, load(state.usable, color) & ~forbidden)
    store(state.held, color, load(state.held, color) | covered)
    store(state.contact, color, opened)

    state.hand[color, piece] -= 1
    state.placed[color] += 1
    state.log[state.plies] = action * MAX_COLORS + color
    state.plies += 1


@inner
def mover(tables: Record, state: Record, color: int) -> int:
    """The player who places a colour's next piece, or NOBODY."""
    return int(tables.movers[color, state.placed[color] % 3])


@inner
def give_turn(tables: Record, state: Record, color: int, moves: Record) -> None:
    """Give the turn to the first colour from this one that can move, and find its `moves`.

    A skipped colour is out for good: by rule where pieces are stacked, and elsewhere because
    other colours' pieces can only take its moves away.
    """
    for _ in range(tables.colors):
        if color == tables.colors:
            color = 0
        if find_moves(tables, state, color, moves):
            state.color = color
            state.player = mover(tables, state, color)
            return
        state.out[color] = 1
        color += 1
    state.color = state.player = NOBODY


@inner
def play(tables: Record, state: Record, action: int, moves: Record) -> None:
    """Play a legal `action` in `state`, by the rules in `tables`.

    Afterwards `moves` holds those of the colour to move. At the end, `state.color` is NOBODY.
    """
    place(tables, state, state.color, action)
    give_turn(tables, state, state.color + 1, moves)


@inner
def player_score(tables: Record, state: Record, player: int) -> float:
    """The score of `player` in `state`, by the seating in `tables`."""
    total = 0.0
    for color in range(tables.colors):
        total += tables.weights[player, color] * state.score[color]
    return total


@inner
def write_board(tables: Record, state: Record, out: Array) -> None:
    """Write each cell's colour, EMPTY or OFF_BOARD."""
    for cell in range(tables.cells):
        out[cell] = tables.empty_board[cell]
    for color in range(tables.colors):
        for word in range(tables.words):
            cells = state.held[color, word] & tables.regions[BOARD, word]
            while cells:
                out[np.uint64(64 * word + lowest_bit(cells))] = color
                cells &= cells - np.uint64(1)
