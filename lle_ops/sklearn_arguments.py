"""The arguments with which scikit-learn's `LocallyLinearEmbedding` tunes its algorithms.

They say how to compute an embedding, not which. Here the search is exact, nothing is random, and
the eigensolver is chosen from the graph and its answer checked, so a valid value changes no result.
"""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

from sklearn.utils.validation import check_random_state, check_scalar

from anlle.lle_ops.eigen.problem import RELATIVE_TOLERANCE
from anlle.lle_ops.errors import InputError

# For each argument, its values in scikit-learn, and what does its job here.
_CHOICES = {
    "eigen_solver": (
        ("auto", "arpack", "dense"),
        "Leave it at 'auto': the solver is chosen from the graph.",
    ),
    "neighbors_algorithm": (
        ("auto", "brute", "kd_tree", "ball_tree"),
        "All are exact; for a faster, inexact one use search='approximate'.",
    ),
}


def check_sklearn_arguments(arguments: Mapping[str, Any]) -> None:
    """Refuse what scikit-learn would, and a `tol` tighter than the one that is kept here."""
    for name, (choices, advice) in _CHOICES.items():
        if arguments[name] not in choices:
            raise InputError(f"{name} must be one of {choices}, not {arguments[name]!r}. {advice}")
    for name in ("tol", "hessian_tol", "modified_tol"):
        check_scalar(arguments[name], name, Real, min_val=0)
    check_scalar(arguments["max_iter"], "max_iter", Integral, min_val=1)
    check_random_state(arguments["random_state"])
    # scikit-learn's dense solver does not read `tol` either.
    if arguments["tol"] < RELATIVE_TOLERANCE and arguments["eigen_solver"] != "dense":
        raise InputError(
            f"tol={arguments['tol']:g} has no counterpart: every eigenvector is checked to a fixed "
            f"relative residual. The nearest is tol={RELATIVE_TOLERANCE:g}."
        )
