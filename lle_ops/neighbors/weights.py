"""The weights that best reconstruct each sample from its neighbours.

With Z the rows x_j - x_i and G = ZZᵀ, solve (G + λI) w = 1 for λ = reg·trace(G), and scale w to
sum to one. Rows with equally many neighbours are solved as one batch.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from anlle.lle_ops.blocks.rows import Array, Rows, gather, gather_size, slices
from anlle.lle_ops.blocks.runner import Block, Runner, joined
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.neighbors.graph import Graph

# Batches that stay in the processor's cache beat larger ones.
_BATCH_VALUES = 1 << 17
# With fewer features, gathering each neighbourhood is cheap enough.
_SHARED_GRAM_FEATURES = 512
_EXACT_BYTE_PRODUCTS = 2**24 // 255**2


@dataclass(frozen=True)
class Weights:
    """The solved reconstruction weights.

    `values` has one for each edge of the graph, and `error` is each row's ‖x_i - Σ w_j x_j‖.
    """

    values: Array
    error: Array


def solve_weights(points: Rows, graph: Graph, reg: float, runner: Runner) -> Weights:
    """For each of `points` (n, n_features), the weights on its neighbours in `graph`.

    They minimise ‖x_i - Σ w_j x_j‖² + λ‖w‖² under Σ w_j = 1 (Roweis and Saul, 2000). With Z the (k,
    n_features) offsets x_j - x_i of the k neighbours:

        G = ZZᵀ,   λ = reg · trace(G),   w ∝ (G + λI)⁻¹ 1

    G is singular when k exceeds the data's dimension; λ makes the answer unique.
    """
    blocks = over_neighborhoods(partial(_solve_span, reg), points, graph, runner)
    return Weights(joined(blocks, "weights"), joined(blocks, "error"))


def update_weights(
    points: Rows,
    graph: Graph,
    reg: float,
    runner: Runner,
    earlier: tuple[csr_array, Array],
    before: Array,
) -> Weights:
    """`solve_weights`, given the `earlier` W and errors. `before` is each row's there, or -1.

    A row keeps its weights if it has the same neighbours, which then come in the same order.
    """
    (known, known_error), counts, indices = earlier, graph.counts, graph.indices[:]
    same = (before >= 0) & (np.diff(known.indptr)[before] == counts)
    starts = np.cumsum(counts) - counts
    was = np.repeat(known.indptr[before] - starts, counts) + np.arange(len(indices))
    was = was.clip(0, known.nnz - 1)
    same &= np.logical_and.reduceat(known.indices[was] == before[indices], starts)
    values, error = known.data[was], known_error[before]

    rows, budget, jobs = np.flatnonzero(~same), runner.budget, []
    edges = np.flatnonzero(np.repeat(~same, counts))
    open_ = Graph.from_counts(counts[rows], indices[edges])
    for span in budget.spans(len(rows), row_bytes(points, int(counts.max()))):
        jobs.append(
            partial(_solve_rows, reg, points, rows[span], *open_.part(span), budget.job_memory)
        )
    if blocks := runner.run(jobs):
        values[edges], error[rows] = joined(blocks, "weights"), joined(blocks, "error")
    return Weights(values, error)


def over_neighborhoods(
    job: Callable[[Rows, Graph, int, slice], dict[str, Array]],
    points: Rows,
    graph: Graph,
    runner: Runner,
) -> list[Block]:
    """Run `job(points, graph, memory, span)` on spans whose neighbours fit that memory."""
    budget = runner.budget
    spans = budget.spans(graph.n_rows, row_bytes(points, int(graph.counts.max())))
    return runner.run([partial(job, points, graph, budget.job_memory, span) for span in spans])


def row_bytes(points: Rows, k: int) -> int:
    return 4 * points.shape[1] * points.dtype.itemsize + 64 * k


def weights_block(
    queries: Array, points: Rows, counts: Array, indices: Array, reg: float, memory: int
) -> dict[str, Array]:
    """`weights` (one for each of `indices`) and `error` (one for each query)."""
    weights, error = np.empty(len(indices)), np.empty(len(queries))
    indptr = np.concatenate([[0], np.cumsum(counts)])
    for part in slices(len(queries), gather_size(points, int(counts.max()), memory)):
        edges = slice(indptr[part.start], indptr[part.stop])
        held, positions = gather(points, indices[edges])
        try:
            solved = _solve(queries[part], held, counts[part], positions, reg, memory)
        except np.linalg.LinAlgError:
            raise InputError(
                f"The regulariser {reg:g} is too small to solve for the weights. Try 1e-3."
            ) from None
        weights[edges], error[part] = solved
    return {"weights": weights, "error": error}


def equal_count_batches(
    counts: Array, n_features: int, longer: int = 1
) -> Iterator[tuple[Array, Array]]:
    """Rows with equally many neighbours, and the (n_rows, count) positions of their edges.

    Batches are `longer` by that factor, for values that are narrower than float64.
    """
    starts = np.cumsum(counts) - counts
    order = np.argsort(counts, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(counts[order])) + 1):
        count = int(counts[rows[0]])
        for batch in slices(len(rows), longer * _BATCH_VALUES // (count * n_features)):
            yield rows[batch], starts[rows[batch], None] + np.arange(count)


def _solve_span(
    reg: float, points: Rows, graph: Graph, memory: int, span: slice
) -> dict[str, Array]:
    return weights_block(points[span], points, *graph.part(span), reg, memory)


def _solve_rows(
    reg: float, points: Rows, rows: Array, counts: Array, indices: Array, memory: int
) -> dict[str, Array]:
    return weights_block(points[rows], points, counts, indices, reg, memory)


def _solve(
    queries: Array, points: Array, counts: Array, indices: Array, reg: float, memory: int
) -> tuple[Array, Array]:
    weights, error = np.empty(len(indices)), np.empty(len(queries))
    n_features, are_bytes = queries.shape[1], queries.dtype == points.dtype == np.uint8
    shared = _SharedGram.if_cheaper(queries, points, counts, indices, memory)
    for rows, edges in equal_count_batches(counts, n_features, 4 if are_bytes else 1):
        gram = shared.local(rows, edges, reg) if shared else None
        if gram is None and are_bytes and edges.shape[1] <= n_features:
            gram = _byte_grams(queries[rows], points[indices[edges]])
        if gram is not None:
            weights[edges], error[rows] = _from_gram(gram, reg)
            continue
        offsets = points[indices[edges]].astype(np.float64, copy=False)
        offsets -= queries[rows, None].astype(np.float64)
        if edges.shape[1] > n_features:
            weights[edges], error[rows] = _from_covariance(offsets, reg)
        else:
            weights[edges], error[rows] = _from_gram(offsets @ offsets.mT, reg)
    return weights, error


def _byte_grams(queries: Array, neighbors: Array) -> Array:
    """Each query's G, from float32 sums that are short enough to be exact."""
    offsets = neighbors.astype(np.float32)
    offsets -= queries[:, None].astype(np.float32)
    parts = np.array_split(offsets, -(-queries.shape[1] // _EXACT_BYTE_PRODUCTS), axis=2)
    return np.asarray(np.sum([part @ part.mT for part in parts], axis=0, dtype=np.float64))


def _regularised(matrices: Array, reg: float) -> Array:
    trace = np.einsum("bii->b", matrices)
    damped = matrices.copy()
    np.einsum("bii->bi", damped)[:] += reg * np.where(trace > 0, trace, 1)[:, None]
    return damped


def _from_gram(gram: Array, reg: float) -> tuple[Array, Array]:
    """Return the weights and reconstruction errors, from each row's k x k Gram matrix."""
    w = np.linalg.solve(_regularised(gram, reg), np.ones(gram.shape[1]))
    w /= w.sum(axis=1, keepdims=True)
    return w, np.sqrt(np.einsum("bi,bi->b", w, np.matvec(gram, w)).clip(min=0))


def _from_covariance(offsets: Array, reg: float) -> tuple[Array, Array]:
    """The D x D route, for k > D: by Woodbury's identity, w ∝ 1 - Z (ZᵀZ + λI)⁻¹ Zᵀ1."""
    covariance = _regularised(offsets.mT @ offsets, reg)
    pull = np.linalg.solve(covariance, np.einsum("bkf->bf", offsets)[..., None])
    w = 1 - (offsets @ pull)[..., 0]
    w /= w.sum(axis=1, keepdims=True)
    return w, np.linalg.norm(np.vecmat(w, offsets), axis=1)


@dataclass(frozen=True)
class _SharedGram:
    """Products of all the samples in a block, from which each local G is read without features.

    That wins when wide neighbourhoods overlap and the samples are long.
    """

    products: Array
    neighbor_slots: Array

    @classmethod
    def if_cheaper(
        cls, queries: Array, points: Array, counts: Array, indices: Array, memory: int
    ) -> "_SharedGram | None":
        if queries.shape[1] < _SHARED_GRAM_FEATURES:
            return None
        used, slots = np.unique(indices, return_inverse=True)
        size = len(queries) + len(used)
        if 2 * size**2 > np.square(counts, dtype=float).sum() or 64 * size**2 > memory:
            return None
        products = np.zeros((size, size))
        for features in slices(queries.shape[1], memory // (64 * size)):
            stacked = np.vstack([queries[:, features], points[used, features]], dtype=np.float64)
            stacked -= stacked.mean(axis=0)
            products += stacked @ stacked.T
        return cls(products, slots + len(queries))

    def local(self, rows: Array, edges: Array, reg: float) -> Array | None:
        """Return each row's Gram matrix G, or None if rounding would outweigh the regulariser."""
        slots = self.neighbor_slots[edges]
        own = self.products[rows, rows]
        towards = self.products[rows[:, None], slots] - own[:, None] / 2
        gram: Array = self.products[slots[:, :, None], slots[:, None, :]]
        gram -= towards[:, :, None] + towards[:, None, :]
        return gram if (reg * np.einsum("bii->b", gram) > 1e-6 * own).all() else None
