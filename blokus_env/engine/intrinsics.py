"""What kernels need and Numba lacks: sets of cells in vector registers, and stack memory.

A set of cells is one to three 256-bit LLVM vectors, with `&`, `|` and `~`. In memory it is a row
of a two-dimensional uint64 field of a record. The vector types are generic, so LLVM lowers them
to whatever the processor has. Row widths are checked when a kernel is compiled, and with
NUMBA_BOUNDSCHECK so are indices.
"""

import functools
import operator

from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from blokus_env.engine.layout import TILE, WORDS

LANES = 8
CHANNELS = 16
_LINE = 64  # bytes in a cache line

_I8, _I32, _I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_BLOCK = ir.VectorType(_I64, 4)
_TILE_ROW = ir.VectorType(_I8, TILE)


class Bits(types.Type):
    """Kept as separate blocks, since LLVM handles a single vector of twelve words badly."""

    def __init__(self, blocks):
        self.blocks = blocks
        self.llvm = ir.ArrayType(_BLOCK, blocks)
        super().__init__(f"Bits({blocks})")


@register_model(Bits)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager, kind):
        super().__init__(manager, kind, kind.llvm)


def _define_operator(function, instruction):
    @type_callable(function)
    def typing(_):
        def unary(a):
            return a if isinstance(a, Bits) else None

        return unary if instruction == "not_" else lambda a, b: unary(a) if a == b else None

    @lower_builtin(function, *[Bits] * (1 if instruction == "not_" else 2))
    def generate(context, builder, signature, args):
        operands = zip(*(cgutils.unpack_tuple(builder, arg) for arg in args), strict=True)
        return cgutils.pack_array(builder, [getattr(builder, instruction)(*o) for o in operands])


_define_operator(operator.and_, "and_")
_define_operator(operator.iand, "and_")
_define_operator(operator.or_, "or_")
_define_operator(operator.ior, "or_")
_define_operator(operator.invert, "not_")


def _empty_set(bits):
    return intrinsic(lambda _: (bits(), lambda *_: bits.llvm(None)))


# Empty sets of each width. Passed as `like`, one picks the width that a kernel works in.
_FULL = Bits(WORDS // 4)
narrow, medium, wide = _empty_set(Bits(1)), _empty_set(Bits(2)), _empty_set(_FULL)


@intrinsic
def words_in(_, like):
    """A set's width, as a constant over which loops unroll."""
    return types.int64(like), lambda *_: _I64(4 * like.blocks)


def _pointer(context, builder, array_type, array, offset, vector):
    """A pointer to a vector that starts `offset` elements into a contiguous array."""
    assert array_type.layout == "C"
    parts = context.make_array(array_type)(context, builder, array)
    if context.enable_boundscheck:
        length = context.get_abi_sizeof(vector) * 8 // array_type.dtype.bitwidth
        for index in (offset, builder.add(offset, _I64(length - 1))):
            cgutils.do_boundscheck(context, builder, index, parts.nitems)
    return builder.bitcast(builder.gep(parts.data, [offset]), vector.as_pointer())


def _row(context, builder, signature, args, bits, skip=None):
    """Pointers to the blocks of `args[0][args[1], skip:]`."""
    rows = signature.args[0]
    assert rows.dtype == types.uint64
    assert rows.shape[1] >= (4 * bits.blocks if skip is None else 2 * WORDS)
    start = builder.mul(args[1], _I64(rows.shape[1]))
    start = start if skip is None else builder.add(start, skip)
    starts = [builder.add(start, _I64(4 * block)) for block in range(bits.blocks)]
    return [_pointer(context, builder, rows, args[0], at, _BLOCK) for at in starts]


def _call(builder, name, result, *args):
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def _splat(builder, value, vector):
    first = builder.insert_element(vector(None), value, _I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_I32, vector.count)(None))


def _load_row(context, builder, signature, args):
    pointers = _row(context, builder, signature, args, signature.return_type)
    return cgutils.pack_array(builder, [builder.load(pointer, align=8) for pointer in pointers])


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
        word = builder.lshr(args[2], _I64(6))
        low, high = (
            [builder.load(p, align=8) for p in _row(context, builder, signature, args, like, skip)]
            for skip in (word, builder.add(word, _I64(1)))
        )
        distance = _splat(builder, builder.and_(args[2], _I64(63)), _BLOCK)
        blocks = [
            _call(builder, "llvm.fshr.v4i64", _BLOCK, *pair, distance)
            for pair in zip(high, low, strict=True)
        ]
        return cgutils.pack_array(builder, blocks)

    return like(rows, types.int64, types.int64, like), generate


