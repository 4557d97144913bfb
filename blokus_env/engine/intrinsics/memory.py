"""Records on the stack, copies, and control of the cache."""

from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.extending import intrinsic

from blokus_env.engine.intrinsics.codegen import I8, I32, I64, call

LINE = 64  # bytes in a cache line


def on_stack(dtype):
    """A function that gives a kernel an uninitialised record, which lives until it returns.

    Args:
        dtype: The record's structured NumPy type. It should be small, since it goes on the stack.
    """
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
        head = builder.and_(builder.neg(builder.ptrtoint(to.data, I64)), I64(LINE - 1))
        streams = builder.and_(args[2], builder.icmp_signed("<", head, to.nitems))
        head = builder.select(streams, head, to.nitems)
        tail = builder.sub(to.nitems, builder.urem(builder.sub(to.nitems, head), I64(LINE)))
        cgutils.raw_memcpy(builder, to.data, origin.data, head, 1)
        line = ir.VectorType(I8, LINE).as_pointer()
        with cgutils.for_range_slice(builder, head, tail, I64(LINE)) as (at, _):
            ends = [builder.bitcast(builder.gep(a.data, [at]), line) for a in (to, origin)]
            written = builder.store(builder.load(ends[1], align=1), ends[0], align=LINE)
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
def claim(_, counter):
    """Add one to `counter`, an int64 array of shape (1,), and return what it was.

    No two threads get the same number, so they can share out work as each becomes free.
    """

    def generate(context, builder, signature, args):
        data = context.make_array(counter)(context, builder, args[0]).data
        return builder.atomic_rmw("add", data, I64(1), "seq_cst")

    return types.int64(counter), generate


def _prefetch_line(builder, pointer, offset):
    address = builder.gep(builder.bitcast(pointer, I8.as_pointer()), [offset])
    call(builder, "llvm.prefetch.p0", ir.VoidType(), address, I32(1), I32(3), I32(1))


def prefetcher(start, stop):
    """A function that starts loading these bytes of a record into the cache."""

    def generate(context, builder, signature, args):
        for offset in range(start, stop, LINE):
            _prefetch_line(builder, args[0], I64(offset))

    return intrinsic(lambda _, record: (types.void(record), generate))


@intrinsic
def prefetch_entry(_, array, index):
    """Start loading an entry of the flattened array. Nothing is read, so any index will do."""

    def generate(context, builder, signature, args):
        parts = context.make_array(array)(context, builder, args[0])
        _prefetch_line(builder, parts.data, builder.mul(args[1], parts.itemsize))

    return types.void(array, types.int64), generate


@intrinsic
def copy_record(_, target, source):
    assert target == source

    def generate(context, builder, signature, args):
        cgutils.raw_memcpy(builder, args[0], args[1], I64(target.size), 1)

    return types.void(target, source), generate
