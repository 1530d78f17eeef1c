"""Principal components, read a block of rows at a time."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh, qr

from anlle.lle_ops.blocks.rows import Array, Rows, slices
from anlle.lle_ops.blocks.runner import Budget

# The covariance or Gram matrix is used up to this order; beyond, subspace iteration.
_EXACT_PCA = 2_048
_PCA_PASSES = 8


@dataclass(frozen=True)
class Pca:
    """Principal component analysis: the data's mean, and its axes of most variance.

    `axes` is (n_features, d), by falling variance; d is less than asked if the data is.
    """

    mean: Array
    axes: Array

    @classmethod
    def fit(cls, points: Rows, dimension: int, budget: Budget) -> "Pca":
        n, n_features = points.shape
        dimension = min(dimension, n, n_features)
        spans = _spans(points, budget)
        total = sum(points[span].sum(axis=0, dtype=np.float64) for span in spans)
        mean = np.asarray(total) / n
        if n_features <= min(n, _EXACT_PCA) and 32 * n_features**2 <= budget.memory:
            covariance = np.zeros((n_features, n_features))
            for span in spans:
                centred = points[span] - mean
                covariance += centred.T @ centred
            return cls(mean, _leading(covariance, dimension))
        if n <= _EXACT_PCA and 32 * n * n_features <= budget.memory:
            centred = points[:] - mean
            return cls(
                mean, qr(centred.T @ _leading(centred @ centred.T, dimension), mode="economic")[0]
            )

        width = min(2 * dimension + 10, n_features)
        image = np.random.default_rng(0).standard_normal((n_features, width))
        for _ in range(_PCA_PASSES):
            basis = qr(image, mode="economic")[0]
            image = np.zeros_like(basis)
            for span in spans:
                centred = points[span] - mean
                image += centred.T @ (centred @ basis)
        return cls(mean, basis @ _leading(basis.T @ image, dimension))

    def transform(self, points: Rows, budget: Budget) -> Array:
        return np.vstack(
            [(points[span] - self.mean) @ self.axes for span in _spans(points, budget)]
        )


def _spans(points: Rows, budget: Budget) -> list[slice]:
    return list(slices(points.shape[0], min(budget.job_memory, 1 << 26) // (32 * points.shape[1])))


def _leading(symmetric: Array, count: int) -> Array:
    size = len(symmetric)
    vectors: Array = eigh(symmetric, subset_by_index=(size - count, size - 1))[1][:, ::-1]
    return vectors