@intrinsic
def count(_, bits):
    """The number of cells in a set, or of bits in an integer."""

    def generate(context, builder, signature, args):
        if not isinstance(bits, Bits):
            return builder.ctpop(args[0])
        # Counted by byte, the blocks can be added up before the costly horizontal sum.
        octets = ir.VectorType(_I8, 32)
        counts = [
            _call(builder, "llvm.ctpop.v32i8", octets, builder.bitcast(block, octets))
            for block in cgutils.unpack_tuple(builder, args[0])
        ]
        total = builder.zext(functools.reduce(builder.add, counts), ir.VectorType(_I64, 32))
        return _call(builder, "llvm.vector.reduce.add.v32i64", _I64, total)

    return types.int64(bits if isinstance(bits, Bits) else types.uint64), generate


@intrinsic
def lowest_bit(_, word):
    """The number of an integer's lowest set bit, or 64."""
    return types.int64(types.uint64), lambda _, b, __, args: b.cttz(args[0], cgutils.false_bit)


@intrinsic
def transpose(_, rows, first_row, word, tile):
    """tile[j, i] = byte j of `rows[first_row + i, word:]`, for i and j below 16."""

    def generate(context, builder, signature, args):
        def pointer(i):
            start = builder.mul(builder.add(args[1], _I64(i)), _I64(rows.shape[1]))
            return _pointer(context, builder, rows, args[0], builder.add(start, args[2]), _TILE_ROW)

        half = TILE // 2
        zips = [
            ir.VectorType(_I32, TILE)([start + k // 2 + k % 2 * TILE for k in range(TILE)])
            for start in (0, half)
        ]
        lines = [builder.load(pointer(i), align=1) for i in range(TILE)]
        for _ in range(4):  # four perfect shuffles of 16 x 16 entries transpose them
            pairs = zip(lines[:half], lines[half:], strict=True)
            lines = [builder.shuffle_vector(a, b, mask) for a, b in pairs for mask in zips]
        for j, line in enumerate(lines):
            target = _pointer(context, builder, tile, args[3], _I64(j * TILE), _TILE_ROW)
            builder.store(line, target, align=1)

    return types.void(rows, types.int64, types.int64, tile), generate


@intrinsic
def spread(_, tile, row, out, start, stride):
    """out[start + b * stride + i] = bit b of tile[row, i], for b below 8 and i below 16."""

    def generate(context, builder, signature, args):
        source = builder.mul(args[1], _I64(TILE))
        line = builder.load(_pointer(context, builder, tile, args[0], source, _TILE_ROW), align=1)
        for bit in range(8):
            at = builder.add(args[3], builder.mul(args[4], _I64(bit)))
            value = builder.and_(builder.lshr(line, _TILE_ROW(bit)), _TILE_ROW(1))
            builder.store(value, _pointer(context, builder, out, args[2], at, _TILE_ROW), align=1)

    return types.void(tile, types.int64, out, types.int64, types.int64), generate


@intrinsic
def copy_bytes(_, target, source, past_cache):
    """Fill a contiguous array of bytes from the start of another.

    With `past_cache`, whole cache lines go straight to memory, so that they neither are read first
    nor evict anything. Call `publish` before another thread looks at them.
    """
    assert target.layout == source.layout == "C"

    def generate(context, builder, signature, args):
        to, origin = (
            context.make_array(signature.args[k])(context, builder, args[k]) for k in (0, 1)
        )
        if context.enable_boundscheck:
            cgutils.do_boundscheck(context, builder, builder.sub(to.nitems, _I64(1)), origin.nitems)
        head = builder.and_(builder.neg(builder.ptrtoint(to.data, _I64)), _I64(_LINE - 1))
        streams = builder.and_(args[2], builder.icmp_signed("<", head, to.nitems))
        head = builder.select(streams, head, to.nitems)
        tail = builder.sub(to.nitems, builder.urem(builder.sub(to.nitems, head), _I64(_LINE)))
        cgutils.raw_memcpy(builder, to.data, origin.data, head, 1)
        line = ir.VectorType(_I8, _LINE).as_pointer()
        with cgutils.for_range_slice(builder, head, tail, _I64(_LINE)) as (at, _):
            ends = [builder.bitcast(builder.gep(a.data, [at]), line) for a in (to, origin)]
            written = builder.store(builder.load(ends[1], align=1), ends[0], align=_LINE)
            written.set_metadata("nontemporal", builder.module.add_metadata([_I32(1)]))
        rests = [builder.gep(array.data, [tail]) for array in (to, origin)]
        cgutils.raw_memcpy(builder, *rests, builder.sub(to.nitems, tail), 1)

    return types.void(target, source, types.boolean), generate


@intrinsic
def publish(_):
    """Wait until every store so far can be seen by other threads."""

    def generate(context, builder, signature, args):
        builder.fence("seq_cst")

    return types.void(), generate


@intrinsic
def prefetch(_, state):
    """Start loading a state, all but its log, into the cache."""

    def generate(context, builder, signature, args):
        start = builder.bitcast(args[0], _I8.as_pointer())
        for offset in range(0, state.offset("log"), _LINE):
            address = builder.gep(start, [_I64(offset)])
            _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _I32(1), _I32(3), _I32(1))

    return types.void(state), generate


@intrinsic
def copy_record(_, target, source):
    assert target == source

    def generate(context, builder, signature, args):
        cgutils.raw_memcpy(builder, args[0], args[1], _I64(target.size), 1)

    return types.void(target, source), generate


@intrinsic
def add_row(_, target, target_row, source, source_row):
    """target[target_row] += source[source_row], for float32 rows of LANES entries."""
    assert target.dtype == source.dtype == types.float32

    def generate(context, builder, signature, args):
        lanes = ir.VectorType(ir.FloatType(), LANES)
        to, origin = (
            _pointer(context, builder, kind, array, builder.mul(row, _I64(LANES)), lanes)
            for kind, array, row in ((target, *args[:2]), (source, *args[2:]))
        )
        total = builder.fadd(builder.load(to, align=4), builder.load(origin, align=4))
        builder.store(total, to, align=4)

    return types.void(target, types.int64, source, types.int64), generate


class Floats(types.Type):
    """CHANNELS float32 values in registers, for the sample network's kernels."""

    llvm = ir.VectorType(ir.FloatType(), CHANNELS)


register_model(Floats)(_VectorModel)
_FLOATS = Floats("Floats")


@intrinsic
def load_floats(_, array, start):
    assert array.dtype == types.float32

    def generate(context, builder, signature, args):
        return builder.load(_pointer(context, builder, array, *args, Floats.llvm), align=4)

    return _FLOATS(array, types.int64), generate


@intrinsic
def store_floats(_, array, start, floats):
    assert array.dtype == types.float32

    def generate(context, builder, signature, args):
        builder.store(args[2], _pointer(context, builder, array, *args[:2], Floats.llvm), align=4)

    return types.void(array, types.int64, _FLOATS), generate


@intrinsic
def repeat(_, value):
    return _FLOATS(types.float32), lambda _, b, __, args: _splat(b, args[0], Floats.llvm)


@intrinsic
def multiply_add(_, a, b, c):
    def generate(context, builder, signature, args):
        return _call(builder, f"llvm.fmuladd.v{CHANNELS}f32", Floats.llvm, *args)

    return _FLOATS(a, b, c), generate


@intrinsic
def where_differs(_, a, b, floats):
    """`floats` where a differs from b, and zero elsewhere."""

    def generate(context, builder, signature, args):
        return builder.select(builder.fcmp_unordered("!=", *args[:2]), args[2], Floats.llvm(None))

    return _FLOATS(a, b, floats), generate


@intrinsic
def relu(_, floats):
    def generate(context, builder, signature, args):
        zero = Floats.llvm(None)
        return builder.select(builder.fcmp_ordered("<", args[0], zero), zero, args[0])

    return _FLOATS(floats), generate


def on_stack(dtype):
    """A function that gives a kernel an uninitialised record, which lives until it returns."""
    record = from_dtype(dtype)

    def generate(context, builder, signature, args):
        with builder.goto_entry_block():
            builder.position_at_start(builder.block)
            memory = builder.alloca(context.get_data_type(record))
        memory.align = 64
        return memory

    return intrinsic(lambda _: (record(), generate))
