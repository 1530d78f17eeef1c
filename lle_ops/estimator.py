"""The scikit-learn transformer."""

import warnings
from functools import partial
from math import isqrt, prod
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, vstack
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, check_scalar, validate_data

from anlle.lle_ops.auto_supervision import supervision_for
from anlle.lle_ops.blocks.rows import Array, slices
from anlle.lle_ops.blocks.runner import Budget, ThreadRunner, available_cores
from anlle.lle_ops.blocks.samples import content_hashes, distinct, lookup, require_enough
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.model import Model
from anlle.lle_ops.neighbors.search_plan import search, search_width
from anlle.lle_ops.neighbors.selection import find_neighborhoods, make_rule
from anlle.lle_ops.neighbors.supervision import Supervision
from anlle.lle_ops.registry import METHODS, METRICS
from anlle.lle_ops.rules.base import Rule
from anlle.lle_ops.scores.classes import class_of_each
from anlle.lle_ops.scores.diagnostics import coordinate_warnings, graph_warnings
from anlle.lle_ops.scores.quality import NeighborRanks
from anlle.lle_ops.spectrum import require_dimension
from anlle.lle_ops.valid_settings import (
    IMAGE_METRICS,
    fewest_neighbors,
    require_meaningful,
    rules_with,
)

_TRANSFORM_EDGES = 1 << 24
_METRIC_VALUES = 1 << 18


