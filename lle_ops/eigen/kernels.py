"""A sparse product with sixteen vectors at once, at the price of one.

A row of sixteen float32 values is one cache line and one or two SIMD registers. Numba's vectoriser
does not keep such a sum in registers across a loop, so that loop is spelt out in LLVM's terms.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from anlle.lle_ops.blocks.compiled import compiled
from anlle.lle_ops.blocks.rows import Array

LANES = 16
_CACHE_LINE = 64


def panel(n_rows: int, dtype: np.dtype[Any]) -> Array:
    """Zeros of shape (n_rows, LANES), each row starting on a cache line."""
    flat = np.zeros((n_rows + 1) * LANES, dtype)
    start = -flat.ctypes.data % _CACHE_LINE // flat.itemsize
    return flat[start : start + n_rows * LANES].reshape(n_rows, LANES)


@intrinsic
def _weighted_sum(
    typing: Any, data: Any, indices: Any, start: Any, stop: Any, rows: Any, out: Any
) -> Any:
    """out[:] = Σ data[e] · rows[indices[e]] for e in range(start, stop); `rows` is a panel."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        weights, columns, table, result = (
            context.make_array(signature.args[i])(context, builder, values[i]).data
            for i in (0, 1, 4, 5)
        )
        vector, int32 = ir.VectorType(weights.type.pointee, LANES), ir.IntType(32)
        zeros, first_lane = (
            ir.Constant(vector, None),
            ir.Constant(ir.VectorType(int32, LANES), None),
        )
        table = builder.bitcast(table, vector.as_pointer())
        total = cgutils.alloca_once(builder, vector)
        builder.store(zeros, total)
        with cgutils.for_range(builder, values[3], start=values[2]) as loop:
            weight = builder.load(builder.gep(weights, [loop.index]))
            column = builder.load(builder.gep(columns, [loop.index]))
            lanes = builder.insert_element(zeros, weight, int32(0))
            lanes = builder.shuffle_vector(lanes, zeros, first_lane)
            row = builder.load(builder.gep(table, [column]), align=4)
            builder.store(builder.fadd(builder.load(total), builder.fmul(lanes, row)), total)
        builder.store(builder.load(total), builder.bitcast(result, vector.as_pointer()), align=4)
        return context.get_dummy_value()

    return types.void(data, indices, start, stop, rows, out), generate


@compiled()
def multiply(indptr: Array, indices: Array, data: Array, source: Array, out: Array) -> None:
    """out = matrix @ source, for panels."""
    for i in range(len(out)):
        _weighted_sum(data, indices, indptr[i], indptr[i + 1], source, out[i])  # type: ignore[call-arg]


@compiled(fastmath={"contract"})
def relax(
    current: Array, previous: Array, target: Array, product: Array, momentum: float, step: float
) -> None:
    """One step of Chebyshev iteration on panels, written over `previous`."""
    current, previous = current.ravel(), previous.ravel()
    target, product = target.ravel(), product.ravel()
    for i in range(len(current)):
        ahead = current[i] + step * (target[i] - product[i])
        previous[i] += momentum * (ahead - previous[i])
