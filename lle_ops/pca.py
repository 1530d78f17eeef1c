"""Principal components, read a block of rows at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from anlle.lle_ops.blocks.rows import Array, Rows, slices
from anlle.lle_ops.blocks.runner import Budget, single_threaded_blas

# The covariance or Gram matrix is used up to this order; beyond, subspace iteration.
_EXACT_PCA = 2_048
_POWER_STEPS = 7

# Reads centred rows in batches, anew at each call.
Batches = Callable[[], Iterable[Array]]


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

        def batches() -> Iterator[Array]:
            return (points[span] - mean for span in spans)

        if n_features <= min(n, _EXACT_PCA) and 32 * n_features**2 <= budget.memory:
            covariance = np.zeros((n_features, n_features))
            for centred in batches():
                covariance += centred.T @ centred
            return cls(mean, _leading(covariance, dimension))
        if n <= _EXACT_PCA and 32 * n * n_features <= budget.memory:
            centred = points[:] - mean
            return cls(mean, np.linalg.qr(centred.T @ _leading(centred @ centred.T, dimension))[0])
        width = min(2 * dimension + 10, n_features)
        start = np.random.default_rng(0).standard_normal((n_features, width))
        basis = leading_subspace(batches, np.linalg.qr(start)[0], _POWER_STEPS)
        return cls(mean, axes_within(batches, basis, dimension))

    def transform(self, points: Rows, budget: Budget) -> Array:
        return np.vstack(
            [(points[span] - self.mean) @ self.axes for span in _spans(points, budget)]
        )


def leading_subspace(batches: Batches, start: Array, steps: int) -> Array:
    """Return an orthonormal basis, shaped like `start`, that roughly spans the leading axes.

    This is subspace iteration, which reads the rows once a step and needs no covariance matrix.
    """
    basis = start
    for _ in range(steps):
        basis = np.linalg.qr(_covariance_times(batches, basis))[0]
    return basis


def axes_within(batches: Batches, basis: Array, count: int) -> Array:
    """Return the `count` axes of most variance in the span of `basis`, the largest first."""
    return np.asarray(basis @ _leading(basis.T @ _covariance_times(batches, basis), count))


def _covariance_times(batches: Batches, basis: Array) -> Array:
    product = np.zeros_like(basis)
    for batch in batches():
        product += batch.T @ (batch @ basis)
    return product


def _spans(points: Rows, budget: Budget) -> list[slice]:
    return list(slices(points.shape[0], min(budget.job_memory, 1 << 26) // (32 * points.shape[1])))


def _leading(symmetric: Array, count: int) -> Array:
    size = len(symmetric)
    with single_threaded_blas():  # Threads gain little here, and lose seconds on a busy machine.
        vectors: Array = eigh(symmetric, subset_by_index=(size - count, size - 1))[1][:, ::-1]
    return vectors
