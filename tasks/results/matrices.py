"""Every sample's neighbours and weights: those of the graph, and those of the placed samples."""

from typing import TYPE_CHECKING

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.samples import lookup
from anlle.tasks.results.stored_run import StoredRun
from anlle.tasks.stages.neighbors import NeighborsView
from anlle.tasks.stages.project import ProjectView
from anlle.tasks.stages.weights import WeightsView

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def neighbor_counts(run: StoredRun) -> Array:
    """For each row of `project`."""
    stacked = WeightsView.of(run).W, ProjectView.of(run).placed
    counts: Array = np.concatenate([np.diff(each.indptr[:]) for each in stacked])
    return np.asarray(counts[_stacked_rows(run)])


def neighbor_weights(run: StoredRun) -> "csr_array":
    from scipy.sparse import csr_array, vstack

    project, fitted = ProjectView.of(run), WeightsView.of(run).W.load()
    every = vstack([fitted, project.placed.load(fitted.shape[1])], format="csr")[_stacked_rows(run)]
    columns = lookup(project.hashes, NeighborsView.of(run).hashes)[every.indices]
    present = columns >= 0
    indptr = np.concatenate([[0], np.cumsum(present)])[every.indptr]
    n = every.shape[0]
    return csr_array((every.data[present], columns[present], indptr), shape=(n, n))


def neighbors_of(run: StoredRun, row: int) -> tuple[Array, Array, float]:
    """One row of `project`: its neighbours' rows in the graph, their weights, and its threshold."""
    project, thresholds = ProjectView.of(run), NeighborsView.of(run).threshold
    if (at := int(_stacked_rows(run)[row])) < len(thresholds):
        return *WeightsView.of(run).W.row(at), float(thresholds[at])
    at -= len(thresholds)
    return *project.placed.row(at), float(project.placed_threshold[at])


def _stacked_rows(run: StoredRun) -> Array:
    """Where each row of `project` is, if the placed rows are stacked below those of the graph."""
    graph_row, n_fitted = ProjectView.of(run).graph_row[:], len(WeightsView.of(run).error)
    return np.where(graph_row >= 0, graph_row, n_fitted + np.cumsum(graph_row < 0) - 1)
