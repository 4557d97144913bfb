"""From bits by plane to bytes by cell, for observations."""

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from blokus_env.engine.intrinsics.codegen import I8, I32, I64, pointer_to
from blokus_env.engine.layout import TILE

_TILE_ROW = ir.VectorType(I8, TILE)


def _transposed(builder, lines):
    """The same bytes, read down the columns. 2**n lines take n perfect shuffles."""
    half = len(lines) // 2
    zips = [
        ir.VectorType(I32, TILE)([start + k // 2 + k % 2 * TILE for k in range(TILE)])
        for start in (0, TILE // 2)
    ]
    for _ in range(half.bit_length()):
        pairs = zip(lines[:half], lines[half:], strict=True)
        lines = [builder.shuffle_vector(a, b, mask) for a, b in pairs for mask in zips]
    return lines


@intrinsic
def transpose(_, rows, first_row, word, tile):
    """tile[j, i] = byte j of `rows[first_row + i, word:]`, for i and j below 16."""

    def generate(context, builder, signature, args):
        def pointer(i):
            start = builder.mul(builder.add(args[1], I64(i)), I64(rows.shape[1]))
            return pointer_to(
                context, builder, rows, args[0], builder.add(start, args[2]), _TILE_ROW
            )

        lines = [builder.load(pointer(i), align=1) for i in range(TILE)]
        for j, line in enumerate(_transposed(builder, lines)):
            target = pointer_to(context, builder, tile, args[3], I64(j * TILE), _TILE_ROW)
            builder.store(line, target, align=1)

    return types.void(rows, types.int64, types.int64, tile), generate


@intrinsic
def spread(_, tile, row, out, start, stride):
    """out[start + b * stride + i] = bit b of tile[row, i], for b below 8 and i below 16."""

    def generate(context, builder, signature, args):
        source = builder.mul(args[1], I64(TILE))
        line = builder.load(pointer_to(context, builder, tile, args[0], source, _TILE_ROW), align=1)
        for bit in range(8):
            at = builder.add(args[3], builder.mul(args[4], I64(bit)))
            value = builder.and_(builder.lshr(line, _TILE_ROW(bit)), _TILE_ROW(1))
            builder.store(value, pointer_to(context, builder, out, args[2], at, _TILE_ROW), align=1)

    return types.void(tile, types.int64, out, types.int64, types.int64), generate


def interleaver(width):
    """A function for out[at + i * stride + j] = maps[start + j * area + i], for i below 16.

    j runs below `width`, which is 4 or 8.
    """
    cells = ir.VectorType(ir.IntType(8 * width), TILE // width)

    def generate(context, builder, signature, args):
        def pointer(array, steps, kind):
            at = builder.add(args[array + 1], builder.mul(args[array + 2], I64(steps)))
            return pointer_to(context, builder, signature.args[array], args[array], at, kind)

        lines = [builder.load(pointer(0, j, _TILE_ROW), align=1) for j in range(width)]
        for number, line in enumerate(_transposed(builder, lines)):
            for lane in range(cells.count):
                cell = builder.extract_element(builder.bitcast(line, cells), I32(lane))
                builder.store(cell, pointer(3, number * cells.count + lane, cell.type), align=1)

    def typing(_, maps, start, area, out, at, stride):
        number = types.int64
        return types.void(maps, number, number, out, number, number), generate

    return intrinsic(typing)
