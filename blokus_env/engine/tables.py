"""Turns `Rules` into the record that kernels read."""

import hashlib
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blokus_env.engine import layout
from blokus_env.rules import Rules
from blokus_env.rules.geometry import Geometry
from blokus_env.rules.limits import MAX_PIECE_SIZE


@cache
def tables_for(rules: Rules) -> NDArray[np.void]:
    """An array of one TABLES record, shared by every game with these rules. Never write to it."""
    memory = np.zeros(layout.TABLES.itemsize + 64, np.uint8)
    start = -memory.ctypes.data % 64  # so that vector loads do not straddle cache lines
    tables = memory[start : start + layout.TABLES.itemsize].view(layout.TABLES)
    record: Any = tables[0]
    fields = {**_board(rules), **_pieces(rules), **_seating(rules), **_observation(rules)}
    for name, value in fields.items():
        if np.ndim(value):
            record[name][tuple(map(slice, np.shape(value)))] = value
        else:
            record[name] = value
    return tables


def _bitsets(members: NDArray[np.bool_]) -> NDArray[np.uint64]:
    """Sets of cells, from flags along the last axis."""
    padded = np.zeros((*members.shape[:-1], 64 * layout.WORDS), bool)
    padded[..., : members.shape[-1]] = members
    return np.packbits(padded, axis=-1, bitorder="little").view("<u8")


def _effects(geometry: Geometry) -> NDArray[np.uint64]:
    """What a piece's cell does to other cells: the rules of contact, as data."""
    index = np.arange(geometry.size)[:, None]
    if geometry.stacked:
        above = geometry.indices(geometry.cells + np.array([1, 0, 0]))[:, None]
        effects = {layout.OPENS: geometry.edge_neighbors, layout.SUPPORTS: above}
    else:
        effects = {layout.FORBIDS: geometry.edge_neighbors, layout.OPENS: geometry.corner_neighbors}
    members = np.zeros((geometry.size, 4, geometry.size + 1), bool)  # -1 lands in the spare column
    for row, cells in {layout.COVERS: index, **effects}.items():
        members[index, row, cells] = True
    return _bitsets(members[..., :-1]).reshape(-1, layout.WORDS)


def _board(rules: Rules) -> dict[str, Any]:
    geometry = rules.geometry
    area = geometry.rows * geometry.columns
    board = geometry.on_board.ravel()
    ground = np.arange(geometry.size) < area
    starts = np.zeros((rules.num_colors, geometry.size), bool)
    for row, cells in zip(starts, rules.starts, strict=True):
        row[[geometry.index(cell) for cell in cells] or board & ground] = True
    regions = [board, board & (geometry.parities == 0), ground, np.ones_like(board)]
    digest = hashlib.sha256(repr(rules.options).encode()).digest()
    return {
        "fingerprint": int.from_bytes(digest[:8], "little"),
        "cells": geometry.size,
        "area": area,
        "levels": geometry.levels,
        "words": -(-geometry.size // 64),
        "stacked": geometry.stacked,
        "effects": _effects(geometry),
        "regions": _bitsets(np.array(regions)),
        "starts": _bitsets(starts),
        "empty_board": np.where(board, layout.EMPTY, layout.OFF_BOARD),
    }


def _pieces(rules: Rules) -> dict[str, Any]:
    actions, geometry = rules.actions, rules.geometry
    offsets = np.zeros((len(actions.shapes), rules.pieces[-1].size), int)
    taps = np.zeros((len(offsets), MAX_PIECE_SIZE), int)
    numbers: dict[tuple[int, bool], int] = {}
    for number, shape in enumerate(actions.shapes):
        for k, cell in enumerate(sorted(shape.cells, key=geometry.index)):
            rests = not geometry.stacked or (cell[0] - 1, *cell[1:]) not in shape.cells
            offsets[number, k] = offset = geometry.index(cell)
            # A shape too large for the board has no anchors, so its taps may read anywhere.
            tap = min(offset, geometry.size - 1), rests
            taps[number, k:] = numbers.setdefault(tap, len(numbers))
    sizes = np.array([len(shape.cells) for shape in actions.shapes])
    of_piece = np.arange(-1, len(rules.pieces))[:, None] == actions.shape_piece
    return {
        "anchors": _bitsets(actions.fits.reshape(len(actions.shapes), -1)),
        "pieces": len(rules.pieces),
        "hand_size": rules.hand_size,
        "piece_shapes": _bitsets(of_piece)[:, : layout.SHAPE_WORDS],
        "actions": actions.count,
        "placements": actions.placements,
        "first_shape": actions.first_shape,
        "shape_piece": actions.shape_piece,
        "piece_size": [piece.size for piece in rules.pieces],
        "copies": [piece.copies for piece in rules.pieces],
        "offsets": offsets,
        "taps": taps,
        "num_taps": len(numbers),
        "tap_offset": [offset for offset, _ in numbers],
        "tap_rests": [rests for _, rests in numbers],
        "compact_size": sizes * (np.isin(sizes, (4, 5)) & (offsets.max(1) < 64)),
        "shape_words": -(-len(actions.shapes) // 64),
        **_parts(taps, len(numbers)),
    }


def _parts(taps: NDArray[np.int64], number: int) -> dict[str, Any]:
    """Join the two parts that most often go together, until every shape has few."""
    uses = np.zeros((len(taps), layout.MAX_PARTS), bool)
    np.put_along_axis(uses, taps, True, axis=1)
    halves = np.zeros((layout.MAX_PARTS, 2), int)
    while number < layout.MAX_PARTS and (many := uses.sum(1) > layout.FEW_PARTS).any():
        crowded = uses[many, :number].astype(np.float32)
        pair = divmod(np.triu(crowded.T @ crowded, 1).argmax(), number)
        joined = many & uses[:, pair].all(1)
        uses[np.ix_(joined, pair)], uses[joined, number], halves[number] = False, True, pair
        number += 1
    return {
        "parts": [np.resize(row.nonzero()[0], MAX_PIECE_SIZE) for row in uses],
        "halves": halves,
        "num_parts": number,
        "most_parts": uses.sum(1).max(),
    }


def _seating(rules: Rules) -> dict[str, Any]:
    seating = rules.seating
    return {
        "colors": seating.num_colors,
        "players": seating.num_players,
        "movers": [np.resize(movers or [layout.NOBODY], 3) for movers in seating.movers],
        "player_side": seating.player_sides,
        "color_side": seating.color_sides,
        "weights": seating.weights,
        "bonus": rules.bonus,
    }


def _observation(rules: Rules) -> dict[str, Any]:
    rows, columns, planes = rules.observation_shape
    vector = rules.planes.vector_planes
    # The kernel writes whole tiles, which overshoot in both directions.
    assert planes + layout.TILE <= layout.MAX_PLANES
    assert (rows * columns + layout.TILE) * planes + layout.TILE <= layout.MAX_OBSERVATION
    places = np.arange(rows * columns * planes).reshape(-1, planes)[:, vector]
    return {
        "vector_places": places.ravel()[: len(rules.planes.vector_names)],
        "planes": planes,
        "rich": planes > vector.stop,
        "bit_planes": vector.start,
        "vector_planes": vector.stop - vector.start,
    }
