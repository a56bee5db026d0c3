"""The inner loop of every search: one query against a block of points held band by band."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic
from numpy.typing import NDArray

from codebook.compute import kernel

LANES = 128
"""Points in a block. A block of 58 bands fits the first-level cache."""

FAR = np.float32(1e30)


@intrinsic
def _compare(_: Any, query: Any, block: Any, own: Any, weights: Any, limit: Any, cost: Any) -> Any:
    """Set `cost[:] = ((block - query[:, None]) ** 2).sum(0) / (own + weights)`, in float32.

    Returns `cost < limit` as two words of bits. The block is one wide vector, so that the sums stay
    in registers; LLVM does not find that in plain loops.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide, lane, word = ir.VectorType(ir.FloatType(), LANES), ir.IntType(32), ir.IntType(64)

        def array(position: int) -> Any:
            return context.make_array(signature.args[position])(
                context, builder, arguments[position]
            )

        def vectors(position: int) -> Any:
            return builder.bitcast(array(position).data, wide.as_pointer())

        def repeat(value: Any) -> Any:
            first = builder.insert_element(wide(None), value, lane(0))
            return builder.shuffle_vector(first, first, ir.VectorType(lane, LANES)(None))

        query, rows = array(0), vectors(1)
        total = cgutils.alloca_once_value(builder, wide(None))
        with cgutils.for_range(builder, query.nitems) as band:
            level = repeat(builder.load(builder.gep(query.data, [band.index])))
            gap = builder.fsub(level, builder.load(builder.gep(rows, [band.index]), align=4))
            square = builder.fmul(gap, gap, flags=["contract"])
            builder.store(builder.fadd(builder.load(total), square, flags=["contract"]), total)
        weight = builder.fadd(repeat(arguments[2]), builder.load(vectors(3), align=4))
        result = builder.fdiv(builder.load(total), weight)
        builder.store(result, vectors(5), align=4)
        below = builder.fcmp_ordered("<", result, repeat(arguments[4]))
        bits = builder.bitcast(below, ir.VectorType(word, 2))
        words = [builder.extract_element(bits, lane(half)) for half in range(2)]
        return context.make_tuple(builder, signature.return_type, words)

    return types.UniTuple(types.int64, 2)(query, block, own, weights, limit, cost), generate


@kernel
def scan_cells(
    queries: NDArray[np.float32],
    query_weights: NDArray[np.float32],
    visitors: NDArray[np.intp],
    first_visitor: NDArray[np.intp],
    blocks: NDArray[np.float32],
    weights: NDArray[np.float32],
    members: NDArray[np.int32],
    first_block: NDArray[np.intp],
    best: NDArray[np.int32],
    best_cost: NDArray[np.float32],
) -> None:
    """Offer the points of each cell to the sorted lists `best` of the queries that visit it.

    The cost of a pair is its squared distance over the sum of its two weights.
    """
    cost = np.empty(LANES, np.float32)
    last = best.shape[1] - 1
    for cell in range(len(first_block) - 1):
        for block in range(first_block[cell], first_block[cell + 1]):
            for visit in range(first_visitor[cell], first_visitor[cell + 1]):
                query = visitors[visit]
                worst = best_cost[query, last]
                better: tuple[int, int] = _compare(  # type: ignore[call-arg]
                    queries[query], blocks[block], query_weights[query], weights[block], worst, cost
                )
                for word in range(2):
                    mask = better[word]
                    while mask:
                        lane = 64 * word + trailing_zeros(mask)
                        mask &= mask - 1
                        if cost[lane] < best_cost[query, last]:
                            place = last
                            while place > 0 and best_cost[query, place - 1] > cost[lane]:
                                best_cost[query, place] = best_cost[query, place - 1]
                                best[query, place] = best[query, place - 1]
                                place -= 1
                            best_cost[query, place], best[query, place] = (
                                cost[lane],
                                members[block, lane],
                            )
