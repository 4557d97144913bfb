"""From bits to lists and bytes with AVX-512, which packs a vector's chosen lanes in one step.

LLVM's stand-ins for other processors branch on every lane, so callers check `CAN_PACK`.
"""

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from blokus_env.engine.intrinsics.codegen import I8, I32, I64, call, has_feature, pointer_to, splat
from blokus_env.engine.layout import TILE

CAN_PACK = has_feature("avx512vbmi2")
_BYTES, _ENTRIES = ir.VectorType(I8, 64), ir.VectorType(I32, 16)
_LINE, _EIGHT_ENTRIES = ir.VectorType(I64, 2), ir.VectorType(I32, 8)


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


def _list_flags(context, builder, out_type, out, at, word, firsts, step):
    """Write `firsts[j // 8] + step * (j % 8)` for each set bit j of a word that is not zero."""
    places = _pack(builder, _BYTES(list(range(64))), _flags(builder, word, 64))
    wanted = builder.lshr(I64(-1), builder.sub(I64(64), builder.ctpop(word)))
    firsts = builder.shuffle_vector(firsts, firsts, _ENTRIES(list(range(8)) * 2))

    def write_from(lane):
        lanes = _ENTRIES(list(range(lane, lane + _ENTRIES.count)))
        part = builder.zext(builder.shuffle_vector(places, places, lanes), _ENTRIES)
        name, groups = "llvm.x86.avx512.permvar.si.512", builder.lshr(part, _ENTRIES(3))
        steps = builder.mul(builder.and_(part, _ENTRIES(7)), _ENTRIES(step))
        values = builder.add(call(builder, name, _ENTRIES, firsts, groups), steps)
        start, rest = builder.add(at, I64(lane)), builder.lshr(wanted, I64(lane))
        _store_where(context, builder, out_type, out, start, values, rest)
        if (following := lane + _ENTRIES.count) < 64:
            more = builder.icmp_unsigned("!=", builder.lshr(wanted, I64(following)), I64(0))
            with builder.if_then(more, likely=False):
                write_from(following)

    write_from(0)
    return builder.add(at, builder.ctpop(word))


def _load(context, builder, signature, args, array, start, kind):
    pointer = pointer_to(context, builder, signature.args[array], args[array], start, kind)
    return builder.load(pointer, align=1)


@intrinsic
def pack_bytes(_, words, firsts, start, octets, octet_firsts, at):
    """Like `pack_words`, for the bytes of the eight words from `start`, of which one is not zero.

    Returns the new end. Up to 64 of `octets` beyond it are overwritten.
    """

    def generate(context, builder, signature, args):
        values = _load(context, builder, signature, args, 0, args[2], _BYTES)
        numbers = _load(context, builder, signature, args, 1, args[2], ir.VectorType(I64, 8))
        used = builder.icmp_unsigned("!=", values, _BYTES(None))
        target = pointer_to(context, builder, octets, args[3], args[5], _BYTES)
        builder.store(_pack(builder, values, used), target, align=1)
        word, numbers = builder.bitcast(used, I64), builder.trunc(numbers, _EIGHT_ENTRIES)
        return _list_flags(context, builder, octet_firsts, args[4], args[5], word, numbers, 8)

    return types.uint64(words, firsts, types.int64, octets, octet_firsts, types.uint64), generate


@intrinsic
def can_list_into(_, out):
    """Whether `list_bits` can, which takes contiguous int32: a user's kernel may have another."""
    suits = out.dtype == types.int32 and out.layout == "C"
    return types.boolean(out), lambda *_: cgutils.true_bit if suits else cgutils.false_bit


@intrinsic
def list_bits(_, octets, firsts, start, out, at):
    """Append each set bit's number plus its byte's first, for the eight bytes from `start`.

    One of them is not zero. Returns the new end.
    """

    def generate(context, builder, signature, args):
        if out.dtype != types.int32 or out.layout != "C":  # never run: see `can_list_into`
            return args[4]
        word = _load(context, builder, signature, args, 0, args[2], I64)
        numbers = _load(context, builder, signature, args, 1, args[2], _EIGHT_ENTRIES)
        return _list_flags(context, builder, out, args[3], args[4], word, numbers, 1)

    return types.uint64(octets, firsts, types.int64, out, types.uint64), generate


@intrinsic
def spread_packed(_, tile, row, out, start, stride):
    """`tiles.spread` for a stride of at most 16, four cells at a time. It overshoots by more."""

    def generate(context, builder, signature, args):
        line = _load(context, builder, signature, args, 0, builder.mul(args[1], I64(TILE)), _LINE)
        lines = builder.shuffle_vector(line, line, ir.VectorType(I32, 8)([0, 1] * 4))
        planes = builder.sub(builder.shl(I64(1), args[4]), I64(1))
        kept = _flags(builder, builder.mul(planes, I64(0x0001_0001_0001_0001)), 64)
        for first in 0, 4:
            bits = builder.lshr(lines, lines.type([first + k // 2 for k in range(8)]))
            cells = builder.and_(builder.bitcast(bits, _BYTES), _BYTES(1))
            at = builder.add(args[3], builder.mul(args[4], I64(first)))
            target = pointer_to(context, builder, out, args[2], at, _BYTES)
            builder.store(_pack(builder, cells, kept), target, align=1)

    return types.void(tile, types.int64, out, types.int64, types.int64), generate


@intrinsic
def mark_bits(_, mask, word, first):
    """Set `mask[first + k]` for each set bit k. The word is not zero."""
    assert mask.dtype == types.int8

    def generate(context, builder, signature, args):
        _store_where(context, builder, mask, args[0], args[2], _BYTES(1), args[1])

    return types.void(mask, types.uint64, types.int64), generate
