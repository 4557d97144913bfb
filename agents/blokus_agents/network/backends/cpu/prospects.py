"""The kernel for `architecture.prospects`, which says what the numbers mean."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from blokus_agents.network.architecture.prospects import MEASURES, PLANES, POINTS, SCARCITY, STEPS
from blokus_agents.network.backends.cpu import Array, float_kernel
from blokus_env import Rules
from blokus_env.engine import STATE, claim, find_moves, inner, new_moves, new_state, on_stack

_WORDS, _ONE = STATE["usable"].shape[1], np.uint64(1)
MAX_CELLS, MAX_PIECES = 64 * _WORDS, STATE["hand"].shape[1]
_MAX_DIRECTIONS = 256  # as many as a byte can number

_new_work = on_stack(
    np.dtype(
        [
            ("maps", "f4", (len(PLANES), MAX_CELLS)),
            ("cover", "i4", (MAX_CELLS,)),  # by one piece's places
            ("places", "f4", (STEPS, MAX_PIECES)),
            ("touching", "u8", (_MAX_DIRECTIONS, _WORDS)),  # positions, by `Corners`' direction
        ],
        align=True,
    )
)


class Corners(NamedTuple):
    """The directions in which a shape's position has one of its corners."""

    of_shape: Array
    """(shapes, corners), with repeats where a shape has fewer."""
    offsets: Array
    """(directions,): from a position's cell to the corner's."""
    inside: Array
    """(directions, words): the positions whose corner lies on the board."""


@cache
def corners_for(rules: Rules) -> Corners:
    geometry = rules.geometry
    by_shape = [geometry.surroundings(shape)[1] for shape in rules.actions.shapes]
    directions, most = sorted(set().union(*by_shape)), max(map(len, by_shape))
    inside = np.zeros((len(directions), MAX_CELLS), np.bool_)
    inside[:, : geometry.size] = [geometry.indices(geometry.cells + way) >= 0 for way in directions]
    return Corners(
        np.array([np.resize([*map(directions.index, own)], most) for own in by_shape], np.uint8),
        np.array(directions) @ (geometry.columns, 1),
        np.packbits(inside, 1, "little").view(np.uint64),
    )


@inner
def _read(tables: Array, observation: Array, color: int, state: Array, work: Array) -> None:
    """Make one colour of an observation, (cells, planes), the first of `state`."""
    state.placed[0], state.out[0] = 1, 0
    for word in range(_WORDS):
        state.usable[0, word] = state.contact[0, word] = 0
        state.support[0, word] = ~np.uint64(0)
    for word in range(tables.words):
        usable = contact = np.uint64(0)
        for bit, cell in enumerate(observation[64 * word : 64 * word + 64]):
            usable |= np.uint64(cell[3 * color + 1] != 0) << np.uint64(bit)
            contact |= np.uint64(cell[3 * color + 2] != 0) << np.uint64(bit)
        state.usable[0, word], state.contact[0, word] = usable, contact
    for piece in range(tables.pieces):
        at = tables.vector_places[color * (tables.pieces + 4) + piece]
        state.hand[0, piece] = max(observation.flat[at], 0)
    for cell in range(tables.cells):
        work.cover[cell] = 0
        for plane in range(len(PLANES)):
            work.maps[plane, cell] = 0
    for piece in range(tables.pieces):
        for step in range(STEPS):
            work.places[step, piece] = 0


@inner
def _spread(tables: Array, corners: Corners, moves: Array, shape: int, work: Array) -> None:
    """Mark what each of a shape's places covers, and the corners that it would give."""
    size, offsets = tables.piece_size[tables.shape_piece[shape]], tables.offsets[shape]
    for word in range(tables.words):
        bits = moves.positions[shape, word]
        while bits:
            position = np.uint64(64 * word) + np.uint64(trailing_zeros(bits))
            bits &= bits - _ONE
            for k in range(size):
                work.cover[position + offsets[k]] += 1
    for direction in corners.of_shape[shape]:
        for word in range(tables.words):
            work.touching[direction, word] |= moves.positions[shape, word]