class ANLLE(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Locally linear embedding in which each sample gets as many neighbours as suit it.

    Parameters
    ----------
    n_components : int, default=2
        The dimension of the embedding.
    neighbors : str, default="adaptive"
        The neighbour rule: "adaptive", "paper", "knn", "nle", "sample-dependent" or "epsilon".
    n_neighbors : int, optional
        k for `neighbors="knn"`; 12 if not given.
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
        Also "ltsa", "hessian", "modified", "laplacian" or "npe".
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
    intrinsic_dimension_ : float
    supervision_ : float
        The strength that was used.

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

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Embed `X`, of shape (n_samples, n_features). Only `supervision` reads the labels `y`."""
        self._check_parameters()
        fewest = fewest_neighbors(self.method, self.n_components)
        rule = make_rule(self.neighbors, k=self.n_neighbors, radius=self.radius, fewest=fewest)
        samples = self._validated(X, reset=True)
        hashes = content_hashes(samples)
        first, place_of = distinct(hashes)
        n = len(first)
        require_enough(len(samples), n)
        require_dimension(self.n_components, n)
        points, runner = self._features(_narrowest(samples)[first]), self._runner()

        width = search_width(rule, points, runner)
        supervision = self._supervision(y, place_of, points, rule)
        candidates = search(points, width, runner, approximate=self.search == "approximate")
        found = find_neighborhoods(points, candidates, rule, runner, supervision=supervision)
        del candidates
        name = partial(_row_name, first)
        _warn(graph_warnings(found, np.arange(n), name))
        method = METHODS.load(self.method)()
        self._model = model = Model.fit(
            points, found, method, self.n_components, runner, reg=self.reg, scale=self.scale
        )
        _warn(coordinate_warnings(model.spectrum, found, name))

        graph_row = lookup(found.fitted, np.arange(n))
        aside = np.flatnonzero(graph_row < 0)
        self._coordinates, placed_weights = model.locate(
            model.coordinates, graph_row, points[aside], runner
        )
        order = np.argsort(np.concatenate([found.fitted, aside]))
        self._hashes = hashes[first]
        self._n_features_out = self.n_components

        self.embedding_ = self._coordinates[place_of]
        self.eigenvalues_ = model.spectrum.values[0]
        by_input = vstack([model.weights, placed_weights], format="csr")[order[place_of]]
        self.weights_ = csr_array(
            (
                by_input.data,
                first[found.fitted].astype(np.int32)[by_input.indices],
                by_input.indptr,
            ),
            shape=(len(samples), len(samples)),
        )
        self.neighbor_counts_ = np.diff(self.weights_.indptr)
        self.intrinsic_dimension_, self.supervision_ = found.dimension, found.supervision
        return self

    def fit_transform(self, X: ArrayLike, y: ArrayLike | None = None) -> Array:
        """Embed `X` and return its coordinates, of shape (n_samples, n_components)."""
        return self.fit(X, y).embedding_.copy()

    def transform(self, X: ArrayLike) -> Array:
        """Place samples in the embedding. One that was fitted gets its own coordinates."""
        check_is_fitted(self)
        samples = self._validated(X, reset=False)
        known = lookup(self._hashes, content_hashes(samples))
        width, parts = self._model.rule.width or len(self._hashes), []
        for batch in slices(len(samples), _TRANSFORM_EDGES // width):
            new = self._features(samples[batch][known[batch] < 0])
            parts.append(
                self._model.locate(self._coordinates, known[batch], new, self._runner())[0]
            )
        return np.concatenate(parts)

    def quality(self) -> dict[str, float]:
        """Trustworthiness, continuity and neighbour recall, among up to 1,000 fitted samples."""
        check_is_fitted(self)
        return NeighborRanks.of(self._model.points, self._runner().budget).measure(
            self._model.coordinates
        )

    def _features(self, samples: Array) -> Array:
        if self.metric == "euclidean" or not len(samples):
            return samples
        shape = samples.shape[1:]
        if self.metric in IMAGE_METRICS:
            shape = tuple(self.image_shape or (isqrt(shape[0]),) * 2)
            if prod(shape) != samples.shape[1] or len(shape) not in (2, 3):
                raise InputError(
                    f"The {self.metric!r} metric needs an image_shape, (height, width) or (height, "
                    f"width, channels), that holds the {samples.shape[1]} features."
                )
        metric, images = METRICS.load(self.metric), samples.reshape(-1, *shape)
        batches = slices(len(images), _METRIC_VALUES // samples.shape[1])
        return np.concatenate([metric(images[batch]) for batch in batches])

    def _supervision(
        self, y: ArrayLike | None, place_of: Array, points: Array, rule: Rule
    ) -> Supervision | None:
        if not self.supervision:
            return None
        if y is None:
            raise InputError("Supervision requires y to be passed, but the target y is None.")
        classes = class_of_each(_class_codes(y, len(place_of)), place_of, len(points))
        if classes.max() < 1:
            _warn(["Supervision has no effect with fewer than two classes; -1 means no label."])
        return supervision_for(points, classes, self.supervision, rule, self._runner().budget)

    def _check_parameters(self) -> None:
        if self.search not in ("exact", "approximate"):
            raise InputError(f"search must be 'exact' or 'approximate', not {self.search!r}.")
        check_scalar(self.n_components, "n_components", Integral)
        METHODS.check(self.method)
        METRICS.check(self.metric)
        if self.supervision != "auto":
            check_scalar(self.supervision, "supervision", Real, min_val=0, max_val=1e6)
        if self.radius is not None:
            check_scalar(self.radius, "radius", Real, min_val=0, include_boundaries="neither")
            self._warn_if_idle("radius", "radius")
        require_meaningful(
            rule=self.neighbors,
            method=self.method,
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
            raise InputError(f"reg must be a positive number, not {self.reg!r}.")
        if self.scale not in (None, True, False):
            raise InputError(f"scale must be True, False or None, not {self.scale!r}.")
        if self.n_jobs is not None and not (isinstance(self.n_jobs, Integral) and self.n_jobs):
            raise InputError(
                f"n_jobs must be a number of threads, or None for all, not {self.n_jobs!r}."
            )

    def _warn_if_idle(self, parameter: str, setting: str) -> None:
        if self.neighbors not in (rules := rules_with(setting)):
            wanted = " or ".join(map(repr, rules))
            warnings.warn(f"{parameter} has no effect unless neighbors={wanted}.", stacklevel=4)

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


def _row_name(first: Array, point: int) -> str:
    return f"row {first[point]}"


def _warn(messages: list[str]) -> None:
    for message in messages:
        warnings.warn(message, stacklevel=3)


def _class_codes(y: ArrayLike, n_samples: int) -> Array:
    import pandas as pd

    labels = pd.Series(np.asarray(y, dtype=object).ravel())
    if len(labels) != n_samples:
        raise InputError(f"y has {len(labels)} labels for {n_samples} samples.")
    return np.asarray(pd.factorize(labels.mask(labels.isin([-1, ""])), sort=True)[0])


def _narrowest(samples: Array) -> Array:
    """The same values in the fewest bytes: gathering neighbours is bound by memory traffic."""
    for dtype in (np.uint8, np.float32):
        with np.errstate(over="ignore", invalid="ignore"):
            if np.array_equal(samples[:16].astype(dtype), samples[:16]):
                narrow = samples.astype(dtype, copy=False)
                if np.array_equal(narrow, samples):
                    return narrow
    return samples
