"""Restoring the data's scale, which unit eigenvectors have lost.

Data of many dimensions gets the spread that it has along each eigenvector. That fails on a sheet:
the length along a roll hardly correlates with the rolled-up data, and would be squashed. A sheet
or a curve is instead stretched until neighbours are as far apart as they are in the data.
"""

import numpy as np
from scipy.sparse import csr_array

from anlle.lle_ops.blocks.rows import Array, Rows, slices
from anlle.lle_ops.blocks.runner import Budget


def moments(points: Rows, rows: Array, vectors: Array, budget: Budget) -> tuple[Array, Array]:
    """The mean of X = points[rows], and C = Yᵀ(X - mean)."""
    origin = points[rows[:1]].astype(np.float64)
    weights = np.column_stack([np.full(len(rows), 1 / len(rows)), vectors - vectors.mean(axis=0)])
    sums = np.zeros((weights.shape[1], points.shape[1]))
    for span in slices(len(rows), min(budget.job_memory, 1 << 25) // (32 * points.shape[1])):
        sums += weights[span].T @ (points[rows[span]] - origin)
    return origin[0] + sums[0], sums[1:]


def slopes(edges: csr_array, reach: Array, vectors: Array, dimension: float) -> Array:
    """S, the mean of ∇y ∇yᵀ over the sheet: the identity if `vectors` were true coordinates.

    `edges` has a one for each edge, and `reach` is each row's RMS distance to its neighbours.
    """
    weight = 1 / (edges.sum(axis=1) * np.maximum(reach, 1e-6 * np.median(reach)) ** 2)
    degree = edges.sum(axis=1) * weight + edges.T @ weight
    cross = (vectors * weight[:, None]).T @ (edges @ vectors)
    differences = (vectors * degree[:, None]).T @ vectors - cross - cross.T
    # A step in a random direction shows 1/dimension of a gradient's squared length.
    mean: Array = differences * max(round(dimension), 1) / len(vectors)
    return mean


def restore(vectors: Array, scaling: Array, *, sheet: bool) -> Array:
    """Y S^-½ on its principal axes for a sheet's slopes S; otherwise Y (CCᵀ)^½."""
    values, axes = np.linalg.eigh(scaling)
    # Beyond the data's rank, a square root would magnify rounding into a coordinate.
    real = values > 1e-13 * values[-1]
    lengths = np.zeros(len(values))
    lengths[real] = values[real] ** (-0.5 if sheet else 0.5)
    if not sheet:
        return np.asarray(vectors @ (axes * lengths) @ axes.T)
    stretched: Array = vectors @ (axes * lengths)[:, np.argsort(-lengths, kind="stable")]
    return stretched
