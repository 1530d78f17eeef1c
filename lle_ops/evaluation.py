"""Nearest-neighbour classification, and the PCA baseline that it is compared on."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh, qr

from anlle.lle_ops.rows import Array, Rows, slices, subset
from anlle.lle_ops.runner import Budget, Runner
from anlle.lle_ops.search.candidates import Candidates, find, find_for

# The covariance or Gram matrix is used up to this order; beyond, subspace iteration.
_EXACT_PCA = 2_048
_PCA_PASSES = 8


def nearest_labelled(
    points: Rows, labelled: Array, queries: Array, runner: Runner, known: Candidates | None = None
) -> Array:
    """For each of the rows `queries`, the nearest of the rows `labelled`, itself left out.

    Both are ascending. `known` may hold sorted candidates for all `points`, which spare the search.
    """
    place = np.full(points.shape[0], -1)
    place[labelled] = np.arange(len(labelled))
    nearest = np.full(len(queries), -1)
    if known is not None:
        listed = known.columns[queries]
        usable = place[listed] >= 0
        nearest = np.where(usable.any(axis=1), listed[np.arange(len(listed)), usable.argmax(1)], -1)
    open_ = np.flatnonzero(nearest < 0)
    references, rows = subset(points, labelled), queries[open_]
    inside = place[rows] >= 0
    if inside.sum() > len(labelled) / 2:
        nearest[open_[inside]] = labelled[
            find(references, 1, runner).columns[place[rows[inside]], 0]
        ]
        open_, rows = open_[~inside], rows[~inside]
    if len(rows):
        found = find_for(subset(points, rows), references, 1, runner, own=place[rows])
        nearest[open_] = labelled[found.columns[:, 0]]
    return nearest


def class_of_each(classes: Array, rows: Array, n_rows: int) -> Array:
    """Each row's class, or -1, from its inputs'. Under several labels it takes the first."""
    none = np.iinfo(np.int32).max
    known = np.full(n_rows, none, np.int32)
    np.minimum.at(known, rows[classes >= 0], classes[classes >= 0])
    return np.where(known == none, -1, known)


def confusion(truth: Array, predicted: Array, n_classes: int) -> Array:
    """Counts by true class (rows) and predicted class (columns)."""
    counts = np.bincount(truth.astype(np.int64) * n_classes + predicted, minlength=n_classes**2)
    return counts.reshape(n_classes, n_classes)


@dataclass(frozen=True)
class Pca:
    """`axes` is (n_features, d), by falling variance; d is less than asked if the data is."""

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
