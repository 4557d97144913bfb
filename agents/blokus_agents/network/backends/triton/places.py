"""Counts the pieces' places for `architecture.prospects`, with each row of the board as one number.

A `hand` is one colour in one position. A `way` is a pair of steps, down and right, from a shape's
position to one of its cells or corners.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from blokus_agents.network.architecture.prospects import STEPS
from blokus_env import Rules

_BLOCK = 256
_LONGEST_STEP = tl.constexpr(8)  # in cells, of which no piece has more


class _Shapes(NamedTuple):
    covers: Tensor
    """(shapes, ways, 2), with repeats where a shape has fewer."""
    touches: Tensor
    anchors: Tensor
    """(shapes, rows): where the shape lies on the board."""
    piece: Tensor
    first: Tensor
    """(pieces + 1,): where each piece's shapes begin."""
    sizes: Tensor


@cache
def _shapes(rules: Rules, device: torch.device) -> _Shapes:
    actions, geometry = rules.actions, rules.geometry
    ways = [(shape.cells, geometry.surroundings(shape)[1]) for shape in actions.shapes]
    covers, touches = (
        [np.resize(list(own), (max(map(len, kind)), 2)) for own in kind]
        for kind in zip(*ways, strict=True)
    )
    anchors = actions.fits.reshape(actions.shape) @ (1 << np.arange(geometry.columns))
    first = np.searchsorted(actions.shape_piece, np.arange(len(rules.pieces) + 1))
    small = covers, touches, actions.shape_piece, first, [piece.size for piece in rules.pieces]
    tensors = [torch.tensor(np.array(table, np.int32), device=device) for table in small]
    return _Shapes(*tensors[:2], torch.tensor(anchors, device=device), *tensors[2:])


def count_places(rules: Rules, sets: Tensor, hands: Tensor) -> tuple[list[Tensor], list[Tensor]]:
    """What `prospects.count_places` gives."""
    shapes, (count, _, rows, columns) = _shapes(rules, sets.device), sets.shape
    bits = ((sets[:, 1:] != 0) * 2 ** torch.arange(columns, device=sets.device)).sum(3)
    usable, corners, hands = bits[:, 0].contiguous(), bits[:, 1].contiguous(), hands.contiguous()
    found = bits.new_empty(count, *shapes.anchors.shape)
    counts, places, maps = hands.new_empty(found.shape), list[Tensor](), list[Tensor]()
    sizes = rows, len(shapes.piece), hands.shape[1], shapes.covers.shape[1], _BLOCK
    find = _find[count, triton.cdiv(shapes.anchors.numel(), _BLOCK)]
    cover = _cover[count, triton.cdiv(rows * columns, _BLOCK)]
    touch, ways = _touch[(triton.cdiv(count * rows, _BLOCK),)], shapes.touches.shape[1]
    with torch.cuda.device_of(sets):
        for step in range(STEPS):
            tables = shapes.covers, shapes.anchors, shapes.piece
            find(usable, corners, hands, *tables, found, counts, *sizes)
            places.append(torch.zeros_like(hands).index_add_(1, shapes.piece, counts.sum(2)))
            if step + 1 < STEPS:
                maps.append(hands.new_empty(count, 3, rows, columns))
                tables = shapes.covers, shapes.first, shapes.sizes
                cover(found, hands, places[-1], *tables, maps[-1], columns, *sizes)
                touch(found, shapes.touches, corners, count, *sizes[:2], ways, _BLOCK)
    return places, [maps[0][:, 0], *maps[1].unbind(1)]


@triton.jit
def _along(
    board: tl.tensor,
    row: tl.tensor,
    live: tl.tensor,
    way: tl.tensor,
    SIGN: tl.constexpr,
    ROWS: tl.constexpr,
) -> tl.tensor:
    """For each cell of a row, the board's bit that lies that `way` from it, or the other way."""
    other, right = row + SIGN * tl.load(way), SIGN * tl.load(way + 1)
    bits = tl.load(board + other, live & (other >= 0) & (other < ROWS), 0)
    return bits << _LONGEST_STEP >> (right + _LONGEST_STEP)


