"""LAPACK on the whole of M: the fastest route for small problems, and the surest."""

from scipy.linalg import eigh

from anlle.lle_ops.eigen.problem import Problem
from anlle.lle_ops.rows import Array


def solve(problem: Problem) -> Array:
    matrix = problem.cost.dense()
    # Lifting the constant vector above all eigenvalues removes exactly it, even from a null space
    # of several dimensions, where "drop the first eigenvector" would not.
    matrix += 2 * problem.cost.norm_bound / len(matrix)
    wanted = (0, problem.count - 1)
    vectors: Array = eigh(matrix.T, subset_by_index=wanted, overwrite_a=True)[1]
    return vectors
