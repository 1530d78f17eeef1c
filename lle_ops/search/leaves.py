"""The inner loop of bounded search: one tile of queries against leaves of nearby points."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from anlle.lle_ops.blocks.compiled import compiled
from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.search.kernels import replace_largest
from anlle.lle_ops.search.sketch import CODE_LANES

# A tile's codes and a leaf's fit the processor's second cache together.
LEAF_ROWS = 256
_VARIANCE_ROWS = 128


def spatial_order(leading: Array) -> Array:
    """Rows in an order in which each `LEAF_ROWS` lie together: halved along their widest axis."""
    order, open_ = np.arange(len(leading)), [slice(0, len(leading))]
    while open_:
        span = open_.pop()
        if half := -(-(span.stop - span.start) // LEAF_ROWS) // 2 * LEAF_ROWS:
            own = order[span]
            axis = leading[own[:: len(own) // _VARIANCE_ROWS]].var(axis=0).argmax()
            order[span] = own[np.argpartition(leading[own, axis], half)]
            open_ += [slice(span.start, span.start + half), slice(span.start + half, span.stop)]
    return order


@compiled()
def rounding(length: int) -> float:
    """The share by which squared lengths shrink: over twice what float32 loses in the products."""
    return 3e-7 * (length + 5)


@compiled(fastmath={"reassoc", "contract"})
def search_leaves(
    queries: tuple[Array, Array],
    points: tuple[Array, Array, Array],
    heaps: tuple[Array, Array],
    box_axes: int,
) -> None:
    """Merge `points` (codes, short vectors, numbers) into the heaps of `queries` (codes, short).

    A heap holds squared distances between codes, and numbers. A pair is measured only if neither
    the leaf's box nor the two short vectors show it to lie beyond the heap's root. With empty
    codes, the short vectors' bound takes the distance's place.
    """
    (query_codes, query_short), (codes, short, numbers), (squared, listed) = queries, points, heaps
    (low, high, centres), lost = boxes(short, box_axes), rounding(short.shape[1])
    halves, code_lengths = _lengths(short) * np.float32((1 - lost) / 2), _code_lengths(codes)
    chosen, rows = np.empty((LEAF_ROWS, short.shape[1]), np.float32), np.empty(LEAF_ROWS, np.int64)
    words, pairs = np.zeros(LEAF_ROWS // 8, np.uint64), np.empty(LEAF_ROWS**2, np.float32)
    flags, gaps = words.view(np.uint8), np.empty(LEAF_ROWS, np.float32)
    for start in range(0, len(query_short), LEAF_ROWS):
        tile, tile_codes = (
            query_short[start : start + LEAF_ROWS],
            query_codes[start : start + LEAF_ROWS],
        )
        lengths, own_lengths = _lengths(tile) * (1 - lost), _code_lengths(tile_codes)
        leading, split = tile[:, :box_axes].T.copy(), _even_then_odd(tile_codes)
        # Near leaves first, so that the roots shrink early.
        for leaf in np.argsort(_lengths(centres - leading.sum(axis=1) / len(tile))):
            count, first = 0, leaf * LEAF_ROWS
            _gaps_to_box(leading, low[leaf], high[leaf], gaps)
            for i in range(len(tile)):
                if gaps[i] * (1 - lost) - lost * lengths[i] < squared[start + i, 0]:
                    for a in range(tile.shape[1]):
                        chosen[count, a] = tile[i, a]
                    rows[count], count = i, count + 1
            if not count:
                continue
            half, flags[:] = halves[first : first + LEAF_ROWS], 0
            products = pairs[: count * len(half)].reshape(count, len(half))
            np.dot(chosen[:count], short[first : first + LEAF_ROWS].T, products)
            for c in range(count):
                i, row, line = rows[c], start + rows[c], products[c]
                least = (lengths[i] - squared[row, 0]) / 2
                rounded = np.float32(least - 1e-6 * abs(least))
                for j in range(len(line)):
                    flags[j] = line[j] - half[j] > rounded
                for word in range(len(words)):
                    pending = words[word]
                    while pending:
                        j = first + 8 * word + _trailing_zeros(pending) // 8  # type: ignore[call-arg]
                        pending &= pending - np.uint64(1)
                        if codes.shape[1]:
                            product = _code_product(split, i, codes, j)
                            distance = own_lengths[i] + code_lengths[j] - 2 * product
                        else:
                            distance = lengths[i] + 2.0 * halves[j] - 2.0 * line[j - first]
                        if distance < squared[row, 0]:
                            replace_largest(squared, listed, row, distance, numbers[j])


@compiled()
def boxes(short: Array, n_axes: int) -> tuple[Array, Array, Array]:
    """Two corners and the centre of each leaf, on the leading axes."""
    shape = (-(-len(short) // LEAF_ROWS), n_axes)
    low, high = np.full(shape, np.inf, np.float32), np.full(shape, -np.inf, np.float32)
    for j in range(len(short)):
        leaf = j // LEAF_ROWS
        for a in range(n_axes):
            low[leaf, a], high[leaf, a] = (
                min(low[leaf, a], short[j, a]),
                max(high[leaf, a], short[j, a]),
            )
    return low, high, (low + high) / 2


@compiled(fastmath={"nnan", "nsz"})
def _gaps_to_box(leading: Array, low: Array, high: Array, gaps: Array) -> None:
    """The squared distance from each column of `leading` to a box."""
    gaps[:] = 0
    for a in range(len(leading)):
        own, below, above = leading[a], low[a], high[a]
        for i in range(len(own)):
            outside = own[i] - min(max(own[i], below), above)
            gaps[i] += outside * outside


@compiled(fastmath={"reassoc", "contract"})
def _lengths(vectors: Array) -> Array:
    """Return each vector's squared length."""
    lengths = np.empty(len(vectors), np.float32)
    for i in range(len(vectors)):
        total = np.float32(0)
        for a in range(vectors.shape[1]):
            total += vectors[i, a] * vectors[i, a]
        lengths[i] = total
    return lengths


