"""The scikit-learn transformer."""

import warnings
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, vstack
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, check_scalar, validate_data

from anlle.lle_ops.coordinates import coordinates
from anlle.lle_ops.diagnostics import graph_warnings
from anlle.lle_ops.dimension import probe_dimension
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.neighborhoods import find_neighborhoods, make_rule
from anlle.lle_ops.placement import place
from anlle.lle_ops.registry import METHODS
from anlle.lle_ops.rows import Array, slices, subset
from anlle.lle_ops.rules.base import Rule
from anlle.lle_ops.runner import Budget, ThreadRunner, available_cores
from anlle.lle_ops.samples import content_hashes, distinct, lookup, require_enough
from anlle.lle_ops.search.approximate import find_approximately
from anlle.lle_ops.search.candidates import Candidates, find
from anlle.lle_ops.spectrum import find_spectrum, require_dimension
from anlle.lle_ops.weights import solve_weights

_TRANSFORM_EDGES = 1 << 24


class ANLLE(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Locally linear embedding in which each sample gets as many neighbours as suit it.

    Parameters
    ----------
    n_components : int, default=2
        The dimension of the embedding.
    neighbors : str, default="adaptive"
        The neighbour rule: "adaptive", "paper" or "knn".
    n_neighbors : int, optional
        k for `neighbors="knn"`; 12 if not given.
    method : str, default="lle"
        The embedding method.
    reg : float, optional
        The regulariser, as a share of each local Gram matrix's trace. By default the rule picks.
    scale : bool, optional
        Whether to restore the data's scale. By default only "adaptive" does.
    search : {"exact", "approximate"}, default="exact"
        How neighbours are found. "approximate" needs the extra of that name.
    n_jobs : int, optional
        Threads to use. All cores by default; -2 is all but one.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components)
    eigenvalues_ : ndarray of shape (n_components,)
        Of the largest component, if the neighbour graph has several.
    weights_ : scipy.sparse.csr_array of shape (n_samples, n_samples)
        Row i reconstructs sample i. Of identical samples, only the first serves as a neighbour.
    neighbor_counts_ : ndarray of shape (n_samples,)

    Examples
    --------
    >>> from sklearn.datasets import make_swiss_roll
    >>> X, angle = make_swiss_roll(1000, random_state=0)
    >>> ANLLE().fit_transform(X).shape
    (1000, 2)
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        neighbors: str = "adaptive",
        n_neighbors: int | None = None,
        method: str = "lle",
        reg: float | None = None,
        scale: bool | None = None,
        search: str = "exact",
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.neighbors = neighbors
        self.n_neighbors = n_neighbors
        self.method = method
        self.reg = reg
        self.scale = scale
        self.search = search
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Embed `X`, of shape (n_samples, n_features)."""
        self._check_parameters()
        rule = make_rule(self.neighbors, k=self.n_neighbors)
        method = METHODS.load(self.method)()
        samples = self._validated(X, reset=True)
        hashes = content_hashes(samples)
        first, place_of = distinct(hashes)
        n = len(first)
        require_enough(len(samples), n)
        require_dimension(self.n_components, n)
        points, runner = _narrowest(samples)[first], self._runner()

        rule = rule.tuned(n, lambda: probe_dimension(points, runner))
        found = find_neighborhoods(points, self._candidates(points, rule, runner), rule, runner)
        for message in graph_warnings(found, np.arange(n), lambda row: f"row {first[row]}"):
            warnings.warn(message, stacklevel=2)
        core, reg = subset(points, found.core), self.reg or found.rule.reg
        weights = found.graph.matrix(solve_weights(core, found.graph, reg, runner).values)
        cost = method.cost(weights)
        spectrum, _ = find_spectrum(cost, core, found, self.n_components, runner.budget)
        scale = rule.repairs if self.scale is None else self.scale
        fitted = coordinates(spectrum, self.n_components, scale=scale, sheet=found.is_sheet)

        aside = np.setdiff1d(np.arange(n), found.core, assume_unique=True)
        placed = place(points[aside], core, found.rule, reg, runner).weights
        order = np.argsort(np.concatenate([found.core, aside]))
        self._rule, self._reg, self._core, self._core_coordinates = found.rule, reg, core, fitted
        self._hashes, self._coordinates = hashes[first], np.vstack([fitted, placed @ fitted])[order]
        self._n_features_out = self.n_components

        self.embedding_ = self._coordinates[place_of]
        self.eigenvalues_ = spectrum.values[0]
        by_input = vstack([weights, placed], format="csr")[order[place_of]]
        self.weights_ = csr_array(
            (by_input.data, first[found.core].astype(np.int32)[by_input.indices], by_input.indptr),
            shape=(len(samples), len(samples)),
        )
        self.neighbor_counts_ = np.diff(self.weights_.indptr)
        return self

    def fit_transform(self, X: ArrayLike, y: ArrayLike | None = None) -> Array:
        """Embed `X` and return its coordinates, of shape (n_samples, n_components)."""
        return self.fit(X, y).embedding_.copy()

    def transform(self, X: ArrayLike) -> Array:
        """Place samples in the embedding. One that was fitted gets its own coordinates."""
        check_is_fitted(self)
        samples = self._validated(X, reset=False)
        known = lookup(self._hashes, content_hashes(samples))
        result: Array = self._coordinates[known]
        new = np.flatnonzero(known < 0)
        for batch in slices(len(new), _TRANSFORM_EDGES // (self._rule.width or len(self._hashes))):
            placed = place(samples[new[batch]], self._core, self._rule, self._reg, self._runner())
            result[new[batch]] = placed.weights @ self._core_coordinates
        return result

    def _candidates(self, points: Array, rule: Rule, runner: ThreadRunner) -> Candidates:
        if self.search == "exact":
            return find(points, rule.width, runner)
        if rule.width is None:
            raise InputError(
                f"The {self.neighbors!r} rule looks at every distance, so its search cannot be "
                "approximate."
            )
        return find_approximately(points, rule.width, runner)

    def _check_parameters(self) -> None:
        if self.search not in ("exact", "approximate"):
            raise InputError(f"search must be 'exact' or 'approximate', not {self.search!r}.")
        check_scalar(self.n_components, "n_components", Integral)
        if isinstance(self.neighbors, Integral):
            raise InputError(
                "neighbors names a rule. For a fixed count, use neighbors='knn' with "
                f"n_neighbors={self.neighbors}."
            )
        if self.n_neighbors is not None:
            check_scalar(self.n_neighbors, "n_neighbors", Integral)
            if self.neighbors != "knn":
                warnings.warn("n_neighbors has no effect unless neighbors='knn'.", stacklevel=3)
        if self.reg is not None and not (isinstance(self.reg, Real) and 0 < self.reg < np.inf):
            raise InputError(f"reg must be a positive number, not {self.reg!r}.")
        if self.scale not in (None, True, False):
            raise InputError(f"scale must be True, False or None, not {self.scale!r}.")
        if self.n_jobs is not None and not (isinstance(self.n_jobs, Integral) and self.n_jobs):
            raise InputError(
                f"n_jobs must be a number of threads, or None for all, not {self.n_jobs!r}."
            )

    def _validated(self, X: ArrayLike, *, reset: bool) -> Array:
        # `content_hashes` checks for NaN and infinity, and can name the row. `fit` has its own
        # minimum number of samples to report.
        dtypes: list[Any] = [np.float64, np.float32, np.uint8]
        samples: Array = validate_data(
            self,
            X,
            reset=reset,
            dtype=dtypes,
            ensure_all_finite=False,
            ensure_min_samples=0 if reset else 1,
        )
        return samples

    def _runner(self) -> ThreadRunner:
        n_jobs = self.n_jobs or -1
        workers = n_jobs if n_jobs > 0 else max(available_cores() + 1 + n_jobs, 1)
        return ThreadRunner(Budget(workers=workers))


def _narrowest(samples: Array) -> Array:
    """The same values in the fewest bytes: gathering neighbours is bound by memory traffic."""
    for dtype in (np.uint8, np.float32):
        with np.errstate(over="ignore", invalid="ignore"):
            if np.array_equal(samples[:16].astype(dtype), samples[:16]):
                narrow = samples.astype(dtype, copy=False)
                if np.array_equal(narrow, samples):
                    return narrow
    return samples
