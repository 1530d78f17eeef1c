"""The stored sparse matrices, as SciPy's."""

from typing import TYPE_CHECKING

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.samples import lookup
from anlle.store.groups import Group
from anlle.tasks.stages.conventions import sparse_in

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from anlle.tasks.results.run import Run


def stored_in(stage: Group) -> list[str]:
    return [name.removesuffix("_indptr") for name in stage if name.endswith("_indptr")]


def graph(neighbors: Group) -> "csr_array":
    from anlle.lle_ops.neighbors.graph import Graph

    edges = Graph(neighbors["indptr"], neighbors["indices"])
    return edges.matrix(np.ones(len(neighbors["indices"]), dtype=bool))


def weights(stage: Group) -> "csr_array":
    return sparse_in(stage, "W", len(stage["error"]))


def cost_matrix(stage: Group, dims: int | None = None) -> "csr_array":
    """M: the one stored for `dims`, or for all dimensions, or else the product of its factor."""
    from anlle.lle_ops.eigen.cost import Cost

    stored, size = stored_in(stage), stage.attrs["size"]
    for name in (f"M_{dims}", "M"):
        if name in stored:
            return sparse_in(stage, name, size)
    return Cost(sparse_in(stage, "A", size)).matrix()


def neighbor_counts(run: "Run") -> Array:
    """For each row of `project`."""
    project = run.stage("project")
    indptrs = run.stage("weights")["W_indptr"], project["placed_indptr"]
    counts: Array = np.concatenate([np.diff(each[:]) for each in indptrs])[_stacked_rows(run)]
    return counts


def neighbor_weights(run: "Run") -> "csr_array":
    from scipy.sparse import csr_array, vstack

    project, fitted = run.stage("project"), weights(run.stage("weights"))
    placed = sparse_in(project, "placed", fitted.shape[1])
    every = vstack([fitted, placed], format="csr")[_stacked_rows(run)]
    columns = lookup(project.hashes, run.stage("neighbors").hashes)[every.indices]
    present = columns >= 0
    indptr = np.concatenate([[0], np.cumsum(present)])[every.indptr]
    n = every.shape[0]
    return csr_array((every.data[present], columns[present], indptr), shape=(n, n))


def neighbors_of(run: "Run", row: int) -> tuple[Array, Array, float]:
    """One row of `project`: its neighbours' rows in the graph, their weights, and its threshold."""
    project, n_fitted = run.stage("project"), len(run.stage("neighbors")["threshold"])
    if (at := int(_stacked_rows(run)[row])) < n_fitted:
        stage, name, thresholds = run.stage("weights"), "W", run.stage("neighbors")["threshold"]
    else:
        stage, name, thresholds, at = project, "placed", project["placed_threshold"], at - n_fitted
    edges = slice(*stage[f"{name}_indptr"][at : at + 2].tolist())
    return stage[f"{name}_indices"][edges], stage[f"{name}_data"][edges], float(thresholds[at])


def _stacked_rows(run: "Run") -> Array:
    """Where each row of `project` is, if the placed rows are stacked below those of the graph."""
    graph_row, n_fitted = run.stage("project")["graph_row"][:], len(run.stage("weights")["error"])
    return np.where(graph_row >= 0, graph_row, n_fitted + np.cumsum(graph_row < 0) - 1)
