"""Vectors of float32 values in registers, which Numba lacks."""

import functools
import operator

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")

LANES = 16 if "+avx512f" in _FEATURES else 8
"""float32 values in one vector."""
STRIP, WIDEST = (7, 3) if LANES == 16 else (5, 2)
"""Vectors in a strip, and the most strips in a tile, which with its operands fills the registers.

A tile's sums hide a multiply-add's latency, and each value that is loaded serves several of them.
"""

_FLOAT, _I32, _I64 = ir.FloatType(), ir.IntType(32), ir.IntType(64)
_VECTOR = ir.VectorType(_FLOAT, LANES)


class Floats(types.Type):
    """One vector of float32 values, a strip of them, or a tile: one strip after the other.

    `+`, `-` and `*` work lane by lane, and repeat the shorter operand along the longer.
    """

    def __init__(self, vectors):
        self.vectors = vectors
        self.llvm = ir.ArrayType(_VECTOR, vectors)
        super().__init__(f"Floats({vectors})")


@register_model(Floats)
class _InRegisters(models.PrimitiveModel):
    def __init__(self, manager, kind):
        super().__init__(manager, kind, kind.llvm)


_ONE, _STRIP, _SQUARE = Floats(1), Floats(STRIP), Floats(9)


def _by_vector(builder, operation, *args):
    operands = [cgutils.unpack_tuple(builder, arg) for arg in args]
    longest = max(map(len, operands))
    aligned = zip(*(vectors * (longest // len(vectors)) for vectors in operands), strict=True)
    return cgutils.pack_array(builder, [operation(*vectors) for vectors in aligned])


def _define_arithmetic(function, instruction):
    @type_callable(function)
    def typing(_):
        def binary(a, b):
            both = isinstance(a, Floats) and isinstance(b, Floats)
            return Floats(max(a.vectors, b.vectors)) if both else None

        return binary

    @lower_builtin(function, Floats, Floats)
    def generate(context, builder, signature, args):
        fusing = functools.partial(getattr(builder, instruction), flags=["contract"])
        return _by_vector(builder, fusing, *args)


_define_arithmetic(operator.add, "fadd")
_define_arithmetic(operator.iadd, "fadd")
_define_arithmetic(operator.sub, "fsub")
_define_arithmetic(operator.mul, "fmul")


def _float_pointers(context, builder, signature, args, kind, floats, stride):
    """Pointers to `args[0][args[1] + k * stride]`, one for each vector of `floats`."""
    array = signature.args[0]
    assert (array.dtype, array.layout) == (types.float32, "C")
    starts = [builder.add(args[1], builder.mul(stride, _I64(k))) for k in range(floats.vectors)]
    parts = context.make_array(array)(context, builder, args[0])
    for start in starts if context.enable_boundscheck else ():
        for index in (start, builder.add(start, _I64(getattr(kind, "count", 1) - 1))):
            cgutils.do_boundscheck(context, builder, index, parts.nitems)
    return [builder.bitcast(builder.gep(parts.data, [s]), kind.as_pointer()) for s in starts]


def _splat(builder, value):
    first = builder.insert_element(_VECTOR(None), value, _I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_I32, LANES)(None))


def _load_floats(context, builder, signature, args):
    floats = signature.return_type
    pointers = _float_pointers(context, builder, signature, args, _VECTOR, floats, args[-1])
    return cgutils.pack_array(builder, [builder.load(pointer, align=4) for pointer in pointers])


def _store_floats(context, builder, signature, args):
    floats = signature.args[-1]
    pointers = _float_pointers(context, builder, signature, args, _VECTOR, floats, args[-2])
    for k, pointer in enumerate(pointers):
        builder.store(builder.extract_value(args[-1], k), pointer, align=4)


@intrinsic
def load_vector(_, array, start):
    return _ONE(array, types.int64), _load_floats


@intrinsic
def store_vector(_, array, start, vector):
    return types.void(array, types.int64, _ONE), _store_floats


@intrinsic
def load_strip(_, array, start, stride):
    """The vectors at `start`, `start + stride` and so on."""
    return _STRIP(array, types.int64, types.int64), _load_floats


@intrinsic
def store_strip(_, array, start, stride, strip):
    return types.void(array, types.int64, types.int64, strip), _store_floats


def _tile_pointers(context, builder, signature, args, tile):
    pointers = []
    for vector in range(tile.vectors // STRIP):
        first = args[0], builder.add(args[1], _I64(vector * LANES))
        pointers += _float_pointers(context, builder, signature, first, _VECTOR, _STRIP, args[2])
    return pointers


@intrinsic
def load_tile(_, array, start, stride, group):
    """The strips at `start`, `start + LANES` and so on: as many as the tuple `group` is long."""

    def generate(context, builder, signature, args):
        pointers = _tile_pointers(context, builder, signature, args, signature.return_type)
        return cgutils.pack_array(builder, [builder.load(pointer, align=4) for pointer in pointers])

    return Floats(STRIP * len(group))(array, types.int64, types.int64, group), generate


@intrinsic
def store_tile(_, array, start, stride, tile):
    def generate(context, builder, signature, args):
        for k, pointer in enumerate(_tile_pointers(context, builder, signature, args, tile)):
            builder.store(builder.extract_value(args[3], k), pointer, align=4)

    return types.void(array, types.int64, types.int64, tile), generate


@intrinsic
def load_square(_, array, start, down, right):
    """The three by three vectors from `start` on, with those strides."""

    def generate(context, builder, signature, args):
        vectors = []
        for row in range(3):
            first = args[0], builder.add(args[1], builder.mul(args[2], _I64(row)))
            line = _float_pointers(context, builder, signature, first, _VECTOR, Floats(3), args[3])
            vectors += [builder.load(pointer, align=4) for pointer in line]
        return cgutils.pack_array(builder, vectors)

    return _SQUARE(array, types.int64, types.int64, types.int64), generate


@intrinsic
def group_of(_, vectors):
    """A tuple as long as the widest tile that fits in the registers and divides these `vectors`."""
    count = max(n for n in range(1, WIDEST + 1) if len(vectors) % n == 0)
    group = types.UniTuple(types.int64, count)
    return group(vectors), lambda context, builder, *_: context.get_constant_null(group)


@intrinsic
def sum_lanes(_, vector):
    def generate(context, builder, signature, args):
        name, lanes = f"llvm.vector.reduce.fadd.v{LANES}f32", builder.extract_value(args[0], 0)
        kind = ir.FunctionType(_FLOAT, [_FLOAT, _VECTOR])
        add_up = cgutils.get_or_insert_function(builder.module, kind, name)
        total = builder.call(add_up, [_FLOAT(-0.0), lanes])
        total.fastmath.add("reassoc")
        return total

    return types.float32(_ONE), generate


@intrinsic
def repeat(_, value):
    """A vector with this value in every lane."""

    def generate(context, builder, signature, args):
        return cgutils.pack_array(builder, [_splat(builder, args[0])])

    return _ONE(types.float32), generate


@intrinsic
def repeat_each(_, array, start, stride):
    """A strip whose k-th vector repeats `array[start + k * stride]`."""

    def generate(context, builder, signature, args):
        pointers = _float_pointers(context, builder, signature, args, _FLOAT, _STRIP, args[2])
        vectors = [_splat(builder, builder.load(pointer)) for pointer in pointers]
        return cgutils.pack_array(builder, vectors)

    return _STRIP(array, types.int64, types.int64), generate


@intrinsic
def if_positive(_, test, then, otherwise):
    """Lane by lane, `then` where `test` is above zero and `otherwise` elsewhere."""

    def generate(context, builder, signature, args):
        def choose(test, then, otherwise):
            return builder.select(builder.fcmp_ordered(">", test, _VECTOR(None)), then, otherwise)

        return _by_vector(builder, choose, *args)

    return test(test, then, otherwise), generate
