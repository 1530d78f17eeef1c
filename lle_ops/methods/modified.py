"""Modified LLE (Zhang and Wang): several nearly optimal weight vectors for each sample."""

from functools import partial

import numpy as np

from anlle.lle_ops.blocks.rows import Array, Rows
from anlle.lle_ops.blocks.runner import joined
from anlle.lle_ops.eigen.cost import Cost
from anlle.lle_ops.methods.base import Local, Method
from anlle.lle_ops.methods.patches import offsets_by_count, summed
from anlle.lle_ops.methods.tangent import require_planes, uniform
from anlle.lle_ops.neighbors.graph import Graph
from anlle.lle_ops.neighbors.weights import over_neighborhoods

# A smaller share of a Gram matrix's trace is rounding.
_NOTHING = 1e-13


class Modified(Method):
    """Zhang and Wang's method (2006): M is the sum of ŴŴᵀ over the patches.

    For a sample with k neighbours, Ŵ (k + 1, s) holds one weight vector for each of the s flat
    directions of its neighbourhood, where LLE has a single one.
    """

    def cost(self, local: Local, dimension: int) -> Cost:
        require_planes("modified", local, dimension)
        job = partial(_thickness, dimension)
        ratios = joined(
            over_neighborhoods(job, local.points, local.found.graph, local.runner), "ratio"
        )
        patch_cost = partial(_patch_cost, max(float(np.median(ratios)), _NOTHING))
        return uniform(summed(local.points, local.weights, patch_cost, local.runner))


def _tail_ratios(values: Array) -> Array:
    """From rising eigenvalues: for s = 1 to k - 1, the sum of the s smallest over the rest."""
    sums = np.cumsum(values.clip(min=0), axis=1)
    ratios: Array = sums[:, :-1] / (sums[:, -1:] - sums[:, :-1]).clip(min=1e-300)
    return ratios


def _thickness(
    dimension: int, points: Rows, graph: Graph, memory: int, span: slice
) -> dict[str, Array]:
    ratio = np.empty(span.stop - span.start)
    for rows, _, offsets in offsets_by_count(points[span], points, *graph.part(span), memory):
        ratio[rows] = _tail_ratios(np.linalg.eigh(offsets @ offsets.mT)[0])[:, -dimension]
    return {"ratio": ratio}


def _patch_cost(usual_ratio: float, offsets: Array, weights: Array) -> Array:
    """ŴŴᵀ, for the s weight vectors (1 - α) w + V H of the paper, each with a -1 for the sample.

    V spans the s flattest directions, and the reflection H makes each column sum to α. The product
    needs no H: VH has the projector of V, and its columns add up to that projector · 1 / α.
    """
    values, vectors = np.linalg.eigh(offsets @ offsets.mT)
    count = (_tail_ratios(values) < usual_ratio).sum(axis=1).clip(min=1)[:, None]
    flat = vectors * (np.arange(values.shape[1]) < count)[:, None, :]
    sums = flat.sum(axis=1)
    alpha = np.linalg.norm(sums, axis=1, keepdims=True) / np.sqrt(count)
    total = np.where(alpha > 1e-12, np.matvec(flat, sums) / alpha.clip(min=1e-12), flat.sum(axis=2))

    flat, total = np.pad(flat, [(0, 0), (0, 1), (0, 0)]), np.pad(total, [(0, 0), (0, 1)])
    shared = np.pad((1 - alpha) * weights, [(0, 0), (0, 1)], constant_values=-1)
    cross = (total + count * shared / 2)[:, :, None] * shared[:, None, :]
    cost: Array = flat @ flat.mT + cross + cross.mT
    return cost
