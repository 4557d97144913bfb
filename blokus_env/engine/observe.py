"""Writes observations in the layout of `rules.planes`."""

import numpy as np

from blokus_env.engine.compiler import inner
from blokus_env.engine.intrinsics.bits import load, lowest_bit, shifted, store, wide
from blokus_env.engine.intrinsics.memory import copy_bytes, on_stack
from blokus_env.engine.intrinsics.tiles import spread, transpose
from blokus_env.engine.layout import (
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
            ("planes", "u8", (MAX_PLANES, WORDS)),
            ("sets", "u8", (3 * MAX_COLORS + 2, 2 * WORDS)),
            ("tile", "u1", (TILE, TILE)),
            ("coverage", "u2", (MAX_CELLS,)),
        ],
        align=True,
    )
)


@inner
def _after(tables: Record, color: int, turns: int) -> int:
    """The colour so many turns on, without a division."""
    return int(color + turns - (tables.colors if color + turns >= tables.colors else 0))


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


@inner
def _gather_planes(tables: Record, state: Record, first: int, draft: Record) -> None:
    """One set of cells for each plane, empty for those that hold numbers."""
    for turn in range(tables.colors):
        color = _after(tables, first, turn)
        usable = load(state.usable, color)
        store(draft.sets, 3 * turn, load(state.held, color))
        store(draft.sets, 3 * turn + 1, usable)
        store(draft.sets, 3 * turn + 2, usable & load(state.contact, color))
    for region in range(2):
        store(draft.sets, 3 * tables.colors + region, load(tables.regions, region))
    for row in range(tables.bit_planes // tables.levels):
        for level in range(tables.levels):
            cells = shifted(draft.sets, row, level * tables.area, wide())
            store(draft.planes, row * tables.levels + level, cells)
    for plane in range(tables.bit_planes, -(-tables.planes // TILE) * TILE):
        store(draft.planes, plane, wide())


@inner
def _expand_planes(tables: Record, draft: Record) -> None:
    """Turn bits by plane into bytes by cell, 16 planes and 128 cells at a time."""
    planes, area = tables.planes, tables.area
    # The last planes go first, since their padding spills into the next cell's first planes.
    for first in range((planes - 1) // TILE * TILE, -1, -TILE):
        for cell in range(0, area, 8 * TILE):
            transpose(draft.planes, first, cell >> 6, draft.tile)
            for row in range(min(TILE, (area - cell + 7) >> 3)):
                spread(draft.tile, row, draft.bytes, (cell + 8 * row) * planes + first, planes)


@inner
def _write_vector(tables: Record, state: Record, player: int, first: int, draft: Record) -> None:
    at = np.uint64(0)
    for turn in range(tables.colors):
        color = _after(tables, first, turn)
        for piece in range(tables.pieces):
            draft.bytes[tables.vector_places[at]] = state.hand[color, piece]
            at += np.uint64(1)
        side = tables.color_side[color]
        last = state.out[color] if tables.stacked else state.single_last[color]
        for flag in (side == tables.player_side[player], side >= 0, color == state.color, last > 0):
            draft.bytes[tables.vector_places[at]] = flag
            at += np.uint64(1)


@inner
def _count_coverage(tables: Record, moves: Record, coverage: Array) -> None:
    """How many of the moves cover each cell."""
    for cell in range(tables.cells):
        coverage[cell] = 0
    for slot in range(moves.live):
        shape = moves.shape[slot]
        size = tables.piece_size[tables.shape_piece[shape]]
        for word in range(tables.words):
            bits = moves.positions[slot, word]
            while bits:
                position = 64 * word + lowest_bit(bits)
                bits &= bits - np.uint64(1)
                for k in range(size):
                    coverage[np.uint64(position + tables.offsets[shape, k])] += 1


@inner
def _write_coverage(
    tables: Record, state: Record, first: int, moves: Record, draft: Record
) -> None:
    planes, area, levels = tables.planes, tables.area, tables.levels
    for turn in range(tables.colors):
        if find_moves(tables, state, _after(tables, first, turn), moves) == 0:
            continue
        _count_coverage(tables, moves, draft.coverage)
        for level in range(levels):
            plane = tables.bit_planes + tables.vector_planes + 2 * turn * levels + level
            for cell in range(area):
                covering = draft.coverage[level * area + cell]
                draft.bytes[cell * planes + plane] = covering > 0
                draft.bytes[cell * planes + plane + levels] = tables.coverage_level[covering]


@inner
def observe_into(
    tables: Record, state: Record, player: int, moves: Record, out: Array, past_cache: bool
) -> None:
    """`write_observation`, with the choice that `copy_bytes` offers."""
    draft = _new_draft()
    first = viewpoint(tables, state, player, moves)
    _gather_planes(tables, state, first, draft)
    _expand_planes(tables, draft)
    _write_vector(tables, state, player, first, draft)
    if tables.planes > tables.bit_planes + tables.vector_planes:
        _write_coverage(tables, state, first, moves, draft)
    copy_bytes(out, draft.bytes, past_cache)


@inner
def write_observation(
    tables: Record, state: Record, player: int, moves: Record, out: Array
) -> None:
    """Fill a contiguous int8 array with a player's observation. This overwrites `moves`."""
    observe_into(tables, state, player, moves, out, False)
