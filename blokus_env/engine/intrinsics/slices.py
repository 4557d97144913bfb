"""Numbers in slices: row j of a uint64 field holds bit j of the number of every cell."""

import functools

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from blokus_env.engine.intrinsics.codegen import I8, I64, pointer_to

BLOCK_WORDS = 8
_BLOCK, _BYTES = ir.VectorType(I64, BLOCK_WORDS), ir.VectorType(I8, 64)


def _words(context, builder, rows_type, rows, row, word, kind):
    start = builder.add(word, builder.mul(row, I64(rows_type.shape[1])))
    return pointer_to(context, builder, rows_type, rows, start, kind)


def lookup_in(table):
    """A function that looks up the numbers in the block `rows[:, word:]`, into `out[first_row:]`.

    Each bit of the result is a decision diagram over the bits of the index. It is small for a
    table that changes at few places. An index beyond the table gives the last entry.
    """
    index_bits = (len(table) - 1).bit_length()
    padded = table + table[-1:] * ((1 << index_bits) - len(table))

    def generate(context, builder, signature, args):
        def pointer(rows, row, word):
            return _words(context, builder, signature.args[rows], args[rows], row, word, _BLOCK)

        index = [builder.load(pointer(0, I64(bit), args[1]), align=8) for bit in range(index_bits)]

        @functools.cache
        def decide(answers):
            if len(set(answers)) == 1:
                return _BLOCK(-answers[0])
            half = len(answers) // 2
            bit, clear, set_ = (
                index[half.bit_length() - 1],
                decide(answers[:half]),
                decide(answers[half:]),
            )
            if clear is set_:
                return clear
            return builder.or_(builder.and_(bit, set_), builder.and_(builder.not_(bit), clear))

        for bit in range(max(table).bit_length()):
            answers = tuple(entry >> bit & 1 for entry in padded)
            builder.store(
                decide(answers), pointer(2, builder.add(args[3], I64(bit)), I64(0)), align=8
            )

    def typing(_, rows, word, out, first_row):
        return types.void(rows, types.int64, out, types.int64), generate

    return intrinsic(typing)


def bytes_from(slices):
    """A function that writes the 64 numbers in `rows[first_row + slices, word]` to `out[at:]`."""

    def generate(context, builder, signature, args):
        numbers = _BYTES(None)
        for bit, row in enumerate(slices):
            place = builder.add(args[1], I64(row)), args[2]
            word = builder.load(_words(context, builder, signature.args[0], args[0], *place, I64))
            flags = builder.bitcast(word, ir.VectorType(ir.IntType(1), 64))
            numbers = builder.select(flags, builder.add(numbers, _BYTES(1 << bit)), numbers)
        target = pointer_to(context, builder, signature.args[3], args[3], args[4], _BYTES)
        builder.store(numbers, target, align=1)

    def typing(_, rows, first_row, word, out, at):
        return types.void(rows, types.int64, types.int64, out, types.int64), generate

    return intrinsic(typing)
