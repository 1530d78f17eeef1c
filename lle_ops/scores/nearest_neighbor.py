"""Nearest-neighbour classification.

The search is imported only when it is needed, since a run that has a new label needs none.
"""

from dataclasses import dataclass

import numpy as np

from anlle.lle_ops.blocks.rows import Array, Rows, subset
from anlle.lle_ops.blocks.runner import Runner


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
        self, points: Rows, rows: Array, runner: Runner, known: Array | None = None
    ) -> Array:
        """The class of the voter nearest to each of `rows`: itself, unless it is left out."""
        queries, inverse = np.unique(rows, return_inverse=True)
        nearest = nearest_labelled(
            points, np.flatnonzero(self.classes >= 0), queries, runner, known
        )
        return self.cast(rows, nearest[inverse])

    def cast(self, rows: Array, nearest: Array) -> Array:
        """As `predict`, given the `nearest` other voter of each of `rows`, or -1 to skip one."""
        voter = np.where((self.classes[rows] >= 0) & (not self.leave_one_out), rows, nearest)
        return np.where(nearest >= 0, self.classes[voter], -1)

    def predict_new(self, points: Rows, queries: Rows, runner: Runner) -> Array:
        """The class of the voter nearest to each of `queries`, or -1 if nobody votes."""
        from anlle.lle_ops.search.candidates import find_for

        if not len(voters := np.flatnonzero(self.classes >= 0)):
            return np.full(queries.shape[0], -1)
        nearest = find_for(queries, subset(points, voters), 1, runner).columns[:, 0]
        return np.asarray(self.classes[voters[nearest]])


def nearest_labelled(
    points: Rows, labelled: Array, queries: Array, runner: Runner, known: Array | None = None
) -> Array:
    """For each of the rows `queries`, the nearest of the rows `labelled`, itself left out.

    Both are ascending. `known` may list the nearest few of all `points`, which spare the search.
    """
    voter = np.full(points.shape[0], -1)
    voter[labelled] = np.arange(len(labelled))
    nearest = np.full(len(queries), -1)
    if known is not None:
        listed = known[queries]
        usable = voter[listed] >= 0
        nearest = np.where(usable.any(axis=1), listed[np.arange(len(listed)), usable.argmax(1)], -1)
    if not len(open_ := np.flatnonzero(nearest < 0)):
        return nearest

    from anlle.lle_ops.search.candidates import find, find_for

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


def nearer_among(
    points: Rows, joined: Array, queries: Array, nearest: Array, runner: Runner
) -> Array:
    """Each query's `nearest` labelled row, unless one of the rows that `joined` those is nearer.

    No query may be among them.
    """
    from anlle.lle_ops.search import exact

    rivals = np.column_stack([nearest, nearest_labelled(points, joined, queries, runner)])
    spans = runner.budget.spans(len(queries), 24 * points.shape[1])
    memory, rivals = runner.budget.job_memory, rivals.astype(np.int32)
    ranked = (exact.measure(points[queries[at]], points, rivals[at], memory)[1] for at in spans)
    return np.concatenate([each[:, 0] for each in ranked])


def confusion(truth: Array, predicted: Array, n_classes: int) -> Array:
    """Counts by true class (rows) and predicted class (columns)."""
    counts = np.bincount(truth.astype(np.int64) * n_classes + predicted, minlength=n_classes**2)
    return counts.reshape(n_classes, n_classes)
