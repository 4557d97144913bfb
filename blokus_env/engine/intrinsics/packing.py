"""From bits to lists with AVX-512, which packs the chosen lanes of a vector in one instruction.

LLVM's stand-ins for other processors branch on every lane, so callers check `CAN_PACK`.
"""

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from blokus_env.engine.intrinsics.codegen import I8, I32, I64, call, has_feature, pointer_to, splat

CAN_PACK = has_feature("avx512vbmi2")
_BYTES, _ENTRIES = ir.VectorType(I8, 64), ir.VectorType(I32, 16)


def _flags(builder, bits, lanes):
    low = builder.trunc(bits, ir.IntType(lanes)) if lanes < 64 else bits
    return builder.bitcast(low, ir.VectorType(ir.IntType(1), lanes))


def _name(vector):
    return f"v{vector.count}i{vector.element.width}"


def _pack(builder, values, flags):
    name = f"llvm.x86.avx512.mask.compress.{_name(values.type)}"
    return call(builder, name, values.type, values, values, flags)


def _store_where(context, builder, array_type, array, start, values, bits):
    """Store the lanes whose bits are set. Nothing else is touched, so only they must fit."""
    last = builder.sub(I64(63), builder.ctlz(bits, cgutils.false_bit))
    element = values.type.element
    # Only for its bounds check.
    pointer_to(context, builder, array_type, array, builder.add(start, last), element)
    pointer = pointer_to(context, builder, array_type, array, start, element)
    target = builder.bitcast(pointer, values.type.as_pointer())
    flags = _flags(builder, bits, values.type.count)
    name = f"llvm.masked.store.{_name(values.type)}.p0"
    call(builder, name, ir.VoidType(), values, target, I32(1), flags)


@intrinsic
def pack_words(_, words, firsts, at, bits, first):
    """Append a set's words that are not zero, and `first` plus the number of each one's bit 0.

    Returns the new end. Up to eight entries beyond it are overwritten.
    """

    def generate(context, builder, signature, args):
        end = args[2]
        for k, block in enumerate(cgutils.unpack_tuple(builder, args[3])):
            kind = block.type
            used = builder.icmp_unsigned("!=", block, kind(None))
            steps = kind([64 * (8 * k + word) for word in range(kind.count)])
            numbers = builder.add(splat(builder, args[4], kind), steps)
            for array, values in enumerate((block, numbers)):
                target = pointer_to(context, builder, signature.args[array], args[array], end, kind)
                builder.store(_pack(builder, values, used), target, align=8)
            added = builder.zext(builder.bitcast(used, ir.IntType(kind.count)), I64)
            end = builder.add(end, builder.ctpop(added))
        return end

    return types.uint64(words, firsts, types.uint64, bits, types.int64), generate


@intrinsic
def list_bits(_, out, at, word, first):
    """Write `first` plus the number of each set bit to `out[at:]`. The word is not zero.

    Returns whether it did, which takes a contiguous int32 array: a user's kernel may have another.
    """
    returns = types.boolean(out, types.uint64, types.uint64, types.int64)
    if out.dtype != types.int32 or out.layout != "C":
        return returns, lambda *_: cgutils.false_bit

    def generate(context, builder, signature, args):
        numbers = _pack(builder, _BYTES(list(range(64))), _flags(builder, args[2], 64))
        firsts = splat(builder, builder.trunc(args[3], I32), _ENTRIES)
        wanted = builder.lshr(I64(-1), builder.sub(I64(64), builder.ctpop(args[2])))

        def write_from(lane):
            lanes = _ENTRIES(list(range(lane, lane + _ENTRIES.count)))
            part = builder.zext(builder.shuffle_vector(numbers, numbers, lanes), _ENTRIES)
            start, rest = builder.add(args[1], I64(lane)), builder.lshr(wanted, I64(lane))
            _store_where(context, builder, out, args[0], start, builder.add(part, firsts), rest)
            if (following := lane + _ENTRIES.count) < 64:
                more = builder.icmp_unsigned("!=", builder.lshr(wanted, I64(following)), I64(0))
                with builder.if_then(more, likely=False):
                    write_from(following)

        write_from(0)
        return cgutils.true_bit

    return returns, generate


@intrinsic
def mark_bits(_, mask, word, first):
    """Set `mask[first + k]` for each set bit k. The word is not zero."""
    assert mask.dtype == types.int8

    def generate(context, builder, signature, args):
        _store_where(context, builder, mask, args[0], args[2], _BYTES(1), args[1])

    return types.void(mask, types.uint64, types.int64), generate
