"""Sets of cells in vector registers, with `&`, `|`, `^` and `~`.

In memory a set is a row of a two-dimensional uint64 field of a record.
"""

import functools
import operator

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, register_model, type_callable

from blokus_env.engine.intrinsics.codegen import (
    I32,
    I64,
    VectorModel,
    call,
    has_feature,
    pointer_to,
    splat,
)
from blokus_env.engine.layout import WORDS


class Bits(types.Type):
    """Kept as separate blocks, since LLVM handles a single vector of twelve words badly."""

    def __init__(self, *block_words):
        self.words = sum(block_words)
        self.blocks = [ir.VectorType(I64, words) for words in block_words]
        self.llvm = ir.LiteralStructType(self.blocks)
        super().__init__(f"Bits{block_words}")


register_model(Bits)(VectorModel)


def _by_block(builder, make, *sets):
    blocks = zip(*(cgutils.unpack_tuple(builder, each) for each in sets), strict=True)
    return cgutils.make_anonymous_struct(builder, [make(*block) for block in blocks])


def _define_operator(function, instruction):
    @type_callable(function)
    def typing(_):
        def unary(a):
            return a if isinstance(a, Bits) else None

        return unary if instruction == "not_" else lambda a, b: unary(a) if a == b else None

    @lower_builtin(function, *[Bits] * (1 if instruction == "not_" else 2))
    def generate(context, builder, signature, args):
        return _by_block(builder, getattr(builder, instruction), *args)


_define_operator(operator.and_, "and_")
_define_operator(operator.iand, "and_")
_define_operator(operator.or_, "or_")
_define_operator(operator.ior, "or_")
_define_operator(operator.xor, "xor")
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
def word_up(_, bits):
    """The set in which cell i + 64 is cell i of another."""

    def generate(context, builder, signature, args):
        blocks, carried = [], I64(0)
        for block in cgutils.unpack_tuple(builder, args[0]):
            kind = block.type
            lanes = ir.VectorType(I32, kind.count)(list(range(kind.count - 1, 2 * kind.count - 1)))
            blocks.append(builder.shuffle_vector(splat(builder, carried, kind), block, lanes))
            carried = builder.extract_element(block, I32(kind.count - 1))
        return cgutils.make_anonymous_struct(builder, blocks)

    return bits(bits), generate


@intrinsic
def join_words(_, high, low, distance):
    """Each word of `high` shifted up by `distance % 64`, and filled from the top of `low`'s."""

    def generate(context, builder, signature, args):
        def join(*pair):
            kind = pair[0].type
            # Twice in each word, of which only the low bits count: then the splat is just a load.
            amounts = splat(builder, args[2], ir.VectorType(I32, 2 * kind.count))
            amounts = builder.bitcast(amounts, kind)
            return call(builder, f"llvm.fshl.v{kind.count}i64", kind, *pair, amounts)

        return _by_block(builder, join, args[0], args[1])

    return high(high, high, types.uint32), generate


@intrinsic
def add_sets(_, a, b, c):
    """A full adder for every cell: those in an odd number of three sets, and in at least two."""

    def generate(context, builder, signature, args):
        def ternary(truth_table):  # LLVM would take twice as many instructions
            def apply(*blocks):
                kind = blocks[0].type
                name = f"llvm.x86.avx512.pternlog.q.{64 * kind.count}"
                return call(builder, name, kind, *blocks, I32(truth_table))

            return apply

        def odd(x, y, z):
            return builder.xor(builder.xor(x, y), z)

        def most(x, y, z):
            return builder.or_(builder.and_(x, y), builder.and_(builder.xor(x, y), z))

        parts = (ternary(0x96), ternary(0xE8)) if has_feature("avx512vl") else (odd, most)
        results = [_by_block(builder, part, *args) for part in parts]
        return context.make_tuple(builder, signature.return_type, results)

    return types.UniTuple(a, 2)(a, a, a), generate


@intrinsic
def count(_, bits):
    """The number of cells in a set, or of bits in an integer."""

    def generate(context, builder, signature, args):
        if not isinstance(bits, Bits):
            return builder.ctpop(args[0])
        totals = []
        for block in cgutils.unpack_tuple(builder, args[0]):
            name = f"v{block.type.count}i64"
            by_word = call(builder, f"llvm.ctpop.{name}", block.type, block)
            totals.append(call(builder, f"llvm.vector.reduce.add.{name}", I64, by_word))
        return functools.reduce(builder.add, totals)

    return types.int64(bits if isinstance(bits, Bits) else types.uint64), generate


@intrinsic
def lowest_bit(_, word):
    """The number of an integer's lowest set bit, or 64."""
    return types.int64(types.uint64), lambda _, b, __, args: b.cttz(args[0], cgutils.false_bit)
