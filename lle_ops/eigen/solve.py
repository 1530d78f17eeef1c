"""Choosing a route to the eigenvectors, and checking what it returns."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.sparse.csgraph import reverse_cuthill_mckee

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.eigen import dense, factored, iterative
from anlle.lle_ops.eigen.cost import Assembled
from anlle.lle_ops.eigen.polynomial import InFactor, InMatrix
from anlle.lle_ops.eigen.problem import Eigenpairs, Problem, RouteFailed
from anlle.lle_ops.errors import ConvergenceError

logger = logging.getLogger(__name__)

Route = Callable[[Problem], Array]

# Up to this many rows the dense solver is the fastest.
_SMALL = 1_200
# Up to this many it is a last resort: M then takes about a gigabyte.
_DENSE_LIMIT = 12_000
# Factors of a graph of bandwidth b end in a dense block of order b/2 or so: gigabytes beyond this.
_WIDEST_FACTORED = 16_000
# A sheet's bandwidth grows like √n, and its factors stay sparse however large it is.
_NARROW_BANDWIDTH = 8
# Factoring costs about as much as b³ / (_FACTOR_SPEED · nnz) products of the filter.
_FACTOR_SPEED = 8
_USUAL_PRODUCTS = 3_000
_MOST_PRODUCTS = 500_000


def smallest_eigenpairs(problem: Problem) -> tuple[Eigenpairs, str]:
    """Eigenpairs whose residuals are within tolerance, and the route that found them."""
    order = _local_order(problem)
    ordered, failures = problem if order is None else problem.reordered(order), []
    for name, route in _routes(ordered).items():
        logger.info("Eigensolver: %s route for %d samples", name, problem.cost.size)
        try:
            pairs = _verified(ordered, route(ordered))
        except (RouteFailed, np.linalg.LinAlgError) as failure:
            logger.info("Eigensolver: %s route failed: %s", name, failure)
            failures.append(f"{name}: {failure}")
            continue
        if order is not None:
            pairs = replace(pairs, vectors=pairs.vectors[np.argsort(order)])
        return pairs, name
    raise ConvergenceError(
        f"No eigensolver converged ({'; '.join(failures)}). "
        "A larger regulariser or more neighbours make the problem easier."
    )


def _local_order(problem: Problem) -> Array | None:
    """Rows in an order that keeps neighbours close, in memory and for the estimate of fill-in."""
    if problem.cost.size <= _SMALL or problem.cost.is_dense:
        return None
    order: Array = reverse_cuthill_mckee(problem.cost.entries, symmetric_mode=False)
    return order


def _routes(problem: Problem) -> dict[str, Route]:
    """The routes that cannot exhaust memory, the most promising first."""
    cost = problem.cost
    n = cost.size
    if n <= _SMALL or 8 * problem.count > n:
        return {"dense": dense.solve}
    last_resort: dict[str, Route] = {"dense": dense.solve} if n <= _DENSE_LIMIT else {}
    if cost.is_dense:
        return {"factored": factored.solve} | last_resort

    bandwidth = cost.bandwidth
    is_narrow = bandwidth <= _NARROW_BANDWIDTH * n**0.5
    can_factor = is_narrow or bandwidth <= _WIDEST_FACTORED
    factoring = bandwidth**3 / (_FACTOR_SPEED * cost.entries.nnz)
    # Where there is a choice, the filter may spend what factoring would, and no more.
    allowance = min(factoring, _MOST_PRODUCTS) if can_factor else _MOST_PRODUCTS
    routes: dict[str, Route] = {}
    if not is_narrow and allowance > _USUAL_PRODUCTS:
        filters = (("polynomial", InFactor), ("polynomial in M", InMatrix))
        for name, kind in filters[isinstance(cost, Assembled) :]:
            routes[name] = partial(iterative.solve, make_filter=kind, products=allowance)
    if can_factor:
        routes["factored"] = factored.solve
    patient = partial(iterative.solve, make_filter=InMatrix, products=_MOST_PRODUCTS)
    return routes | last_resort | ({"patient polynomial": patient} if can_factor else {})


def _verified(problem: Problem, span: Array) -> Eigenpairs:
    if not np.isfinite(span).all():
        raise RouteFailed("its vectors are not finite")
    pairs = problem.pairs_within(span)
    worst, tolerance = pairs.residuals.max(), problem.tolerance(pairs.values)
    if not worst <= tolerance:
        raise RouteFailed(f"residual {worst:.1e} is above {tolerance:.1e}")
    return pairs
