"""Asking the processor for memory before a loop needs it."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LINE = 16
"""Values of four bytes in a cache line."""


@intrinsic
def prefetch(_: Any, array: Any, flat_index: Any) -> Any:
    """Start loading the cache line at `flat_index` of a contiguous array. Only for kernels."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        # For reading, into every level of the cache, as data.
        builder.call(function, [address, word(0), word(3), word(1)])

    return types.void(array, types.intp), generate
