"""Ragged neighbourhoods as dense batches, and the sum of a small matrix from each."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy.sparse import coo_array, csr_array

from anlle.lle_ops.blocks.rows import Array, Rows, gather, gather_size, slices
from anlle.lle_ops.blocks.runner import Runner, joined
from anlle.lle_ops.neighbors.graph import Graph
from anlle.lle_ops.neighbors.weights import equal_count_batches, row_bytes

# From a batch's (b, k, n_features) offsets x_j - x_i and its (b, k) edge values, to the
# (b, k + 1, k + 1) cost of each patch, whose last row and column are the sample's own.
PatchCost = Callable[[Array, Array], Array]


def offsets_by_count(
    queries: Array, points: Rows, counts: Array, indices: Array, memory: int
) -> Iterator[tuple[Array, Array, Array]]:
    """Batches of rows, the (b, k) positions of their edges, and x_j - x_i in float64."""
    indptr = np.concatenate([[0], np.cumsum(counts)])
    for part in slices(len(queries), gather_size(points, int(counts.max()), memory)):
        first = indptr[part.start]
        held, positions = gather(points, indices[first : indptr[part.stop]])
        for rows, edges in equal_count_batches(counts[part], queries.shape[1]):
            rows = rows + part.start
            offsets = np.subtract(held[positions[edges]], queries[rows, None], dtype=np.float64)
            yield rows, edges + first, offsets


def summed(points: Rows, edges: csr_array, patch_cost: PatchCost, runner: Runner) -> csr_array:
    """The (n, n) sum of every row's patch cost."""
    graph, budget = Graph(edges.indptr, edges.indices), runner.budget
    widest = int(graph.counts.max()) + 1
    spans = budget.spans(graph.n_rows, row_bytes(points, widest) + 64 * widest**2)
    job = partial(_sum_span, points, patch_cost, budget.job_memory)
    blocks = runner.run([partial(job, edges[span], span) for span in spans])
    positions = joined(blocks, "rows"), joined(blocks, "columns")
    return csr_array((joined(blocks, "values"), positions), shape=edges.shape)


def _sum_span(
    points: Rows, patch_cost: PatchCost, memory: int, edges: csr_array, span: slice
) -> dict[str, Array]:
    values, rows, columns = [], [], []
    batches = offsets_by_count(points[span], points, np.diff(edges.indptr), edges.indices, memory)
    for own, at, offsets in batches:
        patch = np.column_stack([edges.indices[at], own + span.start]).astype(np.int32)
        values.append(patch_cost(offsets, edges.data[at]).ravel())
        rows.append(np.repeat(patch, patch.shape[1]))
        columns.append(np.tile(patch, patch.shape[1]).ravel())
    positions = np.concatenate(rows), np.concatenate(columns)
    total = coo_array((np.concatenate(values), positions), shape=(points.shape[0],) * 2).tocsr()
    total.eliminate_zeros()
    entries = total.tocoo()
    return {"values": entries.data, "rows": entries.row, "columns": entries.col}
