"""The scikit-learn transformer."""

import warnings
from copy import copy
from numbers import Integral, Real
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, vstack
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, check_scalar

from anlle.lle_ops.auto_supervision import supervision_for
from anlle.lle_ops.blocks.rows import Array, slices
from anlle.lle_ops.blocks.runner import Budget
from anlle.lle_ops.blocks.samples import content_hashes, lookup
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.estimator_inputs import (
    FeatureMap,
    Samples,
    check_search,
    label_codes,
    runner_for,
    validated,
    warn,
)
from anlle.lle_ops.model import Model
from anlle.lle_ops.neighbors.search_plan import search, search_width
from anlle.lle_ops.neighbors.selection import find_neighborhoods, make_rule
from anlle.lle_ops.neighbors.supervision import Supervision
from anlle.lle_ops.registry import METHODS
from anlle.lle_ops.rules.base import Rule
from anlle.lle_ops.scores.classes import class_of_each
from anlle.lle_ops.scores.diagnostics import coordinate_warnings, graph_warnings
from anlle.lle_ops.scores.quality import NeighborRanks
from anlle.lle_ops.sklearn_arguments import check_sklearn_arguments
from anlle.lle_ops.spectrum import require_dimension
from anlle.lle_ops.valid_settings import (
    LABEL_RULES,
    fewest_neighbors,
    require_meaningful,
    rules_with,
)

# `transform` holds this many weights at once, however many rows it is given.
_TRANSFORM_EDGES = 1 << 24


