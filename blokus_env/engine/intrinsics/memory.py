"""Records on the stack, copies, and control of the cache."""

from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.extending import intrinsic

from blokus_env.engine.intrinsics.codegen import I8, I32, I64, call

_LINE = 64  # bytes in a cache line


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
            cgutils.do_boundscheck(context, builder, builder.sub(to.nitems, I64(1)), origin.nitems)
        head = builder.and_(builder.neg(builder.ptrtoint(to.data, I64)), I64(_LINE - 1))
        streams = builder.and_(args[2], builder.icmp_signed("<", head, to.nitems))
        head = builder.select(streams, head, to.nitems)
        tail = builder.sub(to.nitems, builder.urem(builder.sub(to.nitems, head), I64(_LINE)))
        cgutils.raw_memcpy(builder, to.data, origin.data, head, 1)
        line = ir.VectorType(I8, _LINE).as_pointer()
        with cgutils.for_range_slice(builder, head, tail, I64(_LINE)) as (at, _):
            ends = [builder.bitcast(builder.gep(a.data, [at]), line) for a in (to, origin)]
            written = builder.store(builder.load(ends[1], align=1), ends[0], align=_LINE)
            written.set_metadata("nontemporal", builder.module.add_metadata([I32(1)]))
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
        start = builder.bitcast(args[0], I8.as_pointer())
        for offset in range(0, state.offset("log"), _LINE):
            address = builder.gep(start, [I64(offset)])
            call(builder, "llvm.prefetch.p0", ir.VoidType(), address, I32(1), I32(3), I32(1))

    return types.void(state), generate


@intrinsic
def copy_record(_, target, source):
    assert target == source

    def generate(context, builder, signature, args):
        cgutils.raw_memcpy(builder, args[0], args[1], I64(target.size), 1)

    return types.void(target, source), generate
