"""Lanczos on the pseudo-inverse of M, from one LU factorisation of A.

M is not factored: it has many times A's fill-in and the square of its condition number. Adding
one to A's diagonal at one row g of each closed group gives a regular B. Then B⁻¹e_g and B⁻ᵀe_g
span A's right and left null spaces, and with P and Q projecting those out, M⁺ = P B⁻¹ Q B⁻ᵀ P.
A cost that has no A leaves no choice: M is factored, shifted just enough to be regular.
"""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lu_factor, lu_solve, qr, svd
from scipy.sparse import coo_array, csr_array, eye_array
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh, splu

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.runner import single_threaded_blas
from anlle.lle_ops.eigen.cost import Assembled
from anlle.lle_ops.eigen.problem import Problem, RouteFailed

_RESTARTS = 100
_SHIFT = 1e-12
# B is nearly singular if the left null vector is this small, relatively, at the grounded row.
_WEAK_GROUND = 1e-3


@dataclass(frozen=True)
class _Inverse:
    """A solve with the factored matrix, as a function of the right-hand sides."""

    of: Callable[[Array], Array]
    of_transpose: Callable[[Array], Array]


def solve(problem: Problem) -> Array:
    # Sparse factors make many small BLAS calls, which threads only slow down.
    with nullcontext() if problem.cost.is_dense else single_threaded_blas():
        return _lanczos(problem)


def _lanczos(problem: Problem) -> Array:
    n = problem.cost.size
    invert, right = (_shifted if isinstance(problem.cost, Assembled) else _grounded)(problem)

    def pseudo_inverse(x: Array) -> Array:
        z = invert(x - right @ (right.T @ x))
        projected: Array = z - right @ (right.T @ z)
        return projected

    null = svd(problem.cost.deflated(right), full_matrices=False)[0][:, :-1]
    count = problem.count - null.shape[1]
    if count <= 0:
        return np.asarray(null)
    start = np.random.default_rng(0).standard_normal(n)
    if problem.start is not None:
        start = problem.start.sum(axis=1) + 1e-3 * start / np.sqrt(n)
    operator = LinearOperator((n, n), pseudo_inverse, dtype=float)
    basis_size = min(2 * count + 8, n)
    try:
        _, vectors = eigsh(operator, count, v0=start, ncv=basis_size, tol=1e-7, maxiter=_RESTARTS)
    except ArpackError as error:
        raise RouteFailed(str(error)) from error
    # Lanczos leaves traces of large eigenvalues, which M would magnify. One more solve damps them.
    return np.hstack([null, pseudo_inverse(vectors)[:, ::-1]])


def _shifted(problem: Problem) -> tuple[Callable[[Array], Array], Array]:
    """(M + σI)⁻¹, and an orthonormal basis of the null vectors that M's pattern gives it."""
    cost = problem.cost
    null = np.zeros((cost.size, len(problem.closed)))
    for column, rows in enumerate(problem.closed):
        null[rows, column] = cost.trivial[rows] / np.linalg.norm(cost.trivial[rows])
    regular = cost.entries + _SHIFT * cost.norm_bound * eye_array(cost.size, format="csr")
    return _factorise(regular, dense=cost.is_dense).of, null


def _grounded(problem: Problem) -> tuple[Callable[[Array], Array], Array]:
    """B⁻¹ Q B⁻ᵀ, and an orthonormal basis of A's right null space."""
    factor, groups = problem.cost.entries, problem.closed
    columns = np.arange(len(groups))
    # A sample that many lean on is likely to weigh much in the left null vector.
    influence = np.bincount(factor.indices, -factor.data)
    for _ in range(2):
        grounds = np.array([rows[influence[rows].argmax()] for rows in groups])
        bumps = coo_array((np.ones(len(grounds)), (grounds, grounds)), shape=factor.shape)
        inverse = _factorise(csr_array(factor + bumps), dense=problem.cost.is_dense)
        units = np.zeros((problem.cost.size, len(grounds)))
        units[grounds, columns] = 1
        left = inverse.of_transpose(units)
        influence = np.abs(left).max(axis=1)
        if (np.abs(left[grounds, columns]) > _WEAK_GROUND * np.abs(left).max(axis=0)).all():
            break
    if not np.isfinite(left).all():
        raise RouteFailed("the factorisation is singular")
    left = qr(left, mode="economic")[0]

    def invert(x: Array) -> Array:
        y = inverse.of_transpose(x)
        return inverse.of(y - left @ (left.T @ y))

    return invert, qr(inverse.of(units), mode="economic")[0]


def _factorise(matrix: csr_array, *, dense: bool) -> _Inverse:
    # Both libraries want columns, so they get Bᵀ, which costs no copy.
    if dense:
        factors = lu_factor(matrix.toarray().T, overwrite_a=True, check_finite=False)
        return _Inverse(
            lambda x: lu_solve(factors, x, trans=1, check_finite=False),
            lambda x: lu_solve(factors, x, check_finite=False),
        )
    try:
        # Pivoting off the diagonal, or padding supernodes with zeros, only adds fill-in here.
        lu = splu(
            matrix.T,
            "MMD_AT_PLUS_A",
            diag_pivot_thresh=1e-3,
            relax=1,
            options={"SymmetricMode": True, "Equil": False},
        )
    except (RuntimeError, MemoryError) as error:
        raise RouteFailed(str(error)) from error
    return _Inverse(lambda x: lu.solve(x, "T"), lu.solve)
