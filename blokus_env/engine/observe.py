"""Writes observations in the layout of `rules.planes`."""

import numpy as np

from blokus_env.engine.compiler import inlined, inner
from blokus_env.engine.coverage import forget, new_memo, write_coverage
from blokus_env.engine.intrinsics.bits import load, shifted, store, wide
from blokus_env.engine.intrinsics.memory import copy_bytes, on_stack
from blokus_env.engine.intrinsics.packing import CAN_PACK, spread_packed
from blokus_env.engine.intrinsics.tiles import interleaver, spread, transpose
from blokus_env.engine.layout import (
    LINE_WORDS,
    MAX_OBSERVATION,
    MAX_PLANES,
    TILE,
    WORDS,
    Array,
    Record,
)
from blokus_env.engine.moves import find_moves
from blokus_env.engine.turns import mover
from blokus_env.rules.limits import MAX_CELLS, MAX_COLORS

# Tiles overshoot an observation's end, so it is built here, in the first-level cache, and copied.
_new_draft = on_stack(
    np.dtype(
        [
            ("bytes", "i1", (MAX_OBSERVATION,)),
            ("planes", "u8", (MAX_PLANES, LINE_WORDS)),
            ("sets", "u8", (3 * MAX_COLORS + 2, 2 * WORDS)),
            ("tile", "u1", (TILE, TILE)),
            ("maps", "i1", (2 * MAX_COLORS * MAX_CELLS + 64,)),
        ],
        align=True,
    )
)
_interleave_4, _interleave_8 = interleaver(4), interleaver(8)


@inner
def _after(tables: Record, color: int, turns: int) -> int:
    """The colour so many turns on, without a division."""
    return int(color + turns - (tables.colors if color + turns >= tables.colors else 0))


@inner
def _plain_planes(tables: Record) -> int:
    """How many planes come before those that only a rich observation has."""
    return int(tables.bit_planes + tables.vector_planes)


@inner
def viewpoint(tables: Record, state: Record, player: int, moves: Record) -> int:
    """The colour that a player moves now or next, or its first if it has no move."""
    if player == state.player:
        return int(state.color)
    for turn in range(tables.colors):
        color = (state.color + turn) % tables.colors
        if mover(tables, state, color) == player and find_moves(tables, state, color, moves):
            return int(color)
    return player


@inlined
def _gather_sets(tables: Record, state: Record, first: int, rows: Array) -> None:
    for turn in range(tables.colors):
        color = _after(tables, first, turn)
        usable = load(state.usable, color)
        store(rows, 3 * turn, load(state.held, color))
        store(rows, 3 * turn + 1, usable)
        store(rows, 3 * turn + 2, usable & load(state.contact, color))
    for region in range(2):
        store(rows, 3 * tables.colors + region, load(tables.regions, region))


@inner
def _gather_planes(tables: Record, state: Record, first: int, draft: Record) -> None:
    """One set of cells for each plane, empty for those that hold numbers."""
    if tables.levels == 1:
        _gather_sets(tables, state, first, draft.planes)
    else:
        _gather_sets(tables, state, first, draft.sets)
        for row in range(tables.bit_planes // tables.levels):
            for level in range(tables.levels):
                cells = shifted(draft.sets, row, level * tables.area, wide())
                store(draft.planes, row * tables.levels + level, cells)
    for plane in range(tables.bit_planes, -(-_plain_planes(tables) // TILE) * TILE):
        store(draft.planes, plane, wide())


@inner
def _expand_planes(tables: Record, draft: Record) -> None:
    """Turn bits by plane into bytes by cell, 16 planes and 128 cells at a time."""
    planes, area = tables.planes, tables.area
    # The last planes go first, since their padding spills into the next cell's first planes.
    for first in range((_plain_planes(tables) - 1) // TILE * TILE, -1, -TILE):
        for cell in range(0, area, 8 * TILE):
            transpose(draft.planes, first, cell >> 6, draft.tile)
            for row in range(min(TILE, (area - cell + 7) >> 3)):
                at = (cell + 8 * row) * planes + first
                if CAN_PACK and planes <= TILE:
                    spread_packed(draft.tile, row, draft.bytes, at, planes)
                else:
                    spread(draft.tile, row, draft.bytes, at, planes)


@inner
def _write_vector(tables: Record, state: Record, player: int, first: int, draft: Record) -> None:
    at = np.uint64(0)
    for turn in range(tables.colors):
        color = _after(tables, first, turn)
        hand, pieces = state.hand[np.uint64(color)], np.uint64(tables.pieces)
        for piece in range(pieces):
            draft.bytes[tables.vector_places[at + piece]] = hand[piece]
        at += pieces
        side = tables.color_side[color]
        last = state.out[color] if tables.stacked else state.single_last[color]
        for flag in (side == tables.player_side[player], side >= 0, color == state.color, last > 0):
            draft.bytes[tables.vector_places[at]] = flag
            at += np.uint64(1)


@inner
def _write_coverages(
    tables: Record, state: Record, first: int, moves: Record, memo: Record, draft: Record
) -> None:
    """Make the last planes as maps of bytes, and then deal those out to the cells."""
    for turn in range(tables.colors):
        color = _after(tables, first, turn)
        write_coverage(tables, state, color, moves, memo, draft.maps, 2 * turn * tables.cells)
    planes, area, maps = tables.planes, tables.area, 2 * tables.colors * tables.levels
    width = 8 if maps >= 8 else 4
    for start in range(0, maps, width):
        low = min(start, maps - width)  # the last group overlaps, since it may not overshoot
        for cell in range(0, area, TILE):
            source, target = low * area + cell, (cell + 1) * planes - maps + low
            if width == 8:
                _interleave_8(draft.maps, source, area, draft.bytes, target, planes)
            else:
                _interleave_4(draft.maps, source, area, draft.bytes, target, planes)


@inner
def observe_into(
    tables: Record,
    state: Record,
    player: int,
    moves: Record,
    memo: Record,
    out: Array,
    past_cache: bool,
) -> int:
    """`write_observation`, with the choice that `copy_bytes` offers.

    `memo` is the game's `coverage.MEMO`. For plain observations, None compiles much sooner.
    """
    draft = _new_draft()
    first = viewpoint(tables, state, player, moves)
    _gather_planes(tables, state, first, draft)
    _expand_planes(tables, draft)
    _write_vector(tables, state, player, first, draft)
    if memo is not None:  # noqa: SIM102 - Numba prunes only a test that stands alone
        if tables.rich:
            _write_coverages(tables, state, first, moves, memo, draft)
    copy_bytes(out, draft.bytes, past_cache)
    return first


@inner
def write_observation(tables: Record, state: Record, player: int, moves: Record, out: Array) -> int:
    """Write the observation of `state` by `player`, under the rules in `tables`.

    `moves` is scratch space, and is overwritten. `out` is a contiguous int8 array of
    (rows, columns, planes).

    Returns:
        The colour that is shown first: the one that the player moves now or next.
    """
    memo = new_memo()
    forget(memo)
    return observe_into(tables, state, player, moves, memo, out, False)
