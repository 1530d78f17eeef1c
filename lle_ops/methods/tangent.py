"""What the methods that fit a plane to each neighbourhood share."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.eigen.cost import Assembled, Cost
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.methods.base import Local
from anlle.lle_ops.methods.patches import summed
from anlle.lle_ops.valid_settings import fewest_neighbors

# From a patch's (b, k, 1 + d) orthonormal constant and tangent coordinates, to its (b, k, k) cost.
PlaneCost = Callable[[Array], Array]


def require_planes(method: str, local: Local, dimension: int) -> None:
    if dimension > (n_features := local.points.shape[1]):
        raise InputError(
            f"The {method!r} method cannot fit planes of {dimension} dimensions to samples of "
            f"{n_features} features."
        )
    needed, fewest = fewest_neighbors(method, dimension), local.found.graph.counts.min()
    if fewest < needed:
        raise InputError(
            f"In {dimension} dimensions the {method!r} method needs {needed} neighbours for each "
            f"sample, but one has {fewest}. Use more neighbours or fewer dimensions."
        )


def uniform(matrix: csr_array) -> Cost:
    return Assembled(matrix, np.ones(matrix.shape[0]))


def sum_over_planes(local: Local, dimension: int, plane_cost: PlaneCost) -> Cost:
    """Return the cost that sums `plane_cost` over the tangent planes of all patches.

    A patch is a sample's neighbours. The sample itself joins under a rule that repairs, or if no
    other sample chose it, since nothing else would then hold it in place.
    """
    edges = local.found.graph.pattern()
    joins = (edges.sum(axis=0) == 0) | local.found.rule.repairs
    edges.data = np.repeat(joins, np.diff(edges.indptr))
    patch_cost = partial(_patch_cost, dimension, plane_cost)
    return uniform(summed(local.points, edges, patch_cost, local.runner))


def _patch_cost(dimension: int, plane_cost: PlaneCost, offsets: Array, joins: Array) -> Array:
    n, k, _ = offsets.shape
    patches, costs = np.pad(offsets, [(0, 0), (0, 1), (0, 0)]), np.zeros((n, k + 1, k + 1))
    for rows, size in ((joins[:, 0], k + 1), (~joins[:, 0], k)):
        if rows.any():
            costs[rows, :size, :size] = plane_cost(_plane(patches[rows, :size], dimension))
    return costs


def _plane(patches: Array, dimension: int) -> Array:
    centred = patches - patches.mean(axis=1, keepdims=True)
    gram = centred @ centred.mT
    # Lifting the constant vector to the top keeps the others clear of it, even in a flat patch.
    gram += np.einsum("bii->b", gram).clip(min=1e-300)[:, None, None] * 2 / patches.shape[1]
    return np.linalg.eigh(gram)[1][:, :, : -dimension - 2 : -1]
