"""The compiled inner loops of the search. All release the GIL."""

import numpy as np

from anlle.lle_ops.blocks.compiled import compiled
from anlle.lle_ops.blocks.rows import Array

# So many squares of bytes fit 32 bits.
_BYTES_AT_ONCE = 1 << 15


@compiled(fastmath={"reassoc", "contract"})
def centre_rows(block: Array, centre: Array, scale: float, out: Array, norms: Array) -> None:
    """Write `(block - centre) * scale` to `out` and its rows' squared norms to `norms`."""
    for i in range(block.shape[0]):
        total = 0.0
        for f in range(block.shape[1]):
            value = (block[i, f] - centre[f]) * scale
            out[i, f] = value
            total += value * value
        norms[i] = total


@compiled(fastmath={"reassoc", "contract"})
def squared_distances(queries: Array, points: Array, indices: Array) -> Array:
    """‖queries[i] - points[indices[i, j]]‖² from float64 differences, so nothing cancels."""
    out = np.empty(indices.shape)
    query = np.empty(queries.shape[1])
    for i in range(indices.shape[0]):
        for f in range(len(query)):
            query[f] = queries[i, f]
        for j in range(indices.shape[1]):
            point = points[indices[i, j]]
            total = 0.0
            for f in range(len(query)):
                difference = query[f] - point[f]
                total += difference * difference
            out[i, j] = total
    return out


@compiled()
def squared_byte_distances(queries: Array, points: Array, indices: Array) -> Array:
    """`squared_distances` for uint8: the same exact sums, from narrower numbers."""
    out = np.zeros(indices.shape)
    for i in range(indices.shape[0]):
        for j in range(indices.shape[1]):
            for start in range(0, queries.shape[1], _BYTES_AT_ONCE):
                part = slice(start, start + _BYTES_AT_ONCE)
                query, point, total = queries[i, part], points[indices[i, j], part], np.int32(0)
                for f in range(len(query)):
                    difference = np.int16(np.int16(query[f]) - np.int16(point[f]))
                    total = np.int32(total + np.int32(difference) * np.int32(difference))
                out[i, j] += total
    return out


@compiled()
def sort_rows(values: Array, indices: Array) -> None:
    """Sort each row by value, then by index. Rows arrive nearly sorted, hence insertion."""
    for i in range(values.shape[0]):
        for j in range(1, values.shape[1]):
            value, index = values[i, j], indices[i, j]
            at = j
            while at and (values[i, at - 1], indices[i, at - 1]) > (value, index):
                values[i, at], indices[i, at] = values[i, at - 1], indices[i, at - 1]
                at -= 1
            values[i, at], indices[i, at] = value, index


@compiled(inline="always")
def replace_largest(values: Array, indices: Array, row: int, value: float, index: int) -> None:
    """Put a value in place of the root of the max-heap `values[row]`."""
    size = values.shape[1]
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size:
            child += values[row, child + 1] > values[row, child]
        if values[row, child] <= value:
            break
        values[row, at], indices[row, at] = values[row, child], indices[row, child]
        at = child
    values[row, at], indices[row, at] = value, index


@compiled()
def merge_tile(
    products: Array,
    rows: tuple[Array, Array, Array, int],
    columns: tuple[Array, Array, Array, int],
    both_ways: bool,
) -> None:
    """Push every `norm_i + norm_j - 2 products[i, j]` on row i's heap, and maybe column j's.

    `rows` and `columns` are (norms, heap values, heap indices, first sample number). Few pairs beat
    a heap's root, so a vectorised pass flags them and the flags are then skipped eight at a time.
    """
    row_norms, row_values, row_indices, first_row = rows
    column_norms, column_values, column_indices, first_column = columns
    width = products.shape[1]
    column_roots = np.full(width, -np.inf, dtype=products.dtype)
    if both_ways:
        for j in range(width):
            column_roots[j] = column_values[j, 0]
    words = np.zeros((width + 7) // 8, dtype=np.uint64)
    flags = words.view(np.uint8)
    for i in range(products.shape[0]):
        line, norm, root = products[i], row_norms[i], row_values[i, 0]
        for j in range(width):
            line[j] = (norm + column_norms[j]) - (line[j] + line[j])
            flags[j] = (line[j] < root) | (line[j] < column_roots[j])
        for word in range(len(words)):
            if not words[word]:
                continue
            for j in range(8 * word, 8 * word + 8):
                if not flags[j]:
                    continue
                if line[j] < row_values[i, 0]:
                    replace_largest(row_values, row_indices, i, line[j], first_column + j)
                if line[j] < column_roots[j]:
                    replace_largest(column_values, column_indices, j, line[j], first_row + i)
                    column_roots[j] = column_values[j, 0]