@compiled()
def _code_lengths(codes: Array) -> Array:
    """Return each code's squared length, which is an exact sum of integers."""
    lengths = np.empty(len(codes))
    for i in range(len(codes)):
        total = np.uint32(0)
        for f in range(codes.shape[1]):
            total = np.uint32(total + np.uint32(codes[i, f]) * np.uint32(codes[i, f]))
        lengths[i] = total
    return lengths


@compiled()
def _even_then_odd(codes: Array) -> Array:
    """The codes as 16-bit numbers: of each `CODE_LANES`, the even ones and then the odd ones."""
    groups = codes.reshape(codes.size // CODE_LANES, CODE_LANES // 2, 2)
    split = np.empty((len(groups), 2, CODE_LANES // 2), np.int16)
    for group in range(len(groups)):
        for lane in range(CODE_LANES // 2):
            split[group, 0, lane], split[group, 1, lane] = (
                groups[group, lane, 0],
                groups[group, lane, 1],
            )
    return split.reshape(codes.shape)


@intrinsic
def _trailing_zeros(typing: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.true_bit)

    return types.int64(word), generate


@intrinsic
def _code_product(typing: Any, split: Any, i: Any, codes: Any, j: Any) -> Any:
    """The dot product of two codes, the first from `_even_then_odd`.

    Numba would widen each byte to 64 bits. Here a mask and a shift take the second code's bytes
    apart, and neighbouring products are added in the way for which processors have one instruction.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = CODE_LANES // 2
        shorts, sums = (
            ir.VectorType(ir.IntType(16), lanes),
            ir.VectorType(ir.IntType(32), lanes // 2),
        )

        def paired(a: Any, b: Any) -> Any:
            products = builder.mul(
                *(builder.sext(each, ir.VectorType(sums.element, lanes)) for each in (a, b))
            )
            halves = (ir.Constant(sums, list(range(at, lanes, 2))) for at in (0, 1))
            return builder.add(*(builder.shuffle_vector(products, products, h) for h in halves))

        arrays = [
            context.make_array(signature.args[at])(context, builder, values[at]) for at in (0, 2)
        ]
        width = builder.extract_value(arrays[0].shape, 1)
        left, right = (
            builder.bitcast(builder.gep(array.data, [builder.mul(row, width)]), shorts.as_pointer())
            for array, row in zip(arrays, values[1::2], strict=True)
        )
        total = cgutils.alloca_once_value(builder, ir.Constant(sums, None))
        with cgutils.for_range(builder, builder.udiv(width, width.type(CODE_LANES))) as loop:
            twice = builder.add(loop.index, loop.index)
            even, odd, both = (
                builder.load(builder.gep(row, [at]), align=1)
                for row, at in (
                    (left, twice),
                    (left, builder.add(twice, width.type(1))),
                    (right, loop.index),
                )
            )
            low = paired(even, builder.and_(both, ir.Constant(shorts, [0xFF] * lanes)))
            high = paired(odd, builder.lshr(both, ir.Constant(shorts, [8] * lanes)))
            builder.store(builder.add(builder.load(total), builder.add(low, high)), total)
        add_up = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(sums.element, [sums]),
            f"llvm.vector.reduce.add.v{lanes // 2}i32",
        )
        return builder.uitofp(builder.call(add_up, [builder.load(total)]), ir.DoubleType())

    return types.float64(split, i, codes, j), generate
