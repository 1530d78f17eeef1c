"""LAPACK on the whole of M: the fastest route for small problems, and the surest."""

from scipy.linalg import eigh
from scipy.linalg.blas import dger

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.eigen.problem import Problem


def solve(problem: Problem) -> Array:
    matrix = problem.cost.dense()
    # Lifting the trivial vector above all eigenvalues removes exactly it, even from a null space
    # of several dimensions, where "drop the first eigenvector" would not.
    trivial = problem.cost.trivial
    matrix = dger(2 * problem.cost.norm_bound, trivial, trivial, a=matrix.T, overwrite_a=True)
    wanted = (0, problem.count - 1)
    vectors: Array = eigh(matrix, subset_by_index=wanted, overwrite_a=True)[1]
    return vectors
