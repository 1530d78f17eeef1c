"""Laplacian eigenmaps (Belkin and Niyogi): keep neighbours close. L y = λ D y."""

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array

from anlle.lle_ops.blocks.rows import Array, Rows
from anlle.lle_ops.blocks.runner import joined
from anlle.lle_ops.eigen.cost import Assembled, Cost
from anlle.lle_ops.methods.base import Local, Method
from anlle.lle_ops.methods.patches import offsets_by_count
from anlle.lle_ops.neighbors.graph import Graph
from anlle.lle_ops.neighbors.weights import over_neighborhoods


class Laplacian(Method):
    """Belkin and Niyogi's method (2003): minimise Σ a_ij (y_i - y_j)² under yᵀDy = 1.

    A (n, n) is the heat kernel on the graph's edges, made symmetric, and D is the diagonal of its
    row sums. In symmetric form, M = I - D^-½ A D^-½.
    """

    def cost(self, local: Local, dimension: int) -> Cost:
        graph = local.found.graph
        blocks = over_neighborhoods(_heat, local.points, graph, local.runner)
        heat = graph.matrix(joined(blocks, "heat"))
        affinity = (heat + heat.T) / 2
        degree = affinity.sum(axis=1)
        unit = diags_array(degree**-0.5)
        return Assembled(csr_array(eye_array(len(degree)) - unit @ affinity @ unit), degree)


def _heat(points: Rows, graph: Graph, memory: int, span: slice) -> dict[str, Array]:
    """exp(-d² / t), with t each row's mean d²: one t for all would cut off the sparse regions."""
    counts, indices = graph.part(span)
    heat = np.empty(len(indices))
    for _, edges, offsets in offsets_by_count(points[span], points, counts, indices, memory):
        squared = np.einsum("bkf,bkf->bk", offsets, offsets)
        heat[edges] = np.exp(-squared / squared.mean(axis=1, keepdims=True).clip(min=1e-300))
    return {"heat": heat}