@inner
def _add_corners(corners: Corners, touching: Array, contact: Array) -> None:
    for direction, offset in enumerate(corners.offsets):
        skipped, shift = offset >> 6, np.uint64(offset & 63)
        for word in range(_WORDS):
            bits = touching[direction, word] & corners.inside[direction, word]
            low, high = bits << shift, bits >> _ONE >> (np.uint64(63) - shift)
            if low:
                contact[word + skipped] |= low
            if high:
                contact[word + skipped + 1] |= high


@inner
def _add_piece(work: Array, cells: int, step: int, points: int, places: float) -> None:
    """Move `cover` into the maps."""
    per_place, weight = np.float32(1 / places), np.float32(points / places)
    for cell in range(cells):
        work.maps[step, cell] += weight * np.float32(work.cover[cell])
    for cell in range(cells * step):
        cover = np.float32(work.cover[cell])
        work.maps[2, cell] += cover
        work.maps[3, cell] = max(work.maps[3, cell], cover * per_place)
    for cell in range(cells):
        work.cover[cell] = 0


@inner
def _take_step(
    tables: Array, corners: Corners, state: Array, step: int, moves: Array, work: Array
) -> None:
    if step:
        _add_corners(corners, work.touching, state.contact[0])
    for direction in range(len(corners.offsets)):
        for word in range(_WORDS):
            work.touching[direction, word] = 0
    find_moves(tables, state, 0, moves)
    for slot in range(moves.live):
        shape, is_last = moves.shape[slot], slot + 1 == moves.live
        piece = tables.shape_piece[shape]
        after = moves.count if is_last else moves.before[slot + 1]
        work.places[step, piece] += after - moves.before[slot]
        if step + 1 < STEPS:
            _spread(tables, corners, moves, shape, work)
            if is_last or tables.shape_piece[moves.shape[slot + 1]] != piece:
                points = state.hand[0, piece] * tables.piece_size[piece]
                _add_piece(work, tables.cells, step, points, work.places[step, piece])


@inner
def _write_facts(tables: Array, hand: Array, places: Array, facts: Array) -> None:
    for number, (step, half) in enumerate(MEASURES):
        at_risk, all_safe, any_left = 0.0, 1.0, False
        for piece in range(tables.pieces):
            if hand[piece]:
                doubt = half / (half + places[step, piece])
                at_risk += doubt * hand[piece] * tables.piece_size[piece]
                all_safe, any_left = all_safe * (1 - doubt), True
        facts[2 * number], facts[2 * number + 1] = at_risk / POINTS, all_safe * any_left


@float_kernel
def write_prospects(
    counter: Array,
    game: Array,
    corners: Corners,
    observations: Array,
    planes: Array,
    vectors: Array,
) -> None:
    """`observations` and `planes` are (positions, cells, planes). `game` has the tables."""
    tables, state, moves, work = game[0], new_state(), new_moves(), _new_work()
    facts, (mover_step, half) = 2 * len(MEASURES), SCARCITY
    while True:
        i = claim(counter)
        if i >= len(observations):
            return
        for color in range(tables.colors):
            _read(tables, observations[i], color, state, work)
            for step in range(STEPS):
                _take_step(tables, corners, state, step, moves, work)
            _write_facts(tables, state.hand[0], work.places, vectors[i, color * facts :])
            for piece in range(tables.pieces if color == 0 else 0):
                doubt = half / (half + work.places[mover_step, piece])
                vectors[i, tables.colors * facts + piece] = doubt * (state.hand[0, piece] > 0)
            for cell in range(tables.cells):
                out = planes[i, cell, len(PLANES) * color :]
                out[0] = math.sqrt(work.maps[0, cell]) / 2
                out[1] = math.sqrt(work.maps[1, cell]) / 2
                out[2] = math.sqrt(math.sqrt(work.maps[2, cell])) / 2
                out[3] = 2 * work.maps[3, cell]
