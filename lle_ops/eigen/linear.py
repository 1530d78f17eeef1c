"""The eigenproblem among linear functions of the data: XᵀMX a = λ XᵀX a."""

import numpy as np
from scipy.linalg import eigh

from anlle.lle_ops.blocks.rows import Array, Rows
from anlle.lle_ops.blocks.runner import Budget
from anlle.lle_ops.eigen.cost import Cost
from anlle.lle_ops.eigen.problem import Eigenpairs
from anlle.lle_ops.pca import Pca

_MOST_AXES = 256
# An axis with less than this share of the first one's spread is rounding.
_FLAT = 1e-6


def linear_eigenpairs(
    cost: Cost, points: Rows, count: int, budget: Budget
) -> tuple[Eigenpairs, Array, Array]:
    """Up to `count` pairs, and the `origin` and `projection` that give their vectors.

    With about as many axes as samples any vector is linear, and the map would learn the samples
    by heart. So PCA first leaves at most a quarter as many.
    """
    pca = Pca.fit(points, max(min(_MOST_AXES, cost.size // 4), count), budget)
    scores = pca.transform(points, budget)
    lengths = np.linalg.norm(scores, axis=0)
    real = lengths > _FLAT * lengths.max()
    basis, axes = scores[:, real] / lengths[real], pca.axes[:, real] / lengths[real]
    energy, gram = cost.projected(basis), basis.T @ basis
    values, mixture = eigh(energy, gram, subset_by_index=(0, min(count, len(gram)) - 1))
    residuals = np.linalg.norm(energy @ mixture - gram @ mixture * values, axis=0)
    return Eigenpairs(values.clip(min=0), basis @ mixture, residuals), pca.mean, axes @ mixture
