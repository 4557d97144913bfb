"""Sets of cells in vector registers, with `&`, `|` and `~`.

In memory a set is a row of a two-dimensional uint64 field of a record.
"""

import functools
import operator

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, register_model, type_callable

from blokus_env.engine.intrinsics.codegen import I8, I32, I64, VectorModel, call, pointer_to, splat
from blokus_env.engine.layout import WORDS


class Bits(types.Type):
    """Kept as separate blocks, since LLVM handles a single vector of twelve words badly."""

    def __init__(self, *block_words):
        self.words = sum(block_words)
        self.blocks = [ir.VectorType(I64, words) for words in block_words]
        self.llvm = ir.LiteralStructType(self.blocks)
        super().__init__(f"Bits{block_words}")


register_model(Bits)(VectorModel)


def _define_operator(function, instruction):
    @type_callable(function)
    def typing(_):
        def unary(a):
            return a if isinstance(a, Bits) else None

        return unary if instruction == "not_" else lambda a, b: unary(a) if a == b else None

    @lower_builtin(function, *[Bits] * (1 if instruction == "not_" else 2))
    def generate(context, builder, signature, args):
        operands = zip(*(cgutils.unpack_tuple(builder, arg) for arg in args), strict=True)
        return cgutils.make_anonymous_struct(
            builder, [getattr(builder, instruction)(*o) for o in operands]
        )


_define_operator(operator.and_, "and_")
_define_operator(operator.iand, "and_")
_define_operator(operator.or_, "or_")
_define_operator(operator.ior, "or_")
_define_operator(operator.invert, "not_")


def _empty_set(bits):
    return intrinsic(lambda _: (bits(), lambda *_: bits.llvm(None)))


# Empty sets of each width. Passed as `like`, one picks the width that a kernel works in.
_FULL = Bits(8, WORDS - 8)
narrow, medium, wide = _empty_set(Bits(4)), _empty_set(Bits(8)), _empty_set(_FULL)


@intrinsic
def words_in(_, like):
    """A set's width, as a constant over which loops unroll."""
    return types.int64(like), lambda *_: I64(like.words)


def _row(context, builder, signature, args, bits, skip=None):
    """Pointers to the blocks of `args[0][args[1], skip:]`."""
    rows = signature.args[0]
    assert rows.dtype == types.uint64
    assert rows.shape[1] >= (bits.words if skip is None else 2 * WORDS)
    start = builder.mul(args[1], I64(rows.shape[1]))
    start = start if skip is None else builder.add(start, skip)
    return [
        pointer_to(context, builder, rows, args[0], builder.add(start, I64(8 * k)), block)
        for k, block in enumerate(bits.blocks)
    ]


def _load_row(context, builder, signature, args):
    pointers = _row(context, builder, signature, args, signature.return_type)
    return cgutils.make_anonymous_struct(
        builder, [builder.load(pointer, align=8) for pointer in pointers]
    )


@intrinsic
def load(_, rows, row):
    """The set in `rows[row]`."""
    return _FULL(rows, types.int64), _load_row


@intrinsic
def load_like(_, rows, row, like):
    """As much of the set in `rows[row]` as `like` holds."""
    return like(rows, types.int64, like), _load_row


@intrinsic
def store(_, rows, row, bits):
    def generate(context, builder, signature, args):
        for block, pointer in enumerate(_row(context, builder, signature, args, bits)):
            builder.store(builder.extract_value(args[2], block), pointer, align=8)

    return types.void(rows, types.int64, bits), generate


@intrinsic
def shifted(_, rows, row, offset, like):
    """The set in which cell i is cell i + offset of `rows[row]`, a row of twice the full width."""

    def generate(context, builder, signature, args):
        word = builder.lshr(args[2], I64(6))
        low, high = (
            [builder.load(p, align=8) for p in _row(context, builder, signature, args, like, skip)]
            for skip in (word, builder.add(word, I64(1)))
        )
        distance = builder.and_(args[2], I64(63))
        blocks = [
            call(
                builder, f"llvm.fshr.v{kind.count}i64", kind, *pair, splat(builder, distance, kind)
            )
            for kind, *pair in zip(like.blocks, high, low, strict=True)
        ]
        return cgutils.make_anonymous_struct(builder, blocks)

    return like(rows, types.int64, types.int64, like), generate


@intrinsic
def count(_, bits):
    """The number of cells in a set, or of bits in an integer."""

    def generate(context, builder, signature, args):
        if not isinstance(bits, Bits):
            return builder.ctpop(args[0])
        # Counted by byte, the words can be added up before the costly horizontal sum.
        counts = []
        for block in cgutils.unpack_tuple(builder, args[0]):
            octets = ir.VectorType(I8, 8 * block.type.count)
            whole = call(
                builder, f"llvm.ctpop.v{octets.count}i8", octets, builder.bitcast(block, octets)
            )
            for start in range(0, octets.count, 32):
                part = ir.VectorType(I32, 32)(list(range(start, start + 32)))
                counts.append(builder.shuffle_vector(whole, whole, part))
        total = builder.zext(functools.reduce(builder.add, counts), ir.VectorType(I64, 32))
        return call(builder, "llvm.vector.reduce.add.v32i64", I64, total)

    return types.int64(bits if isinstance(bits, Bits) else types.uint64), generate


@intrinsic
def lowest_bit(_, word):
    """The number of an integer's lowest set bit, or 64."""
    return types.int64(types.uint64), lambda _, b, __, args: b.cttz(args[0], cgutils.false_bit)
