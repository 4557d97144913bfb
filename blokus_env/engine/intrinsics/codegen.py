"""The pieces of LLVM code that the intrinsics share."""

from llvmlite import ir
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import models

I8, I32, I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)


def has_feature(name):
    """Whether kernels are compiled for a processor with this x86 extension."""
    return f"+{name}" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")


class VectorModel(models.PrimitiveModel):
    """For a Numba type whose values are its `llvm` attribute, held in registers."""

    def __init__(self, manager, kind):
        super().__init__(manager, kind, kind.llvm)


def pointer_to(context, builder, array_type, array, offset, vector):
    """A pointer to a vector that starts `offset` elements into a contiguous array."""
    assert array_type.layout == "C"
    parts = context.make_array(array_type)(context, builder, array)
    if context.enable_boundscheck:
        length = context.get_abi_sizeof(vector) * 8 // array_type.dtype.bitwidth
        for index in (offset, builder.add(offset, I64(length - 1))):
            cgutils.do_boundscheck(context, builder, index, parts.nitems)
    return builder.bitcast(builder.gep(parts.data, [offset]), vector.as_pointer())


def call(builder, name, result, *args):
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def splat(builder, value, vector):
    first = builder.insert_element(vector(None), value, I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(I32, vector.count)(None))
