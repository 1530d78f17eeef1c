"""Choosing a route to the eigenvectors, and checking what it returns."""

import logging
from collections.abc import Callable

import numpy as np

from anlle.lle_ops.eigen import dense, factored
from anlle.lle_ops.eigen.problem import Eigenpairs, Problem, RouteFailed
from anlle.lle_ops.errors import ConvergenceError
from anlle.lle_ops.rows import Array

logger = logging.getLogger(__name__)

ROUTES: dict[str, Callable[[Problem], Array]] = {"dense": dense.solve, "factored": factored.solve}
_SMALL = 1_200
_DENSE_LIMIT = 12_000


def smallest_eigenpairs(problem: Problem) -> tuple[Eigenpairs, str]:
    """Eigenpairs whose residuals are within tolerance, and the route that found them."""
    failures = []
    for route in _routes(problem):
        logger.info("Eigensolver: %s route for %d samples", route, problem.cost.size)
        try:
            return _verified(problem, ROUTES[route](problem)), route
        except (RouteFailed, np.linalg.LinAlgError) as failure:
            logger.info("Eigensolver: %s route failed: %s", route, failure)
            failures.append(f"{route}: {failure}")
    raise ConvergenceError(
        f"No eigensolver converged ({'; '.join(failures)}). "
        "A larger regulariser or more neighbours make the problem easier."
    )


def _routes(problem: Problem) -> list[str]:
    n = problem.cost.size
    if n <= _SMALL or 4 * problem.count > n:
        return ["dense"]
    return ["factored", "dense"] if n <= _DENSE_LIMIT else ["factored"]


def _verified(problem: Problem, span: Array) -> Eigenpairs:
    if not np.isfinite(span).all():
        raise RouteFailed("its vectors are not finite")
    pairs = problem.pairs_within(span)
    worst, tolerance = pairs.residuals.max(), problem.tolerance(pairs.values)
    if not worst <= tolerance:
        raise RouteFailed(f"residual {worst:.1e} is above {tolerance:.1e}")
    return pairs