@triton.jit
def _ones(bits: tl.tensor) -> tl.tensor:
    """Triton's interpreter lacks the GPU's own instruction for this count."""
    bits -= (bits >> 1) & 0x5555555555555555
    bits = (bits & 0x3333333333333333) + ((bits >> 2) & 0x3333333333333333)
    return ((bits + (bits >> 4)) & 0x0F0F0F0F0F0F0F0F) * 0x0101010101010101 >> 56


@triton.jit
def _find(
    usable: tl.tensor,
    corners: tl.tensor,
    hands: tl.tensor,
    covers: tl.tensor,
    anchors: tl.tensor,
    shape_piece: tl.tensor,
    found: tl.tensor,
    counts: tl.tensor,
    ROWS: tl.constexpr,
    SHAPES: tl.constexpr,
    PIECES: tl.constexpr,
    WAYS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """`found`, (hands, shapes, rows), gets the places, and `counts` how many each row has."""
    hand, at = tl.program_id(0).to(tl.int64), tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    shape, row, live = at // ROWS % SHAPES, at % ROWS, at < SHAPES * ROWS
    is_held = live & (tl.load(hands + hand * PIECES + tl.load(shape_piece + shape)) > 0)
    fitting, touching = tl.load(anchors + at, is_held, 0), tl.zeros((BLOCK,), tl.int64)
    for k in tl.static_range(WAYS):
        way = covers + 2 * (shape * WAYS + k)
        fitting &= _along(usable + hand * ROWS, row, is_held, way, 1, ROWS)
        touching |= _along(corners + hand * ROWS, row, is_held, way, 1, ROWS)
    tl.store(found + hand * (SHAPES * ROWS) + at, fitting & touching, live)
    tl.store(counts + hand * (SHAPES * ROWS) + at, _ones(fitting & touching).to(tl.float32), live)


@triton.jit
def _cover(
    found: tl.tensor,
    hands: tl.tensor,
    places: tl.tensor,
    covers: tl.tensor,
    first: tl.tensor,
    sizes: tl.tensor,
    maps: tl.tensor,
    COLUMNS: tl.constexpr,
    ROWS: tl.constexpr,
    SHAPES: tl.constexpr,
    PIECES: tl.constexpr,
    WAYS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """`maps`, (hands, 3, cells), gets each cell's need, reach and how vital it is."""
    hand, cell = tl.program_id(0).to(tl.int64), tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    row, column, live = cell // COLUMNS, cell % COLUMNS, cell < ROWS * COLUMNS
    need = tl.zeros((BLOCK,), tl.float32)
    reach, vital = need, need
    for piece in range(PIECES):
        count, size = tl.load(places + hand * PIECES + piece), tl.load(sizes + piece)
        if count > 0:
            cover, shape = tl.zeros((BLOCK,), tl.int32), tl.load(first + piece)
            while shape < tl.load(first + piece + 1):
                board = found + (hand * SHAPES + shape) * ROWS
                for k in tl.static_range(WAYS):
                    # Triton 3.9's interpreter can't make a mask from a comparison of scalars.
                    is_own = tl.full((BLOCK,), k, tl.int32) < size
                    bits = _along(board, row, is_own, covers + 2 * (shape * WAYS + k), -1, ROWS)
                    cover += (bits >> column).to(tl.int32) & 1
                shape += 1
            need += cover / count * size * tl.load(hands + hand * PIECES + piece)
            reach, vital = reach + cover, tl.maximum(vital, cover / count)
    out = maps + hand * (3 * ROWS * COLUMNS) + cell
    tl.store(out, need, live)
    tl.store(out + ROWS * COLUMNS, reach, live)
    tl.store(out + 2 * ROWS * COLUMNS, vital, live)


@triton.jit(do_not_specialize=["count"])
def _touch(
    found: tl.tensor,
    touches: tl.tensor,
    corners: tl.tensor,
    count: tl.int32,
    ROWS: tl.constexpr,
    SHAPES: tl.constexpr,
    WAYS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Add the corners that the places would give to those of `count` hands."""
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    hand, row = at // ROWS, (at % ROWS).to(tl.int32)
    bits = tl.load(corners + at, hand < count, 0)
    for shape in range(SHAPES):
        board = found + (hand * SHAPES + shape) * ROWS
        for k in tl.static_range(WAYS):
            bits |= _along(board, row, hand < count, touches + 2 * (shape * WAYS + k), -1, ROWS)
    tl.store(corners + at, bits, hand < count)
