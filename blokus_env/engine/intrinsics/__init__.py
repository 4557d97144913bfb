"""What kernels need and Numba lacks, written in LLVM's own terms.

The vector types are generic, so LLVM lowers them to whatever the processor has. Row widths are
checked when a kernel is compiled, and with NUMBA_BOUNDSCHECK so are indices.
"""
