"""Convex weights: LLE's reconstruction weights, held non-negative.

For a sample x with candidates x_j at distances d_j, and G_jk = (x_j - x)·(x_k - x):

    minimise wᵀ(G + diag(d²)) w    for w ≥ 0 and Σ w = 1.

The second term makes a far candidate earn its weight, and one that hides behind a nearer one gets
none, so the size of the neighbourhood adapts by itself. The map and the suggestions are built on
these weights.
"""

from functools import partial

import numpy as np

from anlle.lle_ops.blocks.compiled import compiled
from anlle.lle_ops.blocks.rows import Array, Rows, computable, gather, gather_size, slices, subset
from anlle.lle_ops.blocks.runner import Runner, joined
from anlle.lle_ops.neighbors.convex_graph import ConvexGraph
from anlle.lle_ops.neighbors.weights import row_bytes
from anlle.lle_ops.search.candidates import Candidates, find_for, require_measurable

CANDIDATES = 32
# A squared distance below this share of the farthest candidate's is rounding.
_LEAST_SQUARED = 1e-8
# Coordinate descent stops once a sweep changes no slope by more than this.
_TOLERANCE, _MOST_SWEEPS = 1e-5, 1_000
# Features are multiplied this many at a time in float32, and those products summed in float64.
_FEATURES_AT_ONCE = 1024
_GRAMS_AT_ONCE = 256


def convex_graph(
    points: Rows, candidates: Candidates, runner: Runner, known: Array | None = None
) -> ConvexGraph:
    """The weights of `points` on one another. Rows of `known` that are not NaN are kept."""
    columns, distances = candidates.columns, candidates.distances
    require_measurable(distances)
    weights = np.full(columns.shape, np.nan, np.float32) if known is None else known
    unsolved = np.flatnonzero(np.isnan(weights[:, 0]))
    weights[unsolved] = _solve(subset(points, unsolved), points, columns[unsolved], runner)
    return ConvexGraph(columns, weights)


def convex_graph_for(queries: Rows, points: Rows, runner: Runner) -> tuple[ConvexGraph, Array]:
    """The weights of new samples on `points`, and their distances."""
    found = find_for(queries, points, min(CANDIDATES, points.shape[0]), runner)
    weights = _solve(queries, points, found.columns, runner)
    return ConvexGraph(found.columns, weights), found.distances


def still_valid(earlier: ConvexGraph, before: Array, columns: Array) -> Array:
    """The `earlier` weights of the rows whose candidates, now `columns`, are the same; else NaN.

    `before` is each row's earlier row, or -1.
    """
    known = np.full(columns.shape, np.nan, np.float32)
    if earlier.columns.shape[1] == columns.shape[1]:
        same = (before >= 0) & (before[columns] == earlier.columns[before]).all(axis=1)
        known[same] = earlier.weights[before[same]]
    return known


def _solve(queries: Rows, points: Rows, columns: Array, runner: Runner) -> Array:
    if not len(columns):
        return np.empty(columns.shape, np.float32)
    budget = runner.budget
    job = partial(_solve_span, queries, points, budget.job_memory)
    spans = budget.spans(len(columns), row_bytes(points, columns.shape[1]), per_worker=2)
    return joined(runner.run([partial(job, span, columns[span]) for span in spans]), "weights")


def _solve_span(
    queries: Rows, points: Rows, memory: int, span: slice, columns: Array
) -> dict[str, Array]:
    block, weights = computable(queries[span]), np.empty(columns.shape, np.float32)
    k = columns.shape[1]
    for part in slices(len(block), gather_size(points, k, memory)):
        held, positions = gather(points, columns[part])
        held, positions = computable(held), positions.astype(np.int32)
        for batch in slices(len(positions), _GRAMS_AT_ONCE):
            grams = np.empty((batch.stop - batch.start, k, k))
            _local_grams(block[part][batch], held, positions[batch], grams)
            weights[part][batch] = _descend(grams)
    return {"weights": weights}


@compiled()
def _local_grams(queries: Array, points: Array, columns: Array, grams: Array) -> None:
    """Each query's G, scaled so that its largest entry is 1."""
    k, n_features = columns.shape[1], queries.shape[1]
    buffer = np.empty(k * min(n_features, _FEATURES_AT_ONCE), np.float32)
    for i in range(len(queries)):
        gram, farthest, spread = grams[i], points[columns[i, k - 1]], 0.0
        for f in range(n_features):
            spread = max(spread, abs(np.float64(farthest[f]) - np.float64(queries[i, f])))
        # The scale brings data of any magnitude within float32.
        scale, gram[:] = 1 / spread if spread > 1e-300 else 0.0, 0
        for start in range(0, n_features, _FEATURES_AT_ONCE):
            query = queries[i, start : start + _FEATURES_AT_ONCE]
            offsets = buffer[: k * len(query)].reshape(k, len(query))
            for j in range(k):
                point, offset = points[columns[i, j], start : start + len(query)], offsets[j]
                for f in range(len(query)):
                    offset[f] = (np.float64(point[f]) - np.float64(query[f])) * scale
            gram += offsets @ offsets.T
        gram /= max(gram.max(), 1e-300)


@compiled()
def _descend(grams: Array) -> Array:
    """Minimise wᵀHw - 2 Σ w for w ≥ 0, a coordinate at a time, and scale w to sum 1.

    That has the same solution as minimising wᵀHw under both constraints.
    """
    k, weights = grams.shape[1], np.zeros(grams.shape[:2])
    for i in range(len(grams)):
        h, w, h_w = grams[i], weights[i], np.zeros(k)
        for j in range(k):
            h[j, j] += max(h[j, j], _LEAST_SQUARED)
        for _ in range(_MOST_SWEEPS):
            largest = 0.0
            for j in range(k):
                change = max((1 - h_w[j]) / h[j, j], -w[j])
                if change:
                    w[j] += change
                    largest = max(largest, abs(change) * h[j, j])
                    for other in range(k):
                        h_w[other] += change * h[j, other]
            if largest <= _TOLERANCE:
                break
        w /= w.sum()
    return weights
