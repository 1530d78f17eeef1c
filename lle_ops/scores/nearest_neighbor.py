"""Nearest-neighbour classification."""

from dataclasses import dataclass

import numpy as np

from anlle.lle_ops.blocks.rows import Array, Rows, subset
from anlle.lle_ops.blocks.runner import Runner
from anlle.lle_ops.search.candidates import Candidates, find, find_for


@dataclass(frozen=True)
class Voters:
    """The labelled rows that a 1-NN classifier may consult.

    `classes` holds each row's class in training, or -1 for a row without a vote.
    """

    classes: Array
    leave_one_out: bool = False

    @property
    def are_enough(self) -> bool:
        return bool((self.classes >= 0).sum() >= 2)

    def predict(
        self, points: Rows, rows: Array, runner: Runner, near: Candidates | None = None
    ) -> Array:
        """The class of the voter nearest to each of `rows`: itself, unless it is left out."""
        queries, inverse = np.unique(rows, return_inverse=True)
        nearest = nearest_labelled(points, np.flatnonzero(self.classes >= 0), queries, runner, near)
        if not self.leave_one_out:
            nearest = np.where(self.classes[queries] >= 0, queries, nearest)
        return np.asarray(self.classes[nearest][inverse])

    def predict_new(self, points: Rows, queries: Rows, runner: Runner) -> Array:
        """The class of the voter nearest to each of `queries`, or -1 if nobody votes."""
        if not len(voters := np.flatnonzero(self.classes >= 0)):
            return np.full(queries.shape[0], -1)
        nearest = find_for(queries, subset(points, voters), 1, runner).columns[:, 0]
        return np.asarray(self.classes[voters[nearest]])


def nearest_labelled(
    points: Rows, labelled: Array, queries: Array, runner: Runner, known: Candidates | None = None
) -> Array:
    """For each of the rows `queries`, the nearest of the rows `labelled`, itself left out.

    Both are ascending. `known` may hold sorted candidates for all `points`, which spare the search.
    """
    voter = np.full(points.shape[0], -1)
    voter[labelled] = np.arange(len(labelled))
    nearest = np.full(len(queries), -1)
    if known is not None:
        listed = known.columns[queries]
        usable = voter[listed] >= 0
        nearest = np.where(usable.any(axis=1), listed[np.arange(len(listed)), usable.argmax(1)], -1)
    open_ = np.flatnonzero(nearest < 0)
    references, rows = subset(points, labelled), queries[open_]
    inside = voter[rows] >= 0
    if inside.sum() > len(labelled) / 2:
        nearest[open_[inside]] = labelled[
            find(references, 1, runner).columns[voter[rows[inside]], 0]
        ]
        open_, rows = open_[~inside], rows[~inside]
    if len(rows):
        found = find_for(subset(points, rows), references, 1, runner, own=voter[rows])
        nearest[open_] = labelled[found.columns[:, 0]]
    return nearest


def confusion(truth: Array, predicted: Array, n_classes: int) -> Array:
    """Counts by true class (rows) and predicted class (columns)."""
    counts = np.bincount(truth.astype(np.int64) * n_classes + predicted, minlength=n_classes**2)
    return counts.reshape(n_classes, n_classes)