class ANLLE(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Locally linear embedding in which each sample gets as many neighbours as suit it.

    It takes the arguments of `sklearn.manifold.LocallyLinearEmbedding`, and with
    `neighbors="knn"` it keeps the fixed `n_neighbors` as that does.

    Parameters
    ----------
    n_components : int, default=2
        The dimension of the embedding.
    neighbors : str, default="adaptive"
        The neighbour rule: "adaptive", "paper", "knn", "nle", "sample-dependent", "epsilon",
        "robust" (for data with stray points), "cam" or "enhanced-supervised" (which needs `y`).
    n_neighbors : int, optional
        k for "knn", "cam" and "enhanced-supervised"; 12 if not given. Other rules warn.
    radius : float, optional
        The reach of `neighbors="epsilon"`.
    supervision : float or "auto", default=0
        How much farther samples of different labels count, as a share of the largest distance.
        "auto" chooses by cross-validation. In `y`, -1, NaN, None and "" mean no label.
    metric : str, default="euclidean"
        Also "cosine" and, for images, "imed" or "gradients".
    image_shape : tuple of int, optional
        What a row is reshaped to for a metric of images; a square if not given.
    method : str, default="lle"
        Also "ltsa", "hessian", "modified", "laplacian" or "npe"; "standard" means "lle". To unroll
        a surface use "ltsa" or "hessian": "lle" follows its long side, but distorts the short one.
    reg : float, optional
        The regulariser, as a share of each local Gram matrix's trace. By default the rule picks.
    scale : bool, optional
        Whether to restore the data's scale. By default "adaptive" and "robust" do.
    search : {"exact", "approximate"}, default="exact"
        How neighbours are found. "approximate" is faster on large data, and misses a few.
    n_jobs : int, optional
        Threads to use. All cores by default; -2 is all but one.
    eigen_solver, tol, max_iter, hessian_tol, modified_tol, neighbors_algorithm, random_state
        As in scikit-learn. They are checked, and change no result: nothing is random, and the
        solver is chosen from the graph and held to `tol=1e-6`. A tighter `tol` is refused.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components)
    eigenvalues_ : ndarray of shape (n_components,)
        Of the largest component, if the neighbour graph has several.
    reconstruction_error_ : float
        The cost of the embedding before scaling: the sum of its eigenvalues, as in scikit-learn.
    weights_ : scipy.sparse.csr_array of shape (n_samples, n_samples)
        Row i reconstructs sample i. Of identical samples, only the first serves as a neighbour.
    neighbor_counts_ : ndarray of shape (n_samples,)
    intrinsic_dimension_ : float
    supervision_ : float
        The strength that was used.
    reliability_ : ndarray of shape (n_samples,) or None
        Under "robust": about 1, and below 0.5 for a sample that was placed, not fitted.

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
        radius: float | None = None,
        supervision: float | str = 0,
        metric: str = "euclidean",
        image_shape: tuple[int, ...] | None = None,
        method: str = "lle",
        reg: float | None = None,
        scale: bool | None = None,
        search: str = "exact",
        n_jobs: int | None = None,
        eigen_solver: str = "auto",
        tol: float = 1e-6,
        max_iter: int = 100,
        hessian_tol: float = 1e-4,
        modified_tol: float = 1e-12,
        neighbors_algorithm: str = "auto",
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_components = n_components
        self.neighbors = neighbors
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.supervision = supervision
        self.metric = metric
        self.image_shape = image_shape
        self.method = method
        self.reg = reg
        self.scale = scale
        self.search = search
        self.n_jobs = n_jobs
        self.eigen_solver = eigen_solver
        self.tol = tol
        self.max_iter = max_iter
        self.hessian_tol = hessian_tol
        self.modified_tol = modified_tol
        self.neighbors_algorithm = neighbors_algorithm
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Embed `X`, dense or sparse, (n_samples, n_features). `y` is for supervision only."""
        self._check_parameters()
        runner, features = runner_for(self.n_jobs), FeatureMap(self.metric, copy(self.image_shape))
        fewest = fewest_neighbors(self._method, self.n_components)
        rule = make_rule(self.neighbors, k=self.n_neighbors, radius=self.radius, fewest=fewest)
        samples = Samples.among(validated(self, X, reset=True), features)
        points, everyone = samples.points, np.arange(len(samples))
        require_dimension(self.n_components, len(samples))

        width = search_width(rule, points, runner)
        supervision = self._supervision(y, samples, rule, runner.budget)
        candidates = search(points, width, runner, approximate=self.search == "approximate")
        found = find_neighborhoods(points, candidates, rule, runner, supervision=supervision)
        del candidates
        warn(graph_warnings(found, everyone, samples.name))
        method = METHODS.load(self._method)()
        model = Model.fit(
            points, found, method, self.n_components, runner, reg=self.reg, scale=self.scale
        )
        warn(coordinate_warnings(model.spectrum, found, samples.name))

        graph_row = lookup(found.fitted, everyone)
        aside = np.flatnonzero(graph_row < 0)
        self._coordinates, placed_weights = model.locate(
            model.coordinates, graph_row, points[aside], runner
        )
        self._model, self._features, self._hashes = model, features, samples.hashes
        self._n_features_out = self.n_components

        self.embedding_ = self._coordinates[samples.of_input]
        self.eigenvalues_ = model.spectrum.values[0]
        order = np.argsort(np.concatenate([found.fitted, aside]))
        by_input = vstack([model.weights, placed_weights], format="csr")[order[samples.of_input]]
        columns = samples.first_input[found.fitted].astype(np.int32)[by_input.indices]
        self.weights_ = csr_array(
            (by_input.data, columns, by_input.indptr), shape=(len(samples.of_input),) * 2
        )
        self.neighbor_counts_ = np.diff(self.weights_.indptr)
        self.intrinsic_dimension_, self.supervision_ = found.dimension, found.supervision
        rated = found.reliability
        self.reliability_ = None if rated is None else rated[samples.of_input]
        return self

    def fit_transform(self, X: ArrayLike, y: ArrayLike | None = None) -> Array:
        """Embed `X` and return its coordinates, of shape (n_samples, n_components)."""
        return self.fit(X, y).embedding_.copy()

    def transform(self, X: ArrayLike) -> Array:
        """Place samples in the embedding. One that was fitted gets its own coordinates."""
        check_is_fitted(self)
        inputs, runner = validated(self, X, reset=False), runner_for(self.n_jobs)
        known = lookup(self._hashes, content_hashes(inputs))
        width, parts = self._model.rule.width or len(self._hashes), []
        for batch in slices(len(inputs), _TRANSFORM_EDGES // width):
            new = self._features(inputs[batch][known[batch] < 0])
            parts.append(self._model.locate(self._coordinates, known[batch], new, runner)[0])
        return np.concatenate(parts)

    def quality(self) -> dict[str, float]:
        """Trustworthiness, continuity and neighbour recall, among up to 1,000 fitted samples."""
        check_is_fitted(self)
        ranks = NeighborRanks.of(self._model.points, runner_for(self.n_jobs).budget)
        return ranks.measure(self._model.coordinates)

    @property
    def reconstruction_error_(self) -> float:
        """trace(YᵀMY) for the unscaled embedding Y; for "lle" that is ‖Y - WY‖².

        It is the sum of the eigenvalues. Each component counts by its share of the graph's rows.
        """
        check_is_fitted(self)
        spectrum = self._model.spectrum
        return float(spectrum.values.sum(axis=1)[spectrum.component].mean())

    @property
    def n_iter_(self) -> int:
        """The eigenproblems solved, one for each component; not the steps within a solver.

        scikit-learn's `check_estimator` requires it of any estimator that takes `max_iter`.
        """
        check_is_fitted(self)
        return len(self._model.spectrum.values)

    @property
    def nbrs_(self) -> NoReturn:
        """Raise an error that tells users of scikit-learn's `nbrs_` what to use instead."""
        raise AttributeError(
            "ANLLE keeps no nbrs_. The nearest is weights_, whose row i lists the neighbours of "
            "sample i."
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Older pickles lack the later parameters, and the fitted feature map.
        super().__setstate__(ANLLE().get_params() | state)
        if "_model" in state and "_features" not in state:
            self._features = FeatureMap(self.metric, self.image_shape)

    @property
    def _method(self) -> str:
        return "lle" if self.method == "standard" else self.method

    def _supervision(
        self, y: ArrayLike | None, samples: Samples, rule: Rule, budget: Budget
    ) -> Supervision | None:
        if not (strength := self.supervision or float(self.neighbors in LABEL_RULES)):
            return None
        if y is None:
            raise InputError("Supervision requires y to be passed, but the target y is None.")
        _, codes = label_codes(y, len(samples.of_input))
        classes = class_of_each(codes, samples.of_input, len(samples))
        if classes.max() < 1 and self.supervision:
            warn(["Supervision has no effect with fewer than two classes; -1 means no label."])
        return supervision_for(samples.points, classes, strength, rule, budget)

    def _check_parameters(self) -> None:
        check_search(self.search, self.metric)
        check_scalar(self.n_components, "n_components", Integral)
        METHODS.check(self._method)
        if self.supervision != "auto":
            check_scalar(self.supervision, "supervision", Real, min_val=0, max_val=1e6)
        if self.radius is not None:
            check_scalar(self.radius, "radius", Real, min_val=0, include_boundaries="neither")
            self._warn_if_idle("radius", "radius")
        require_meaningful(
            rule=self.neighbors,
            method=self._method,
            search=self.search,
            supervised=bool(self.supervision),
            dimension=self.n_components,
        )
        if isinstance(self.neighbors, Integral):
            raise InputError(
                "neighbors names a rule. For a fixed count, use neighbors='knn' with "
                f"n_neighbors={self.neighbors}."
            )
        if self.n_neighbors is not None:
            check_scalar(self.n_neighbors, "n_neighbors", Integral)
            self._warn_if_idle("n_neighbors", "k")
        if self.reg is not None and not (isinstance(self.reg, Real) and 0 < self.reg < np.inf):
            raise InputError(
                f"reg must be a positive number, not {self.reg!r}. For almost none, use 1e-9."
            )
        if self.scale not in (None, True, False):
            raise InputError(f"scale must be True, False or None, not {self.scale!r}.")
        check_sklearn_arguments(vars(self))

    def _warn_if_idle(self, parameter: str, setting: str) -> None:
        if self.neighbors not in (rules := rules_with(setting)):
            warnings.warn(
                f"{parameter} has no effect unless neighbors={rules[0]!r}. Pass that as well, or "
                f"leave {parameter} out and let the {self.neighbors!r} rule choose.",
                stacklevel=4,
            )
